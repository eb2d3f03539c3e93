/* What the weights of another tool's profile measure, where they are not samples at a known rate.
 * The two words are those of a pprof sample type. A zeroed unit is that of plain counts. */
#pragma once

#include <stdbool.h>

enum unit_kind { UNIT_NONE, UNIT_NANOSECONDS, UNIT_BYTES, UNIT_COUNT, UNIT_OTHER };

enum { UNIT_WORD_SIZE = 128 };

/* The words are safe to show. */
struct unit {
    enum unit_kind kind;
    char quantity[UNIT_WORD_SIZE]; /* such as "delay", "inuse_space" or "cycles" */
    char name[UNIT_WORD_SIZE];     /* such as "nanoseconds", "bytes" or "count" */
};

/* Any time becomes nanoseconds and any size bytes. `scale`, which may be NULL, gets the factor. */
struct unit unit_create(const char *quantity, const char *name, double *scale);

struct unit unit_of_cpu_time(void);

/* Whether it is threads' time, as the weights of a profile with a period are. */
bool unit_is_thread_time(const struct unit *unit);

bool unit_equals(const struct unit *left, const struct unit *right);

/* What follows a bare number: "samples", "bytes", "contentions". Borrowed from the unit. */
const char *unit_noun(const struct unit *unit);

struct unit_text {
    char text[2 * UNIT_WORD_SIZE + 48];
};

/* "59 ms", "1.5 MiB" or "12 contentions". */
struct unit_text unit_show(const struct unit *unit, double amount);

/* "59 ms of delay", "1.5 MiB of inuse_space" or "12 contentions". */
struct unit_text unit_show_fully(const struct unit *unit, double amount);

/* "nanoseconds of delay" or "contentions". */
struct unit_text unit_describe(const struct unit *unit);
