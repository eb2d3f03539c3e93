/* Holds a dump of a suspect against all that has been reported, and finds what is new in it. */
#pragma once

#include "daemon/incidents/dump_trigger.h"
#include "profile/dump.h"
#include "store/entry.h"

struct inquiry {
    const struct suspect *suspects; /* array: an incident may span several */
    const struct suspect *suspect;
    int64_t now, stall;
};

/* At most one incident, the gravest: the others get dumps of their own. */
struct judgement {
    struct conclusions conclusions;
    const char *summary; /* the dump's; NULL if nothing is new */
    enum entry_kind kind;
};

/* A stall is also noted in the dump. */
struct judgement judgement_make(const struct inquiry *inquiry, struct dump *dump);
void judgement_clear(struct judgement *judgement);
