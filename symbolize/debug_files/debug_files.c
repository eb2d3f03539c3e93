#include "symbolize/debug_files/debug_files.h"

#include <elfutils/libdwelf.h>
#include <string.h>

#include "base/memory.h"
#include "base/parse_child.h"
#include "symbolize/debug_files/dwarf_image.h"
#include "symbolize/debug_files/mini_debug_info.h"
#include "symbolize/dwarf/dwo_opener.h"
#include "symbolize/elf/elf_file.h"

struct debug_files {
    struct module *module;
    struct debug_search search;
    Elf *own;

    bool wants_locations;
    bool has_searched, has_searched_shared, has_tried_mini, has_tried_dwarf;
    struct debug_match separate, shared;
    Elf *separate_elf;
    struct mini_debug_info mini;
    struct dwarf_image image, shared_image;
    struct packages *packages; /* NULL until they have been looked for */
};

struct debug_files *debug_files_create(struct module *module, const struct debug_search *search)
{
    struct debug_files *files = NEW(struct debug_files);
    files->module = module;
    if (search)
        files->search = *search;
    files->own = module_open_elf(module);
    files->separate.fd = files->shared.fd = -1;
    return files;
}

void debug_files_destroy(struct debug_files *files)
{
    packages_destroy(files->packages);
    dwarf_image_clear(&files->image);
    dwarf_image_clear(&files->shared_image);
    mini_debug_info_clear(&files->mini);
    elf_end(files->separate_elf);
    debug_match_clear(&files->separate);
    debug_match_clear(&files->shared);
    elf_end(files->own);
    free(files);
}

static const struct warner *warner_of(const struct debug_files *files)
{
    return files->search.warner;
}

static Elf *separate_file(struct debug_files *files)
{
    if (files->has_searched)
        return files->separate_elf;
    files->has_searched = true;
    struct debug_query query = debug_query_for(files->module, files->own);
    files->separate = debug_search_find(&files->search, &query);
    files->separate_elf = elf_file_begin(files->separate.fd);
    return files->separate_elf;
}

Elf *debug_files_symbols(struct debug_files *files)
{
    if (elf_file_has_symtab(files->own))
        return NULL;
    if (elf_file_has_symtab(separate_file(files)))
        return files->separate_elf;
    struct error error;
    if (!files->has_tried_mini && !mini_debug_info_load(&files->mini, files->own, &error))
        warner_say(warner_of(files), "the MiniDebugInfo of %s is not used: %s",
                   module_path(files->module), error.message);
    files->has_tried_mini = true;
    return files->mini.elf;
}

static bool load(struct debug_files *files, struct dwarf_image *image, int fd, const char *path)
{
    struct error error;
    image->has_locations = files->wants_locations;
    if (dwarf_image_load(image, fd, &error))
        return true;
    warner_say(warner_of(files), "the DWARF of %s is not used: %s", path, error.message);
    return false;
}

/* The section holds the shared file's path, a NUL, and its build id. */
static void find_shared_file(struct debug_files *files, Elf *elf, const char *path)
{
    files->has_searched_shared = true;
    struct section section;
    Elf_Data *link = elf_file_section(elf, ".gnu_debugaltlink", &section)
                         ? elf_rawdata(section.handle, NULL)
                         : NULL;
    const char *name = link ? link->d_buf : NULL;
    const char *end = name ? memchr(name, 0, link->d_size) : NULL;
    if (!end)
        return;
    struct build_id id = build_id_from_bytes(end + 1, link->d_size - (size_t)(end + 1 - name));
    /* A relative link starts from the file itself, not from its alias in a .build-id tree. */
    SCOPED(pointer_free) char *real_path = realpath(path, NULL);
    struct debug_query query = {.build_id = id.text,
                                .link = name,
                                .is_shared = true,
                                .owner_path = real_path ? real_path : path,
                                .owner_fd = -1,
                                .root = module_root(files->module)};
    files->shared = debug_search_find(&files->search, &query);
    if (files->shared.fd < 0)
        warner_say(warner_of(files),
                   "%s needs the shared debug file %s (build id %s); without it some inlined "
                   "calls are missing; give its folder with --debug-dir",
                   path, name, id.text);
}

static bool load_from(struct debug_files *files, Elf *elf, int fd, const char *path)
{
    if (!elf_file_has_dwarf(elf) || !load(files, &files->image, fd, path))
        return false;
    if (!files->has_searched_shared)
        find_shared_file(files, elf, path);
    if (files->shared.fd >= 0 &&
        load(files, &files->shared_image, files->shared.fd, files->shared.path))
        dwarf_setalt(files->image.dwarf, files->shared_image.dwarf);
    return true;
}

/* In case the module's own DWARF proves damaged. That is worth neither a download nor a warning. */
static void find_spare_file(struct debug_files *files)
{
    struct debug_search search = files->search;
    files->search = (struct debug_search){.directories = search.directories};
    separate_file(files);
    files->search = search;
}

/* Every skeleton unit needs this section, though other units may use it too. */
static bool may_be_split(Elf *elf)
{
    struct section section;
    return elf_file_section(elf, ".debug_addr", &section) ||
           elf_file_section(elf, ".zdebug_addr", &section);
}

static void find_packages(struct debug_files *files)
{
    struct debug_query query = debug_query_for(files->module, files->own);
    files->packages = packages_create(
        files->module, debug_search_find_packages(&files->search, &query, &files->separate),
        warner_of(files));
}

static void open_dwarf_files(struct debug_files *files, bool has_own)
{
    Elf *elf = has_own ? files->own : files->separate_elf;
    if (!elf_file_has_dwarf(elf))
        return;
    find_shared_file(files, elf, has_own ? module_path(files->module) : files->separate.path);
    if (!may_be_split(elf))
        return;
    find_packages(files);
    dwo_opener_start();
}

struct debug_files *debug_files_open(struct module *module, const struct debug_search *search,
                                     enum debug_need need)
{
    module_open(module);
    struct debug_files *files = debug_files_create(module, search);
    if (files->search.warner)
        files->search.warner = &parse_child_warner;
    bool has_own = need == DEBUG_NEED_DWARF && elf_file_has_dwarf(files->own);
    if (!elf_file_has_symtab(files->own) || (need == DEBUG_NEED_DWARF && !has_own))
        separate_file(files);
    else if (has_own)
        find_spare_file(files);
    /* From here on, most of what is read is in the file with the DWARF. */
    if (!has_own && files->separate.fd >= 0)
        parse_child_visit(&files->separate.place);
    if (need == DEBUG_NEED_DWARF)
        open_dwarf_files(files, has_own);
    parse_child_allow_file(module_descriptor(module));
    parse_child_allow_file(files->separate.fd);
    parse_child_allow_file(files->shared.fd);
    return files;
}

int debug_files_separate_descriptor(const struct debug_files *files)
{
    return files->separate.fd;
}

void debug_files_want_locations(struct debug_files *files)
{
    files->wants_locations = true;
}

Dwarf *debug_files_dwarf(struct debug_files *files)
{
    const struct module *module = files->module;
    if (!files->has_tried_dwarf &&
        !load_from(files, files->own, module_descriptor(module), module_path(module)) &&
        separate_file(files))
        load_from(files, files->separate_elf, files->separate.fd, files->separate.path);
    files->has_tried_dwarf = true;
    return files->image.dwarf;
}

struct packages *debug_files_packages(struct debug_files *files)
{
    if (!files->packages && may_be_split(files->image.elf))
        find_packages(files);
    if (files->wants_locations)
        packages_want_locations(files->packages);
    return files->packages;
}

bool debug_files_are_stale(const struct debug_files *files)
{
    return dwarf_image_is_stale(&files->image) || dwarf_image_is_stale(&files->shared_image) ||
           packages_are_stale(files->packages);
}
