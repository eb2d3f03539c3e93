/* Running totals of what has been added to a store. They never fall, whatever retention deletes,
 * and an update lists only recent files. It opens no window. */
#pragma once

#include <stdio.h>

#include "store/listing.h"

/* All in milliseconds, apart from the counts. */
struct target_tally {
    int64_t recorded, running, queued, waiting;
    int64_t counts[ENTRY_KIND_COUNT];
    /* Since 1970: when the last of each kind ended, even before the tally began; or 0. */
    int64_t latest[ENTRY_KIND_COUNT];
    int64_t lacks_queued; /* 1 if that window did not tell queued time from running */
    int64_t latest_span;  /* of that window */
};

/* Start with only `since` set. */
struct tally {
    int64_t since; /* what ends after this is counted, unless it is among `seen` */
    bool has_listed_all;
    struct interner seen;         /* paths */
    struct interner names;        /* cleaned; targets whose names then agree are one */
    struct target_tally *targets; /* array, by the name's id */
};

/* Adds the new entries, and forgets the targets that have left the store. */
bool tally_update(struct tally *tally, const char *directory, int64_t now, struct error *error);

/* As text, to hand it from one process to another. tally_parse() reads only that text. */
void tally_write(const struct tally *tally, FILE *stream);
void tally_parse(struct tally *tally, const char *text);

void tally_clear(struct tally *tally);
