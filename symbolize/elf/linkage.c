#include "symbolize/elf/linkage.h"

#include <stdlib.h>
#include <string.h>

#include "base/id_index.h"
#include "base/sorted.h"
#include "symbolize/elf/plt.h"
#include "symbolize/elf/symbols.h"

struct exported {
    uint32_t name;
    struct file_address start;
};

struct linkage {
    struct Elf *elf;
    struct plt *plt;
    struct exported *exports; /* array, by name */
    bool has_read_exports;
};

DEFINE_ORDER(by_name, struct exported, name)

struct linkage *linkage_create(const struct module *module, struct Elf *elf)
{
    struct linkage *linkage = NEW(struct linkage);
    *linkage = (struct linkage){elf, .plt = plt_create(module, elf)};
    return linkage;
}

void linkage_destroy(struct linkage *linkage)
{
    arrfree(linkage->exports);
    plt_destroy(linkage->plt);
    free(linkage);
}

static uint32_t hash_name(const char *name)
{
    return (uint32_t)hash_bytes(name, strlen(name)) | 1;
}

uint32_t linkage_import_at(struct linkage *linkage, struct file_address address)
{
    const struct plt_stub *stub = plt_find(linkage->plt, address);
    return stub && stub->callee ? hash_name(stub->callee) : 0;
}

static void read_exports(struct linkage *linkage)
{
    struct symbols *symbols = symbols_create_exported(linkage->elf);
    const struct symbol *all;
    for (size_t i = symbols_all(symbols, &all); i-- > 0;)
        if (!all[i].is_obsolete)
            arrput(linkage->exports, ((struct exported){hash_name(all[i].name), all[i].start}));
    symbols_destroy(symbols);
    array_sort(linkage->exports, by_name);
    linkage->has_read_exports = true;
}

struct file_address linkage_export(struct linkage *linkage, uint32_t name)
{
    if (!linkage->has_read_exports)
        read_exports(linkage);
    const struct exported *found = array_last_up_to(linkage->exports, name, name);
    return found && found->name == name ? found->start : (struct file_address){0};
}
