/* Where threads are, in a few words: `in post_entry (ledger.c:88)`. Callers follow, each after a
 * `<`, where they say more. The caller frees each text, which is "" if no frame has a name. */
#pragma once

#include "report/dump/places.h"

/* Adds `lead` and then `post_entry (ledger.c:88)` to `*text`, which may be NULL. */
void location_text_append(char **text, const char *lead, const struct dump_frame *frame);

char *location_text_of_group(const struct places *places, thread_list group);

/* An array with a text for each of `threads`, whose stacks differ. Where two are at one line, each
 * names the caller at which it parts from the other. */
char **location_text_apart(thread_list threads);
