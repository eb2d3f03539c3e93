/* Decodes a pprof file's samples: their values, the labels that we know, and their locations. */
#pragma once

#include "profile/formats/pprof_tables.h"

/* The labels from which a blame is made. */
struct pprof_lock_labels {
    string_id lock;
    uint32_t held_by,
        holder; /* the number of a holder's sample: that it waits for, or that it is */
};

struct pprof_sample {
    struct labels labels;
    struct pprof_lock_labels locking;
    size_t value_count;
    int64_t value, count; /* from the decoder's two columns */
    bool has_weight;      /* in a label, as it is no whole number */
    double weight;
    size_t first, depth; /* its stack, among the decoder's `locations` */
};

/* A cache entry: a sample's encoded labels, and their decoded form. Most samples of a thread have
 * the same labels (`make bench ONLY=day`). */
struct pprof_cached_labels {
    struct span bytes;
    struct labels labels;
    struct pprof_lock_labels locking;
};

/* The caller sets the first three fields, and may empty `locations` between samples. */
struct pprof_decoder {
    struct pprof_tables *tables;
    size_t weight_column, count_column;
    uint32_t *locations;                   /* array of the profile's ids */
    struct pprof_label_string *words;      /* by position among the file's strings */
    struct pprof_cached_labels known[256]; /* by a hash of the bytes */
};

/* `sample` is zeroed, but for the labels that it has by default, which are the same in every call.
 */
bool pprof_decode_sample(struct pprof_decoder *decoder, struct span message,
                         struct pprof_sample *sample, struct error *error);

void pprof_decoder_clear(struct pprof_decoder *decoder);
