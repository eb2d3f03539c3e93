#include "symbolize/debug_files/debug_search.h"

#include <dirent.h>
#include <elfutils/libdwelf.h>
#include <libdeflate.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/parse_child.h"
#include "base/text.h"
#include "symbolize/elf/elf_file.h"

#define SYSTEM_DIRECTORY "/usr/lib/debug"
#define MOST_CHECKSUMMED_BYTES ((off_t)4 << 30)

enum { MOST_PACKAGES = 32 };

struct file_identity {
    dev_t device;
    ino_t inode;
};

struct search_state {
    const struct debug_query *query;
    const struct warner *warner;
    const struct root *root;    /* in which paths are now resolved; NULL for our own */
    bool is_trying_every_file;  /* trying every file of a folder, so don't warn of mismatches */
    struct file_identity *seen; /* array */
    struct debug_match best;
    bool is_over;

    bool wants_packages;
    struct debug_match *packages; /* array */
};

/* Skips files seen already, and empty ones: files of /proc look empty, and reading some of them has
 * side effects. */
static bool is_worth_reading(struct search_state *state, int fd)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || status.st_size == 0)
        return false;
    array_each(seen, state->seen)
        if (seen->device == status.st_dev && seen->inode == status.st_ino)
            return false;
    if (!state->is_trying_every_file || state->wants_packages)
        arrput(state->seen, ((struct file_identity){status.st_dev, status.st_ino}));
    return true;
}

static bool has_crc(int fd, uint32_t wanted)
{
    if (lseek(fd, 0, SEEK_END) > MOST_CHECKSUMMED_BYTES)
        return false;
    char block[1 << 16];
    uint32_t crc = 0;
    ssize_t got;
    for (off_t at = 0; (got = pread(fd, block, sizeof block, at)) > 0; at += got)
        crc = libdeflate_crc32(crc, block, (size_t)got);
    return crc == wanted;
}

/* Why the file is not the wanted one, or NULL if it is. */
static const char *mismatch_reason(const struct search_state *state, int fd, Elf *elf)
{
    const struct debug_query *query = state->query;
    if (!elf_nextscn(elf, NULL))
        return "it is cut short, or no ELF file";
    struct build_id id = build_id_of(elf);
    if (*query->build_id && *id.text)
        return strcmp(id.text, query->build_id) == 0 ? NULL : "its build id differs";
    if (!query->has_crc || state->is_trying_every_file)
        return "it has no build id";
    return has_crc(fd, query->crc) ? NULL : "its checksum differs";
}

static bool has_section(Elf *elf, const char *kind)
{
    SCOPED(pointer_free) char *plain = memory_format(".debug_%s", kind);
    SCOPED(pointer_free) char *packed = memory_format(".zdebug_%s", kind);
    struct section section;
    return elf_file_section(elf, plain, &section) || elf_file_section(elf, packed, &section);
}

static void consider_debug_file(struct search_state *state, int *fd, Elf *elf, const char *path)
{
    const struct debug_query *query = state->query;
    if (query->needs_frames && !has_section(elf, "frame"))
        return;
    const char *why_not = mismatch_reason(state, *fd, elf);
    if (why_not && !state->is_trying_every_file)
        warner_say(state->warner, "%s%s is not used for %s: %s; supply the file of the same build",
                   path, state->root ? " in the target's root" : "", query->owner_path, why_not);
    if (why_not)
        return;
    state->is_over = query->is_shared || query->needs_frames || elf_file_has_dwarf(elf);
    if (state->is_over || (state->best.fd < 0 && elf_file_has_symtab(elf))) {
        debug_match_clear(&state->best);
        state->best = (struct debug_match){fd_take(fd), memory_copy_text(path), parse_child_place(),
                                           .is_in_root = state->root};
    }
}

static void consider_package(struct search_state *state, int *fd, Elf *elf, const char *path)
{
    /* One that has the name but is damaged is kept for a warning. */
    if (state->is_trying_every_file && !has_section(elf, "cu_index"))
        return;
    arrput(state->packages,
           ((struct debug_match){fd_take(fd), memory_copy_text(path), parse_child_place(),
                                 state->root, state->is_trying_every_file}));
    state->is_over = arrlenu(state->packages) == MOST_PACKAGES;
}

static void try_path(struct search_state *state, const char *path)
{
    if (state->is_over)
        return;
    SCOPED(fd_close) int fd = root_open(state->root, path);
    if (!is_worth_reading(state, fd))
        return;

    Elf *elf = elf_file_begin(fd);
    (state->wants_packages ? consider_package : consider_debug_file)(state, &fd, elf, path);
    elf_end(elf);
}

/* Tries a path at which a debug file may lie, or else the package that would go with that. */
PRINTF_LIKE(2) static void try_name(struct search_state *state, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (length >= PATH_MAX)
        return;
    if (!state->wants_packages) {
        try_path(state, path);
        return;
    }
    /* Both NAME.debug.dwp and NAME.dwp are in use. */
    int stem = length - (int)strlen(".debug");
    SCOPED(pointer_free) char *longer = memory_format("%s.dwp", path);
    try_path(state, longer);
    if (stem <= 0 || strcmp(path + stem, ".debug") != 0)
        return;
    SCOPED(pointer_free) char *shorter = memory_format("%.*s.dwp", stem, path);
    try_path(state, shorter);
}

static const char *owner_path(const struct search_state *state)
{
    return root_inner_path(state->root, state->query->owner_path);
}

/* How much of a path names its folder, with the last slash. */
static int folder_length(const char *path)
{
    return (int)(text_base_name(path) - path);
}

/* Looks under `tree` for an unstripped copy at `path`, or for a debug file beside it. */
static void try_as(struct search_state *state, const char *tree, const char *path)
{
    const struct debug_query *query = state->query;
    path += strspn(path, "/");
    if (query->link)
        try_name(state, "%s/%.*s%s", tree, folder_length(path), path, text_base_name(query->link));
    if (query->is_shared)
        return;
    try_name(state, "%s/%s.debug", tree, path);
    try_name(state, "%s/%s", tree, path);
}

static void try_tree(struct search_state *state, const char *tree)
{
    const struct debug_query *query = state->query;
    if (strlen(query->build_id) > 2)
        try_name(state, "%s/.build-id/%.2s/%s.debug", tree, query->build_id, query->build_id + 2);
    const char *shared = query->is_shared ? strstr(query->link, "/.dwz/") : NULL;
    if (shared)
        try_name(state, "%s%s", tree, shared);
    try_as(state, tree, owner_path(state));
}

static void try_beside_owner(struct search_state *state)
{
    const char *path = owner_path(state), *link = state->query->link;
    int folder = folder_length(path);
    if (state->query->is_shared) {
        try_name(state, "%.*s%s", *link == '/' ? 0 : folder, path, link);
    } else if (link && folder) {
        try_name(state, "%.*s%s", folder, path, text_base_name(link));
        try_name(state, "%.*s.debug/%s", folder, path, text_base_name(link));
    }
    if (!state->query->is_shared && folder && (!link || state->wants_packages))
        try_name(state, "%s.debug", path);
}

static void try_every_file(struct search_state *state, const char *folder)
{
    DIR *listing = *state->query->build_id || state->wants_packages ? opendir(folder) : NULL;
    if (!listing)
        return;
    state->is_trying_every_file = true;
    for (struct dirent *entry; !state->is_over && (entry = readdir(listing));) {
        SCOPED(pointer_free) char *path = memory_format("%s/%s", folder, entry->d_name);
        try_path(state, path);
    }
    state->is_trying_every_file = false;
    closedir(listing);
}

struct file_place debug_search_directory_place(const char *directory)
{
    return file_place_named("the debug folder %s", directory);
}

struct file_place debug_search_beside_place(void)
{
    return file_place_named("a folder that holds a program or library");
}

static bool enter(const struct search_state *state, struct file_place place)
{
    return !state->is_over && parse_child_visit(&place);
}

struct debug_place *debug_search_places(const struct debug_search *search, bool has_root)
{
    struct debug_place *places = NULL;
    for (size_t i = 0; search && i < arrlenu(search->directories); i++)
        arrput(places, ((struct debug_place){DEBUG_IN_DIRECTORY, search->directories[i]}));
    const char *system = getenv("STACKTAP_SYSTEM_DEBUG_DIR") ?: SYSTEM_DIRECTORY;
    if (*system)
        arrput(places, ((struct debug_place){DEBUG_IN_SYSTEM, system}));
    arrput(places, (struct debug_place){.kind = DEBUG_BESIDE_OWNER});
    if (has_root)
        arrput(places, (struct debug_place){.kind = DEBUG_IN_ROOT});
    return places;
}

static struct file_place file_place_of(struct debug_place place)
{
    if (place.kind == DEBUG_IN_ROOT)
        return file_place_named("the root folder of a target");
    return place.kind == DEBUG_BESIDE_OWNER ? debug_search_beside_place()
                                            : debug_search_directory_place(place.directory);
}

static void try_place(struct search_state *state, struct debug_place place)
{
    if (!enter(state, file_place_of(place)))
        return;
    state->root = place.kind == DEBUG_IN_ROOT ? state->query->root : NULL;
    if (place.kind != DEBUG_BESIDE_OWNER)
        try_tree(state, state->root ? SYSTEM_DIRECTORY : place.directory);
    if (place.kind == DEBUG_BESIDE_OWNER || place.kind == DEBUG_IN_ROOT)
        try_beside_owner(state);
    if (place.kind == DEBUG_IN_DIRECTORY)
        try_as(state, place.directory, text_base_name(state->query->owner_path));
    if (place.kind == DEBUG_IN_DIRECTORY && !state->wants_packages)
        try_every_file(state, place.directory);
    state->root = NULL;
}

static void try_places(struct search_state *state, const struct debug_search *search)
{
    SCOPED(array_free) struct debug_place *places = debug_search_places(search, state->query->root);
    array_each(place, places)
        try_place(state, *place);
}

struct debug_query debug_query_for(const struct module *module, Elf *elf)
{
    struct debug_query query = {.build_id = module_build_id(module),
                                .owner_path = module_path(module),
                                .owner_fd = module_descriptor(module),
                                .root = module_root(module)};
    query.link = elf ? dwelf_elf_gnu_debuglink(elf, &query.crc) : NULL;
    query.has_crc = query.link != NULL;
    return query;
}

struct debug_match debug_search_find_in(struct debug_place place, const struct debug_query *query)
{
    struct search_state state = {.query = query, .best.fd = -1};
    is_worth_reading(&state, query->owner_fd);
    if (*query->build_id || query->has_crc)
        try_place(&state, place);
    arrfree(state.seen);
    return state.best;
}

struct debug_match *debug_search_find_packages(const struct debug_search *search,
                                               const struct debug_query *query,
                                               const struct debug_match *separate)
{
    if (parse_child_is_sandboxed())
        return NULL;
    struct search_state state = {.query = query, .wants_packages = true};
    struct file_place before = parse_child_place();
    try_places(&state, search);
    /* A file in a .build-id tree is usually a link to where its package is. */
    if (separate->fd >= 0 && !separate->is_in_root && enter(&state, separate->place)) {
        SCOPED(pointer_free) char *real_path = realpath(separate->path, NULL);
        try_name(&state, "%s", separate->path);
        try_name(&state, "%s", real_path ?: separate->path);
    }
    array_each(directory, search->directories)
        if (enter(&state, debug_search_directory_place(*directory)))
            try_every_file(&state, *directory);
    parse_child_visit(&before);
    arrfree(state.seen);
    return state.packages;
}

struct debug_match debug_search_find(const struct debug_search *search,
                                     const struct debug_query *query)
{
    static const struct debug_search usual = {0};
    search = search ? search : &usual;
    struct search_state state = {.query = query, .warner = search->warner, .best.fd = -1};
    if ((!*query->build_id && !query->has_crc) || parse_child_is_sandboxed())
        return state.best;
    is_worth_reading(&state, query->owner_fd); /* so that it is not taken for its own debug file */

    struct file_place before = parse_child_place();
    try_places(&state, search);
    struct file_place cache = file_place_named("the cache of debuginfod");
    if (search->debuginfod && *query->build_id && enter(&state, cache)) {
        SCOPED(pointer_free)
        char *cached = debuginfod_fetch(search->debuginfod, query->build_id, search->warner);
        if (cached && enter(&state, cache))
            try_name(&state, "%s", cached);
    }
    parse_child_visit(&before);
    arrfree(state.seen);
    return state.best;
}

void debug_match_clear(struct debug_match *match)
{
    fd_close(&match->fd);
    free(TAKE(match->path));
}
