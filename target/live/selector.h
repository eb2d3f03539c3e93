/* A rule that says which processes are meant, now and later. */
#pragma once

#include "base/error.h"
#include "target/live/listeners.h"

/* Where several take a process, it counts for the first of these. */
enum selector_kind {
    SELECT_NOTHING,
    SELECT_NAME,
    SELECT_PORT,
    SELECT_CONTAINER,
    SELECT_UNIT,
    SELECT_CGROUP,
    SELECT_SYSTEM,
};

struct selector {
    enum selector_kind kind;
    char *text;          /* what is compared: a name, a number, an id, a glob or a path */
    char *controllers;   /* of a cgroup; see cgroup_names_are_within() */
    char *own_container; /* for a unit */
    struct listeners listeners;
};

/* `text` is as the user typed it, and NULL for the whole system. Fails if it can match nothing. */
bool selector_parse(struct selector *selector, enum selector_kind kind, const char *text,
                    struct error *error);

struct selector selector_copy(const struct selector *selector);
void selector_clear(struct selector *selector);
void selectors_free(struct selector **selectors);

/* Whether it may take programs of many names, most of which are idle. */
static inline bool selector_is_wide(const struct selector *selector)
{
    return selector->kind > SELECT_NAME;
}

/* Whether a process's children start out as matches too. */
static inline bool selector_is_inherited(const struct selector *selector)
{
    return selector->kind > SELECT_PORT;
}

bool selectors_have_system(const struct selector *selectors);

/* The caller frees these two. */

/* For a store and for files: "system", "nginx.service", "container-0123456789ab", "port-80". */
char *selector_name(const struct selector *selector);

/* For people: "the whole machine", "unit nginx.service", "port 80". */
char *selector_describe(const struct selector *selector);

/* A process that is being compared with selectors. Start with `cgroups` unset. */
struct candidate {
    pid_t pid;
    bool is_young; /* it started within the last few scans */
    char *cgroups; /* read when first needed */
};

void candidate_clear(struct candidate *candidate);

/* Kernel threads and zombies are the caller's to leave out. */
bool selector_matches(struct selector *selector, struct candidate *candidate);

/* Fails if `pids`, an array of what it matched, is of more than one container. */
bool selector_check_unique(const struct selector *selector, const pid_t *pids, struct error *error);

/* For one that matched nothing: always fails, saying why. */
bool selector_explain_absence(const struct selector *selector, struct error *error);
