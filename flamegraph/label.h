/* Function names, made short enough for a frame. The function's own name is the last to go. */
#pragma once

/* A clean name without what seldom tells functions apart: template arguments, parameters, traits,
 * hashes, directories and suffixes such as "_[k]". Never empty if `name` isn't. The caller frees
 * it. */
char *label_shorten(const char *name);

/* The rest of a label after as few leading qualifiers as leave at most `room` columns. If even
 * the function's own name is longer, that is what remains. */
const char *label_drop_qualifiers(const char *label, int room);
