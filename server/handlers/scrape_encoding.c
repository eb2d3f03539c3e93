#include "server/handlers/scrape_encoding.h"

#include <endian.h>
#include <math.h>

#include "base/array.h"
#include "server/handlers/stack_pruning.h"

/* Pyroscope's defaults. The size is that of the unpacked profile. */
enum { MOST_SAMPLES = 16000, MOST_BYTES = 4 << 20 };

/* Each try at pruning aims this much lower than the one before, so there are few. */
#define MARGIN 0.95

struct encoding {
    struct profile *profile;
    const struct pprof_scrape *scrape;
    uint64_t seed;
    char *bytes; /* gzipped; of the latest try that got so far */
    size_t size;
};

static void encoding_clear(struct encoding *encoding)
{
    free(encoding->bytes);
}

/* A tick stands for several periods under a lowered rate, and CPU time is calibrated, so counts are
 * made from the time. What rounding leaves is carried to the next sample, which keeps a target's
 * total within one period. The seed keeps a nearly idle target from always being rounded down. */
static void count_periods(struct profile *profile, uint64_t seed)
{
    double period = (double)profile->period, carried = (double)(seed % (uint64_t)profile->period);
    array_each(sample, profile->samples) {
        double time = carried + sample->weight, count = floor(time / period);
        sample->count = count < 0x1p63 ? (int64_t)count : INT64_MAX;
        carried = fmod(time, period);
    }
}

static void encode(struct encoding *encoding)
{
    count_periods(encoding->profile, encoding->seed);
    free(TAKE(encoding->bytes));
    FILE *stream = memory_open_stream(&encoding->bytes, &encoding->size);
    pprof_write(stream, encoding->profile, encoding->scrape);
    memory_close_stream(stream);
}

/* How many times too large the profile is. At 1 or less it fits, and has been encoded. */
static double try_encoding(struct encoding *encoding)
{
    double samples = (double)arrlenu(encoding->profile->samples) / MOST_SAMPLES;
    if (samples > 1)
        return samples;
    encode(encoding);
    uint32_t unpacked; /* gzip's last field */
    memcpy(&unpacked, encoding->bytes + encoding->size - sizeof unpacked, sizeof unpacked);
    return fmax(samples, (double)le32toh(unpacked) / MOST_BYTES);
}

/* Thousands of threads' or locks' names would leave little room for stacks. */
static void drop_names_if_many(struct encoding *encoding, const struct stack_pruning *pruning)
{
    stack_pruning_apply(pruning, 0);
    if (try_encoding(encoding) <= 0.5)
        return;
    array_each(sample, pruning->samples) {
        sample->labels.thread = 0;
        sample->labels.blame = 0;
    }
}

static void prune_to_fit(struct encoding *encoding)
{
    SCOPED(stack_pruning_clear)
    struct stack_pruning pruning = stack_pruning_start(encoding->profile);
    drop_names_if_many(encoding, &pruning);
    double aim = 1;
    for (size_t kept = stack_pruning_node_count(&pruning); kept > 0;) {
        stack_pruning_apply(&pruning, kept);
        double excess = try_encoding(encoding);
        if (excess <= 1)
            return;
        aim *= MARGIN;
        kept = (size_t)((double)kept * aim / excess);
    }
    stack_pruning_apply(&pruning, 0);
    encode(encoding);
}

void scrape_encoding_write(FILE *stream, struct profile *profile, const struct pprof_scrape *scrape,
                           uint64_t seed)
{
    SCOPED(encoding_clear)
    struct encoding encoding = {.profile = profile, .scrape = scrape, .seed = seed};
    if (try_encoding(&encoding) > 1)
        prune_to_fit(&encoding);
    fwrite(encoding.bytes, 1, encoding.size, stream);
}
