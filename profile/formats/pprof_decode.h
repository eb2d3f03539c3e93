/* Splits a pprof file into its tables. The number of entries is limited, since two bytes of a
 * crafted file can make us allocate a whole entry. */
#pragma once

#include "base/error.h"
#include "profile/formats/wire.h"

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

/* `file` is zeroed, and is to be cleared even after a failure. */
bool pprof_file_split(struct pprof_file *file, const char *bytes, size_t size, struct error *error);
void pprof_file_clear(struct pprof_file *file);

/* Counts one more entry against the bound. */
bool pprof_file_admit_entry(struct pprof_file *file, struct error *error);

static inline bool pprof_fail_tables(struct error *error)
{
    return error_set(error, "it is damaged: its tables cannot be decoded");
}
