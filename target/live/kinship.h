/* What a process has inherited from the one that started it. Once that has exited, the kernel keeps
 * no record of it, and these are all the evidence that is left. */
#pragma once

#include "target/live/proc.h"

enum { KINSHIP_REFERENCES = 4 };

struct kinship {
    pid_t pid, group, session;
    uint64_t image;   /* its `stack_start`, which fork() keeps and execve() draws anew; or 0 */
    uint32_t streams; /* a bit for each standard stream of a reference that is one of its own too */
};

/* Leaves `streams` empty. */
struct kinship kinship_of(pid_t pid, const struct proc_stat *stat);

/* `references` are processes, or 0. A stream is shared only if it comes from the same open(). */
uint32_t kinship_read_streams(pid_t pid, const pid_t references[static KINSHIP_REFERENCES]);

/* The same for any of its descriptors. All bits are set if that cannot be told. */
uint32_t kinship_read_held_streams(pid_t pid, const pid_t references[static KINSHIP_REFERENCES]);

/* Whether it has one of the reference at this position. */
bool kinship_shares_stream(const struct kinship *process, size_t reference);

/* Adds to `ties` the group, the session and the image, as far as both have the same. */
void kinship_add_ties(struct kinship *ties, const struct kinship *process,
                      const struct kinship *other);

/* Whether `other` could have handed down those three ties too. */
bool kinship_explains(const struct kinship *other, const struct kinship *ties);

/* Whether both work in one folder, other than the root. That is too weak to count as a tie. */
bool kinship_shares_folder(pid_t one, pid_t other);
