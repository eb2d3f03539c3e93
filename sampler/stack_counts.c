#include "sampler/stack_counts.h"

#include "base/array.h"

enum { MOST_BLOCKS = 28 };

struct tally *tally_create(int64_t period)
{
    struct tally *tally = NEW(struct tally);
    tally->counts = profile_create();
    tally->counts->period = period;
    tally->block_periods = 1;
    tally->kernel = module_create(-1, "[kernel]");
    return tally;
}

void tally_destroy(struct tally *tally)
{
    array_each(source, tally->sources) {
        module_release(source->module);
        jit_origin_release(source->jit);
    }
    module_release(tally->kernel);
    arrfree(tally->sources);
    id_index_clear(&tally->source_index);
    profile_destroy(tally->counts);
    arrfree(tally->scratch);
    free(tally);
}

void tally_keep_one_block(struct tally *tally)
{
    tally->block_periods = INT64_MAX / MOST_BLOCKS;
}

static uint32_t add_source(struct tally *tally, struct tally_source source)
{
    struct id_probe probe = id_index_probe(
        &tally->source_index, hash_pair((uintptr_t)source.module, (uintptr_t)source.jit));
    for (uint32_t id; id_index_next(&tally->source_index, &probe, &id);)
        if (tally->sources[id].module == source.module && tally->sources[id].jit == source.jit)
            return id;
    uint32_t id = (uint32_t)arrlenu(tally->sources);
    module_retain(source.module);
    jit_origin_retain(source.jit);
    arrput(tally->sources, source);
    id_index_insert(&tally->source_index, &probe, id);
    return id;
}

static void push_location(struct tally *tally, struct tally_source source,
                          struct file_address address)
{
    struct profile_location location = {.address = address.value,
                                        .mapping = add_source(tally, source)};
    arrput(tally->scratch, profile_add_location(tally->counts, location));
}

static void push_kernel_frame(struct tally *tally, const char *name)
{
    push_location(tally, (struct tally_source){tally->kernel, CODE_KERNEL, NULL},
                  (struct file_address){profile_add_string(tally->counts, name)});
}

static uint32_t finish_stack(struct tally *tally)
{
    uint32_t stack = profile_add_stack(tally->counts, tally->scratch, arrlenu(tally->scratch));
    array_clear(tally->scratch);
    return stack;
}

uint32_t tally_add_walk(struct tally *tally, const struct address_space *space,
                        const struct walk *walk, const struct kernel_stack *kernel)
{
    for (size_t i = 0; kernel && i < kernel->depth; i++)
        push_kernel_frame(tally, kernel->names[i]);
    struct code_map code = address_space_code(space);
    for (size_t i = 0; i < walk->depth; i++) {
        const struct walk_frame *frame = &walk->frames[i];
        const struct code_region *region = &code.regions[frame->region];
        enum code_kind kind = address_space_kind(space, frame->region);
        struct jit_origin *jit = kind == CODE_JIT ? address_space_jit(space) : NULL;
        push_location(tally, (struct tally_source){region->module, kind, jit},
                      address_in_file(frame->address, region->bias));
    }
    return finish_stack(tally);
}

uint32_t tally_adopt_stack(struct tally *tally, const struct tally *other, uint32_t stack)
{
    struct profile_stack frames = profile_stack(other->counts, stack);
    for (size_t i = 0; i < frames.depth; i++) {
        struct profile_location location = other->counts->locations[frames.locations[i]];
        struct tally_source source = other->sources[location.mapping];
        if (source.kind == CODE_KERNEL)
            push_kernel_frame(tally, profile_string(other->counts, (string_id)location.address));
        else
            push_location(tally, source, (struct file_address){location.address});
    }
    return finish_stack(tally);
}

static bool join_block_with_neighbour(void *context, struct profile_sample *sample)
{
    (void)context;
    sample->labels.block = (sample->labels.block + 1) / 2;
    return true;
}

void tally_advance(struct tally *tally, int64_t periods)
{
    tally->periods += periods;
    while (tally->periods > MOST_BLOCKS * tally->block_periods) {
        tally->block_periods *= 2;
        profile_rewrite_samples(tally->counts, join_block_with_neighbour, NULL);
    }
}

void tally_count(struct tally *tally, uint32_t stack, struct labels labels, int64_t ticks,
                 int64_t periods)
{
    labels.block = (uint32_t)(tally->periods ? (tally->periods - 1) / tally->block_periods + 1 : 1);
    profile_add_sample(tally->counts, (struct profile_sample){
                                          .stack = stack,
                                          .labels = labels,
                                          .count = ticks,
                                          .weight = (double)(periods * tally->counts->period)});
}
