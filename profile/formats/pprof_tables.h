/* A pprof file's strings, mappings, functions and locations, checked and added to a profile. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "profile/formats/wire.h"
#include "profile/profile.h"

/* The fields that we read, as pprof.proto numbers them. */
enum {
    FILE_TYPE = 1,
    FILE_SAMPLE,
    FILE_MAPPING,
    FILE_LOCATION,
    FILE_FUNCTION,
    FILE_STRING,
    FILE_TIME = 9,
    FILE_DURATION,
    FILE_PERIOD_TYPE,
    FILE_PERIOD,
    FILE_COMMENT,
    FILE_DEFAULT_TYPE,
    FILE_FIELDS
};
enum { TYPE_NAME = 1, TYPE_UNIT, TYPE_FIELDS };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER, LABEL_FIELDS };
enum { ENTRY_ID = 1 }; /* of a mapping, a location or a function */
enum {
    MAPPING_START = 2,
    MAPPING_LIMIT,
    MAPPING_OFFSET,
    MAPPING_PATH,
    MAPPING_BUILD_ID,
    MAPPING_FIELDS
};
enum { LOCATION_MAPPING = 2, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER, LINE_FIELDS };
enum {
    FUNCTION_NAME = 2,
    FUNCTION_SYSTEM_NAME,
    FUNCTION_FILE,
    FUNCTION_START_LINE,
    FUNCTION_FIELDS
};

/* It borrows the file's bytes. */
struct pprof_file {
    uint64_t numbers[FILE_FIELDS];     /* the fields that are one number */
    struct span *entries[FILE_FIELDS]; /* arrays: the other fields, but for samples */
    struct span samples;               /* the fields from the first sample to the last */
    size_t entry_count;
};

struct pprof_id {
    uint64_t id;       /* the file's */
    uint32_t position; /* in the file's table at first, and then in the profile's */
    string_id note;    /* what one of our comments adds */
};

struct pprof_tables {
    struct pprof_file file;
    struct profile *profile;
    bool is_ours, has_queued, lacks_queued, lacks_states, lacks_stacks;
    char *resources, *timeline; /* the texts of those notes; NULL or empty if there are none */
    string_id command;
    string_id *strings; /* by position in the file; 0 until it is needed */
    struct pprof_id *mappings, *functions, *locations; /* arrays, by id */
    struct profile_line *lines;                        /* array: those of the location being read */
};

/* `profile` is set, and the rest is zero. The bytes are borrowed. */
bool pprof_tables_load(struct pprof_tables *tables, const char *bytes, size_t size,
                       struct error *error);
void pprof_tables_clear(struct pprof_tables *tables);

/* These turn the file's numbers into the profile's, and fail on one that leads nowhere. */
bool pprof_tables_string(struct pprof_tables *tables, uint64_t position, string_id *string,
                         struct error *error);
bool pprof_tables_search(struct pprof_id *ids, const char *what, uint64_t id, uint32_t *position,
                         struct error *error);

/* The same, and quick where ids count up from 1, as they nearly always do. */
static inline bool pprof_tables_resolve(struct pprof_id *ids, const char *what, uint64_t id,
                                        uint32_t *position, struct error *error)
{
    if (id - 1 >= arrlenu(ids) || ids[id - 1].id != id)
        return pprof_tables_search(ids, what, id, position, error);
    *position = ids[id - 1].position;
    return true;
}

/* A string as it is in the file, for one that the profile need not keep. */
bool pprof_tables_text(const struct pprof_tables *tables, uint64_t position, struct span *text,
                       struct error *error);

static inline bool pprof_fail_tables(struct error *error)
{
    return error_set(error, "it is damaged: its tables cannot be decoded");
}
