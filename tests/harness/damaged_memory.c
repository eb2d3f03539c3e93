#include "tests/harness/damaged_memory.h"

#include "base/array.h"
#include "base/random.h"

static uint64_t damage(uint64_t word, uint64_t address, uint64_t random)
{
    const uint64_t others[] = {0,
                               UINT64_MAX,
                               random,
                               random >> 48,
                               word + 8,
                               word ^ 1ULL << random % 64,
                               address - random % 16 * 8};
    return others[(random >> 32) % COUNT_OF(others)];
}

static size_t read_damaged(struct remote_source *source, uint64_t address, void *bytes, size_t size)
{
    struct damaged_memory *memory = (struct damaged_memory *)source;
    size = remote_read(memory->real, address, bytes, size);
    memory->bytes_read += (long)size;
    for (size_t at = 0; memory->one_word_in && at + sizeof(uint64_t) <= size;
         at += sizeof(uint64_t)) {
        uint64_t state = hash_pair(memory->seed, address + at), word;
        if (state % memory->one_word_in)
            continue;
        memcpy(&word, (char *)bytes + at, sizeof word);
        word = damage(word, address + at, random_next(&state));
        memcpy((char *)bytes + at, &word, sizeof word);
    }
    return size;
}

struct damaged_memory damaged_memory_open(pid_t pid)
{
    return (struct damaged_memory){{read_damaged}, .real = remote_open_direct(pid)};
}

struct address_space *damaged_memory_space(struct damaged_memory *memory,
                                           const struct address_space *live)
{
    struct remote remote = {memory->real.tid, -1, memory->real.tid, .source = &memory->source};
    SCOPED(array_free) struct fixed_region *regions = NULL;
    struct code_map code = address_space_code(live);
    for (uint32_t i = 0; i < code.count; i++) {
        module_retain(code.regions[i].module);
        arrput(regions, ((struct fixed_region){code.regions[i], address_space_kind(live, i)}));
    }
    return address_space_create_fixed(regions, remote);
}
