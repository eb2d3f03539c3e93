#include "symbolize/debug_files/saved_code.h"

#include <string.h>
#include <sys/auxv.h>

#include "base/array.h"
#include "base/parse_child.h"
#include "base/scope.h"
#include "base/text.h"
#include "symbolize/elf/elf_file.h"

/* A separate debug file has the build id too, and its headers may still list the code. */
static bool holds_code(const struct module *module)
{
    Elf *elf = module_open_elf(module);
    struct section section = {0};
    bool is_hollow = false;
    while (section_next(elf, &section))
        is_hollow |= section.header.sh_type == SHT_NOBITS && !strcmp(section.name, ".text");
    elf_end(elf);
    return module_is_readable(module) && !is_hollow;
}

/* Takes `module`. */
static struct module *keep_if_same(struct module *module, const char *build_id)
{
    if (strcmp(module_build_id(module), build_id) == 0 && holds_code(module))
        return module;
    module_release(module);
    return NULL;
}

static struct module *open_own_vdso(const char *path)
{
    const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!image)
        return module_create(-1, path);
    size_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
    return module_create_from_memory(image, size, path);
}

static struct module *find_copy(const char *path, const char *build_id,
                                const struct debug_search *search)
{
    /* debug_search_find() skips stripped copies, but they have the code that we need. */
    const char *names[] = {path, text_base_name(path)};
    for (size_t i = 0; search && i < arrlenu(search->directories); i++) {
        struct file_place place = debug_search_directory_place(search->directories[i]);
        for (size_t j = 0; parse_child_visit(&place) && j < COUNT_OF(names); j++) {
            SCOPED(pointer_free)
            char *copy = memory_format("%s/%s", search->directories[i], names[j]);
            struct module *module =
                keep_if_same(module_create(root_open(NULL, copy), path), build_id);
            if (module)
                return module;
        }
    }
    struct debug_query query = {.build_id = build_id, .owner_path = path, .owner_fd = -1};
    SCOPED(debug_match_clear) struct debug_match match = debug_search_find(search, &query);
    if (match.fd >= 0)
        parse_child_visit(&match.place);
    return keep_if_same(module_create(fd_take(&match.fd), path), build_id);
}

struct module *saved_code_open(struct module *saved, const struct debug_search *search,
                               struct error *error)
{
    const char *path = module_path(saved), *build_id = module_build_id(saved);
    module_open(saved);
    struct module *module = keep_if_same(module_retain(saved), build_id);
    bool is_vdso = strcmp(path, "[vdso]") == 0;
    if (!module && is_vdso)
        module = keep_if_same(open_own_vdso(path), build_id);
    if (!module)
        module = find_copy(path, build_id, search);
    if (module)
        return module;

    struct file_place beside = debug_search_beside_place();
    SCOPED(fd_close) int present = parse_child_visit(&beside) ? root_open(NULL, path) : -1;
    if (is_vdso)
        error_format(error, "the profile's vDSO is another kernel's; run this under that kernel");
    else
        error_format(error,
                     "%s %s; give --debug-dir a folder with a copy of build %s (a separate debug "
                     "file holds no code)",
                     path, present < 0 ? "cannot be read" : "is not the build that was sampled",
                     build_id);
    return NULL;
}
