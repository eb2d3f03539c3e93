#include "symbolize/elf/linkage.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "base/id_index.h"
#include "base/memory.h"
#include "symbolize/elf/plt.h"
#include "symbolize/elf/symbols.h"

struct linkage {
    struct Elf *elf;
    struct plt *plt;
    struct symbols *symbols; /* NULL until needed */
};

struct linkage *linkage_create(const struct module *module, struct Elf *elf)
{
    struct linkage *linkage = NEW(struct linkage);
    *linkage = (struct linkage){elf, .plt = plt_create(module, elf)};
    return linkage;
}

void linkage_destroy(struct linkage *linkage)
{
    if (linkage->symbols)
        symbols_destroy(linkage->symbols);
    plt_destroy(linkage->plt);
    free(linkage);
}

static uint32_t hash_name(const char *name)
{
    return (uint32_t)hash_bytes(name, strcspn(name, "@")) | 1;
}

uint32_t linkage_import_at(struct linkage *linkage, struct file_address address)
{
    const struct plt_stub *stub = plt_find(linkage->plt, address);
    return stub && stub->callee ? hash_name(stub->callee) : 0;
}

struct file_address linkage_export(struct linkage *linkage, uint32_t name)
{
    linkage->symbols = linkage->symbols ?: symbols_create(linkage->elf, NULL);
    const struct symbol *all;
    size_t count = symbols_all(linkage->symbols, &all);
    for (size_t i = 0; i < count; i++)
        if (all[i].binding != STB_LOCAL && !all[i].is_obsolete && hash_name(all[i].name) == name)
            return all[i].start;
    return (struct file_address){0};
}
