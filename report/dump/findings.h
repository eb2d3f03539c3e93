/* What the reports make of a dump beyond its verdict: which causes are trouble, and where threads
 * pile up with no known cause. */
#pragma once

#include "report/dump/goroutine_places.h"
#include "report/dump/places.h"

/* Fewer threads at one place may be chance. */
enum { FINDINGS_CROWD = 3 };

struct findings {
    const struct dump *dump;
    struct places places;
    bool *is_trouble;     /* array, beside the dump's causes; the others are ordinary chains */
    thread_list *pile_up; /* array: the targets' held-up threads by place, if some are a crowd */
    struct goroutine_place *goroutines; /* array */
};

struct findings findings_make(const struct dump *dump);
void findings_clear(struct findings *findings);

bool findings_has_trouble(const struct findings *findings);

/* Whether the thread is part of a cause that is trouble, or waits behind one. */
bool findings_is_in_trouble(const struct findings *findings, const struct dump_thread *thread);

/* Whether a target's thread is part of the pile-up. */
bool findings_is_piled_up(const struct findings *findings, const struct dump_thread *thread);

/* As when a JVM's launcher waits for main() to return, which says nothing. */
bool findings_holds_only_idle_runtime(const struct dump *dump, const struct dump_cause *cause);
