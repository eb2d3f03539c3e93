#include "runtime/go/layout.h"

#include <ctype.h>

#include "base/array.h"
#include "base/text.h"

/* To add a version, take its offsets from the DWARF of any program that it has built. */
/* clang-format off */
const struct go_layout go_layouts[] = {
    /* 1.x   syscallsp status goid reason runs parent gopc startpc curg gofunc wrapper */
    {18, 19, 112,      144,   152, 176,   189, 0,     296, 312,    192, 304,   21},
    {20, 20, 112,      144,   152, 176,   189, 0,     296, 312,    192, 320,   21},
    {21, 21, 112,      144,   152, 176,   188, 272,   280, 296,    192, 320,   21},
    {22, 22, 112,      144,   152, 176,   191, 272,   280, 296,    192, 320,   22},
    {23, 24, 112,      152,   160, 184,   199, 280,   288, 304,    192, 320,   22},
    {25, 25, 104,      144,   152, 176,   191, 272,   280, 296,    184, 320,   23},
    {26, 26, 104,      144,   152, 176,   191, 280,   288, 304,    184, 320,   23},
};
/* clang-format on */

const size_t go_layout_count = COUNT_OF(go_layouts);

const struct go_layout *go_layout_find(const char *version)
{
    static const char prefix[] = "go1.";
    if (!text_starts_with(version, prefix) || !isdigit((unsigned char)version[strlen(prefix)]))
        return NULL;
    unsigned long minor = strtoul(version + strlen(prefix), NULL, 10);
    /* A build between releases is "go1.26-devel_...", or in older versions "devel go1.22-...". */
    for (size_t i = 0; i < go_layout_count && !strstr(version, "devel"); i++)
        if (go_layouts[i].first_minor <= minor && minor <= go_layouts[i].last_minor)
            return &go_layouts[i];
    return NULL;
}

bool go_layout_read_g_start(struct remote remote, uint64_t address, struct go_g_start *start)
{
    return address && remote_read_all(remote, address, start, sizeof *start) &&
           start->self == address;
}
