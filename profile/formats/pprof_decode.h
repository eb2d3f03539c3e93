/* Decodes pprof's messages within a bound on memory. Two bytes of a file can stand for a hundred
 * once decoded, so the tables have a budget and the samples are decoded one at a time. */
#pragma once

#include "base/error.h"
#include "profile/formats/pprof.pb-c.h"

/* Everything but the samples. Free it with pprof_free_tables(). */
Pprof__Profile *pprof_decode_tables(const char *bytes, size_t size, struct error *error);

/* For SCOPED(). */
void pprof_free_tables(Pprof__Profile **tables);

typedef bool pprof_sample_receiver(void *context, const Pprof__Sample *sample, struct error *error);

/* Stops at the first failure, its own or the receiver's. */
bool pprof_decode_samples(const char *bytes, size_t size, pprof_sample_receiver *receive,
                          void *context, struct error *error);
