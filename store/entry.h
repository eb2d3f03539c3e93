/* The files of a daemon's directory, and what their paths say. The layout is:
 *
 *     TARGET/2026-03-01/031210.000Z-span10000-cpu20105-wait979895-queued310.pb.gz
 *     TARGET/2026-03-01/031214.250Z-deadlock.txt, and .json beside it
 *     TARGET/2026-03-01/031302.001Z-restart, which is empty
 *
 * A path holds all that a timeline needs, so there is no index that could disagree with the files.
 * Paths keep whole milliseconds; the fields here are nanoseconds. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

enum entry_kind {
    ENTRY_WINDOW,
    ENTRY_DEADLOCK,
    ENTRY_ABANDONED,
    ENTRY_STALL,
    ENTRY_RESTART,
    ENTRY_KIND_COUNT
};

static inline bool entry_kind_is_incident(enum entry_kind kind)
{
    return kind != ENTRY_WINDOW && kind != ENTRY_RESTART;
}

struct store_entry {
    const char *target; /* raw bytes, borrowed; a path has them percent-encoded */
    enum entry_kind kind;
    int64_t time; /* since 1970: a window's start, or when anything else happened */
    bool is_json; /* of an incident's two files */

    /* Of a window: its length, and its threads' time running, blocked and queued. */
    int64_t span, cpu, wait, queued;
    bool has_queued; /* false in format 1, where `cpu` includes that time */
};

/* The word in paths and JSON, such as "deadlock". */
const char *entry_kind_name(enum entry_kind kind);

/* By time, target and kind, with an incident's text before its JSON. For qsort(). */
int entry_compare(const void *left_entry, const void *right_entry);

/* Relative to the store. The caller frees it. */
char *entry_path(const struct store_entry *entry);

struct entry_name {
    char text[NAME_MAX + 1];
};

/* The three parts of that path. A target's name that would not fit is cut and given a checksum;
 * listings show it so, and both forms lead to the same folder. */
struct entry_name entry_target_folder(const char *target);
struct entry_name entry_day_folder(int64_t time);
struct entry_name entry_file(const struct store_entry *entry);

/* The inverses of those three. They accept only names that we would write. `day` is the time of the
 * day's midnight. entry_parse_file() fills every field but the target. */
bool entry_parse_target_folder(const char *name, struct entry_name *target);
bool entry_parse_day_folder(const char *name, int64_t *day);
bool entry_parse_file(const char *name, int64_t day, struct store_entry *entry);
