#include "symbolize/debug_files/debug_search.h"

#include <dirent.h>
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
    if (!state->is_trying_every_file)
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

PRINTF_LIKE(2) static void try_path(struct search_state *state, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (state->is_over || length >= PATH_MAX)
        return;
    SCOPED(fd_close) int fd = root_open(state->root, path);
    if (!is_worth_reading(state, fd))
        return;

    Elf *elf = elf_file_begin(fd);
    const char *why_not = mismatch_reason(state, fd, elf);
    if (why_not && !state->is_trying_every_file)
        warner_say(state->warner, "%s%s is not used for %s: %s; supply the file of the same build",
                   path, state->root ? " in the target's root" : "", state->query->owner_path,
                   why_not);
    state->is_over = !why_not && (state->query->is_shared || elf_file_has_dwarf(elf));
    bool is_better = state->is_over || (!why_not && state->best.fd < 0 && elf_file_has_symtab(elf));
    elf_end(elf);
    if (is_better) {
        debug_match_clear(&state->best);
        state->best =
            (struct debug_match){fd_take(&fd), memory_copy_text(path), parse_child_place()};
    }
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
        try_path(state, "%s/%.*s%s", tree, folder_length(path), path, text_base_name(query->link));
    if (query->is_shared)
        return;
    try_path(state, "%s/%s.debug", tree, path);
    try_path(state, "%s/%s", tree, path);
}

static void try_tree(struct search_state *state, const char *tree)
{
    const struct debug_query *query = state->query;
    if (strlen(query->build_id) > 2)
        try_path(state, "%s/.build-id/%.2s/%s.debug", tree, query->build_id, query->build_id + 2);
    const char *shared = query->is_shared ? strstr(query->link, "/.dwz/") : NULL;
    if (shared)
        try_path(state, "%s%s", tree, shared);
    try_as(state, tree, owner_path(state));
}

static void try_beside_owner(struct search_state *state)
{
    const char *path = owner_path(state), *link = state->query->link;
    int folder = folder_length(path);
    if (state->query->is_shared) {
        try_path(state, "%.*s%s", *link == '/' ? 0 : folder, path, link);
    } else if (link && folder) {
        try_path(state, "%.*s%s", folder, path, text_base_name(link));
        try_path(state, "%.*s.debug/%s", folder, path, text_base_name(link));
    } else if (folder) {
        try_path(state, "%s.debug", path);
    }
}

static void try_every_file(struct search_state *state, const char *folder)
{
    DIR *listing = *state->query->build_id ? opendir(folder) : NULL;
    if (!listing)
        return;
    state->is_trying_every_file = true;
    for (struct dirent *entry; !state->is_over && (entry = readdir(listing));)
        try_path(state, "%s/%s", folder, entry->d_name);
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

static void try_this_machine(struct search_state *state, const struct debug_search *search)
{
    array_each(directory, search->directories) {
        if (!enter(state, debug_search_directory_place(*directory)))
            continue;
        try_tree(state, *directory);
        try_as(state, *directory, text_base_name(state->query->owner_path));
        try_every_file(state, *directory);
    }
    const char *system = getenv("STACKTAP_SYSTEM_DEBUG_DIR");
    system = system ? system : SYSTEM_DIRECTORY;
    if (*system && enter(state, debug_search_directory_place(system)))
        try_tree(state, system);
    if (enter(state, debug_search_beside_place()))
        try_beside_owner(state);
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
    try_this_machine(&state, search);
    if (query->root && enter(&state, file_place_named("the root folder of a target"))) {
        state.root = query->root;
        try_tree(&state, SYSTEM_DIRECTORY);
        try_beside_owner(&state);
        state.root = NULL;
    }
    struct file_place cache = file_place_named("the cache of debuginfod");
    if (search->debuginfod && *query->build_id && enter(&state, cache)) {
        SCOPED(pointer_free)
        char *cached = debuginfod_fetch(search->debuginfod, query->build_id, search->warner);
        if (cached && enter(&state, cache))
            try_path(&state, "%s", cached);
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
