#include "target/live/kernel_symbols.h"

#include <string.h>

#include "base/sorted.h"
#include "base/text.h"

/* Code further than this from any symbol was loaded since the list was read. */
enum { LONGEST_FUNCTION = 1 << 17 };

struct kernel_symbol {
    uint64_t address;
    const char *name;
};

/* Of several names at one address the last is used, which is the one with fewest underscores. */
static int by_address(const void *left, const void *right)
{
    const struct kernel_symbol *a = left, *b = right;
    return COMPARE(a->address, b->address) ?: COMPARE(strspn(b->name, "_"), strspn(a->name, "_")) ?: COMPARE(b->name, a->name);
}

/* A line is "ADDRESS TYPE NAME", and then perhaps a tab and "[module]". */
struct kernel_symbols kernel_symbols_parse(char *text)
{
    struct kernel_symbols symbols = {.text = text};
    for (char *line; (line = strsep(&text, "\n"));) {
        uint64_t address = strtoull(line, &line, 16);
        if (!address || strnlen(line, 4) < 4 || !strchr("tTwW", line[1]))
            continue;
        char *name = line + 3;
        name[strcspn(name, "\t")] = '\0';
        /* Such a symbol marks the padding before a function. */
        if (!text_starts_with(name, "__pfx_"))
            arrput(symbols.all, ((struct kernel_symbol){address, name}));
    }
    array_sort(symbols.all, by_address);
    return symbols;
}

struct kernel_symbols kernel_symbols_read(void)
{
    return kernel_symbols_parse(proc_read_all(AT_FDCWD, "/proc/kallsyms", NULL));
}

void kernel_symbols_clear(struct kernel_symbols *symbols)
{
    arrfree(symbols->all);
    free(symbols->text);
}

void kernel_symbols_name(const struct kernel_symbols *symbols, const uint64_t *addresses,
                         size_t count, struct kernel_stack *stack)
{
    for (stack->depth = 0; stack->depth < count && stack->depth < KERNEL_STACK_DEPTH;
         stack->depth++) {
        /* A return address may lie just past its function. */
        uint64_t address = addresses[stack->depth] - (stack->depth > 0);
        const struct kernel_symbol *symbol = array_last_up_to(symbols->all, address, address);
        bool is_known = symbol && address - symbol->address < LONGEST_FUNCTION;
        stack->names[stack->depth] = is_known ? symbol->name : "[kernel]";
    }
}
