#include "tests/bench/made_stacks.h"

#include <err.h>
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/interner.h"
#include "base/random.h"
#include "base/scope.h"

enum { FUNCTIONS = 20000, CALLEES = 12 };
enum { SHALLOWEST = 16, DEEPEST = 48, FIRST_DEPTH = 24, LONGEST_BRANCH = 6 };

struct maker {
    uint64_t seed;
    char **names;           /* array, in order */
    struct interner stacks; /* of positions in `names` */
};

static void maker_clear(struct maker *maker)
{
    array_each(name, maker->names)
        free(*name);
    arrfree(maker->names);
    interner_clear(&maker->stacks);
}

static size_t pick(struct maker *maker, size_t count)
{
    return random_next(&maker->seed) % count;
}

static char *make_name(struct maker *maker, int number)
{
    static const char *const verbs[] = {"read", "parse",    "handle", "dispatch", "lookup",
                                        "run",  "allocate", "flush",  "visit",    "serialize"};
    static const char *const nouns[] = {"io",     "request", "table", "cache",   "connection",
                                        "buffer", "index",   "row",   "session", "transaction"};
    const char *verb = verbs[pick(maker, COUNT_OF(verbs))];
    const char *noun = nouns[pick(maker, COUNT_OF(nouns))];
    const char *module = nouns[pick(maker, COUNT_OF(nouns))];
    switch (pick(maker, 8)) {
    case 0:
        return memory_format("std::vector<%s::%s%d>::%s", module, noun, number, verb);
    case 1:
    case 2:
        return memory_format("org/example/%s/%s%d.%s", module, noun, number, verb);
    case 3:
    case 4:
        return memory_format("db::%s::%s%d::%s", module, noun, number, verb);
    default:
        return memory_format("%s%d_%s", noun, number, verb);
    }
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* Each function has the same few callees wherever it is called, and favours the first. */
static uint32_t pick_callee(struct maker *maker, uint32_t caller)
{
    uint64_t choice = (uint64_t)(CALLEES * pow(random_fraction(&maker->seed), 4));
    return (uint32_t)(hash_pair(caller + 1, choice) % FUNCTIONS);
}

static void add_stack(struct maker *maker, bool is_bushy)
{
    uint32_t stack[DEEPEST] = {0};
    size_t kept = 1, depth = SHALLOWEST + pick(maker, DEEPEST - SHALLOWEST + 1);
    size_t made = interner_count(&maker->stacks);
    if (!is_bushy && made > 0) {
        struct interned earlier = maker->stacks.entries[pick(maker, made)];
        memcpy(stack, earlier.bytes, earlier.size);
        kept = earlier.size / sizeof *stack - 1 - pick(maker, LONGEST_BRANCH);
        depth = kept + 1 + pick(maker, LONGEST_BRANCH);
    } else if (!is_bushy) {
        depth = FIRST_DEPTH;
    }
    if (depth < SHALLOWEST || depth > DEEPEST)
        return;
    for (size_t i = kept; i < depth; i++)
        stack[i] = pick_callee(maker, stack[i - 1]);
    interner_add(&maker->stacks, stack, depth * sizeof *stack);
}

static int compare_stacks(const void *left, const void *right)
{
    const struct interned *a = left, *b = right;
    const uint32_t *first = a->bytes, *second = b->bytes;
    for (size_t i = 0; i * sizeof *first < a->size && i * sizeof *first < b->size; i++)
        if (first[i] != second[i])
            return COMPARE(first[i], second[i]);
    return COMPARE(a->size, b->size);
}

void made_stacks_write(const struct made_stacks *shape, const char *path)
{
    SCOPED(maker_clear) struct maker maker = {.seed = 1};
    for (int i = 0; i < FUNCTIONS; i++)
        arrput(maker.names, make_name(&maker, i));
    array_sort(maker.names, compare_names);
    while (interner_count(&maker.stacks) < shape->count)
        add_stack(&maker, shape->is_bushy);
    if (shape->is_sorted)
        array_sort(maker.stacks.entries, compare_stacks);

    SCOPED(stream_close) FILE *file = fopen(path, "we");
    if (!file)
        err(EXIT_FAILURE, "%s", path);
    array_each(stack, maker.stacks.entries) {
        const uint32_t *frames = stack->bytes;
        for (size_t i = 0, depth = stack->size / sizeof *frames; i < depth; i++) {
            fputs_unlocked(maker.names[frames[i]], file);
            putc_unlocked(i + 1 < depth ? ';' : ' ', file);
        }
        long count = lround(1 / (random_fraction(&maker.seed) + 0.001));
        fprintf(file, "%ld\n", count);
    }
    if (fflush(file) != 0)
        err(EXIT_FAILURE, "%s", path);
}
