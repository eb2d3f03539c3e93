#include "profile/wait_times.h"

#include "base/array.h"

/* A smaller share would be printed as 0%. */
#define NEGLIGIBLE_SHARE 0.005

struct wait_times wait_times_of(const struct profile *profile)
{
    struct wait_times times = {0};
    array_each(sample, profile->samples)
        times.weights[sample->labels.wait] += sample->weight;
    return times;
}

char *wait_times_text(struct wait_times times, size_t limit)
{
    double *weights = times.weights, total = 0;
    weights[WAIT_NONE] = 0;
    for (size_t kind = 0; kind < WAIT_KIND_COUNT; kind++)
        total += weights[kind];

    char *text = memory_copy_text("");
    double rest = total;
    for (size_t listed = 0; listed <= limit && rest > total * NEGLIGIBLE_SHARE; listed++) {
        enum wait_kind largest = WAIT_NONE;
        for (enum wait_kind kind = WAIT_NONE; kind < WAIT_KIND_COUNT; kind++)
            if (weights[kind] > weights[largest])
                largest = kind;
        bool is_named = listed < limit && weights[largest] > total * NEGLIGIBLE_SHARE;
        double weight = is_named ? weights[largest] : rest;
        memory_append(&text, "%s%s %.0f%%", listed ? ", " : "",
                      is_named ? wait_kind_name(largest) : "other", 100 * weight / total);
        rest -= weight;
        weights[largest] = 0;
    }
    return text;
}
