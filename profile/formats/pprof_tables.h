/* A pprof file's strings, mappings, functions and locations, checked and added to a profile. */
#pragma once

#include "profile/formats/pprof_decode.h"
#include "profile/profile.h"

struct pprof_id {
    uint64_t id;       /* the file's */
    uint32_t position; /* in the file's table at first, and then in the profile's */
    string_id note;    /* what one of our comments adds */
};

struct pprof_tables {
    const Pprof__Profile *file;
    struct profile *profile;
    bool is_ours;
    string_id command;
    string_id *strings;                                /* array, by position in the file */
    struct pprof_id *mappings, *functions, *locations; /* arrays, by id */
};

/* `file` and `profile` are set, and the rest is zero. */
bool pprof_tables_load(struct pprof_tables *tables, struct error *error);
void pprof_tables_clear(struct pprof_tables *tables);

/* These turn the file's numbers into the profile's, and fail on one that leads nowhere. */
bool pprof_tables_string(const struct pprof_tables *tables, uint64_t position, string_id *string,
                         struct error *error);
bool pprof_tables_location(const struct pprof_tables *tables, uint64_t id, uint32_t *location,
                           struct error *error);
