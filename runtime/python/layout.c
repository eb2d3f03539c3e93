#include "runtime/python/layout.h"

#include "base/array.h"

enum { OLDEST = 8, NEWEST = 14, FIRST_WITH_TABLE = 13 };
enum { HEADER = 16, FREE_THREADED_HEADER = 32 };

/* In the target's table of offsets. */
enum { TABLE_WORDS = 64, TABLE_FREE_THREADED = 2, LARGEST_OFFSET = 1 << 15 };
#define TABLE_COOKIE "xdebugpy"
#define FINAL_RELEASE 0xf0

/* The offset is the target's own, and lies so many bytes into its table. */
#define T(position) (-(position))
/* The field follows an object's header, which is longer in a free-threaded build. */
#define H(offset) (LARGEST_OFFSET + (offset))

/* A column for each version. 0 may also mean that the version has no such field. */
// clang-format off
static const int offsets[PY_FIELD_COUNT][NEWEST - OLDEST + 1] = {
    /*                            3.8   3.9  3.10  3.11  3.12  3.13    3.14 */
    [PY_RUNTIME_INTERPRETERS] = {32,   32,  32,   40,   40,   T(40),  T(40)},
    [PY_RUNTIME_GIL] =          {1152, 352, 352,  360},
    [PY_INTERPRETER_NEXT] =     {0,    0,   0,    0,    0,    T(64),  T(64)},
    [PY_INTERPRETER_STATES] =   {8,    8,   8,    16,   72,   T(72),  T(72)},
    [PY_INTERPRETER_MODULES] =  {56,   856, 856,  888,  944,  T(88),  T(96)},
    [PY_INTERPRETER_GIL] =      {0,    0,   0,    0,    384,  T(112), T(120)},
    [PY_STATE_NEXT] =           {8,    8,   8,    8,    8,    T(168), T(192)},
    [PY_STATE_FRAME] =          {24,   24,  24,   56,   56,   T(184), T(208)},
    [PY_STATE_IDENT] =          {176,  176, 176,  152,  136,  T(192), T(216)},
    [PY_STATE_NATIVE_ID] =      {0,    0,   0,    160,  144,  T(200), T(224)},
    [PY_CFRAME_FRAME] =         {0,    0,   0,    8,    0},
    [PY_CFRAME_PREVIOUS] =      {0,    0,   0,    16},
    [PY_FRAME_PREVIOUS] =       {24,   24,  24,   48,   8,    T(232), T(256)},
    [PY_FRAME_CODE] =           {32,   32,  32,   32,   0,    T(240), T(264)},
    [PY_FRAME_INSTRUCTION] =    {104,  104, 96,   56,   56,   T(248), T(272)},
    [PY_FRAME_GLOBALS] =        {48,   48,  48,   8,    24,   24,     24},
    [PY_FRAME_OWNER] =          {0,    0,   0,    69,   70,   T(264), T(288)},
    [PY_FRAME_IS_ENTRY] =       {0,    0,   0,    68},
    [PY_FRAME_COPY] =           {0,    0,   0,    0,    0,    0,      T(304)},
    [PY_CODE_NAME] =            {112,  112, 112,  128,  128,  T(296), T(336)},
    [PY_CODE_FILE] =            {104,  104, 104,  112,  112,  T(280), T(320)},
    [PY_CODE_FIRST_LINE] =      {40,   40,  40,   72,   68,   T(312), T(352)},
    [PY_CODE_LINES] =           {120,  120, 120,  136,  136,  T(304), T(344)},
    [PY_CODE_INSTRUCTIONS] =    {0,    0,   0,    184,  192,  T(344), T(384)},
    [PY_CODE_FIRST_SHOWN] =     {0,    0,   0,    168,  176,  H(168), H(176)},
    [PY_CODE_COPIES] =          {0,    0,   0,    0,    0,    0,      T(392)},
    [PY_TYPE_KEYS] =            {872,  864, 872,  872,  880,  H(864), H(864)},
};
// clang-format on

bool python_layout_read(struct python_layout *layout, struct remote remote, uint64_t runtime,
                        uint32_t version, struct error *error)
{
    int major = (int)(version >> 24), minor = (int)(version >> 16 & 0xff);
    if (major != 3 || minor < OLDEST || minor > NEWEST)
        return version ? error_set(error, "it is Python %d.%d, and stacktap knows 3.%d to 3.%d",
                                   major, minor, OLDEST, NEWEST)
                       : error_set(error, "its Python is older than 3.%d", OLDEST);
    /* Layouts are fixed from the first release candidate on. */
    enum { CANDIDATE = 0xc0 };
    if ((version & FINAL_RELEASE) < CANDIDATE)
        return error_set(error, "it is an alpha or a beta of Python 3.%d", minor);

    uint64_t table[TABLE_WORDS] = {0};
    if (minor >= FIRST_WITH_TABLE && (!remote_read_all(remote, runtime, table, sizeof table) ||
                                      memcmp(table, TABLE_COOKIE, sizeof *table) != 0))
        return error_set(error, "its Python's table of offsets cannot be read");
    bool is_free_threaded = table[TABLE_FREE_THREADED];
    *layout = (struct python_layout){minor, is_free_threaded,
                                     .header = is_free_threaded ? FREE_THREADED_HEADER : HEADER};
    for (size_t field = 0; field < PY_FIELD_COUNT; field++) {
        int entry = offsets[field][minor - OLDEST];
        uint64_t offset = entry < 0                 ? table[(size_t)-entry / sizeof *table]
                          : entry >= LARGEST_OFFSET ? (uint64_t)entry - H(0) + layout->header
                                                    : (uint64_t)entry;
        if (offset >= LARGEST_OFFSET)
            return error_set(error, "its Python's table of offsets is corrupt");
        layout->at[field] = (uint16_t)offset;
    }
    return true;
}
