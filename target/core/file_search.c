#include "target/core/file_search.h"

#include <elf.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"
#include "target/live/mapped_file.h"

struct attempt {
    const struct wanted_file *wanted;
    struct found_file found;
};

/* With no build id, the headers must do. They give the size of each part of the file, which a
 * small change leaves as it was. */
static bool is_same_build(const struct wanted_file *wanted, const struct module *module)
{
    if (*wanted->image->build_id.text)
        return strcmp(wanted->image->build_id.text, module_build_id(module)) == 0;
    union {
        char bytes[FILE_HEADER_SIZE];
        Elf64_Ehdr elf;
    } mapped = {0}, stored = {0};
    size_t size = remote_read(wanted->remote, wanted->header, mapped.bytes, sizeof mapped.bytes);
    if (pread(module_descriptor(module), stored.bytes, size, 0) <= 0)
        return false;
    /* strip changes these. */
    stored.elf.e_shoff = mapped.elf.e_shoff;
    stored.elf.e_shnum = mapped.elf.e_shnum;
    stored.elf.e_shstrndx = mapped.elf.e_shstrndx;
    return memcmp(mapped.bytes, stored.bytes, size) == 0;
}

/* Takes `module`, which may be NULL. True if it will do. */
static bool try_module(struct attempt *attempt, struct module *module)
{
    const struct wanted_file *wanted = attempt->wanted;
    /* A separate debug file has the build id too, but no code. */
    if (module && module_is_readable(module) && module_code(module).end.value) {
        module_open(module); /* a proxy has just seen its mount answer */
        if (!wanted->image || is_same_build(wanted, module)) {
            bool has_id = wanted->image && *wanted->image->build_id.text;
            attempt->found =
                (struct found_file){module, has_id ? DUMP_FILE_SAME : DUMP_FILE_TRUSTED};
            return true;
        }
        attempt->found.state = DUMP_FILE_CHANGED;
    }
    module_release(module);
    return false;
}

static bool try_path(struct attempt *attempt, const char *location)
{
    return try_module(attempt, module_create_by_path(location, attempt->wanted->path));
}

static bool try_in_root(struct attempt *attempt, struct root *root, const char *path)
{
    int fd = root ? root_open(root, path) : -1;
    return fd >= 0 &&
           try_module(attempt, module_create_by_handle(fd, 0, attempt->wanted->path, root));
}

static bool try_copies(struct attempt *attempt, const struct debug_search *debug)
{
    const char *path = attempt->wanted->path, *build_id = attempt->wanted->image->build_id.text;
    array_each(directory, debug->directories) {
        SCOPED(pointer_free) char *deep = memory_format("%s/%s", *directory, path);
        SCOPED(pointer_free) char *flat = memory_format("%s/%s", *directory, text_base_name(path));
        if (try_path(attempt, deep) || try_path(attempt, flat))
            return true;
    }
    SCOPED(pointer_free)
    char *cached = debug->debuginfod && *build_id
                       ? debuginfod_fetch_code(debug->debuginfod, build_id, debug->warner)
                       : NULL;
    return cached && try_path(attempt, cached);
}

struct found_file file_search_find(const struct file_search *search,
                                   const struct wanted_file *wanted)
{
    struct attempt attempt = {wanted,
                              {.state = wanted->image ? DUMP_FILE_MISSING : DUMP_FILE_UNCHECKED}};
    if (wanted->is_program && search->program) {
        /* Under its own path, so that a debug file beside it is found. */
        SCOPED(pointer_free) char *path = realpath(search->program, NULL);
        try_module(&attempt, path ? module_create_by_path(path, path) : NULL);
    } else if (!try_in_root(&attempt, search->root, wanted->path) &&
               !try_in_root(&attempt, search->root, text_base_name(wanted->path)) &&
               wanted->image && !try_path(&attempt, wanted->path) && search->debug) {
        try_copies(&attempt, search->debug);
    }
    return attempt.found;
}
