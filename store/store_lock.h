/* Takes a directory for a writer: makes it or vets it, locks it, and settles who may read it. */
#pragma once

#include "store/writer.h"

/* Files are written under these names at the top of the store, and then moved to their places. */
#define CLAIM_DRAFT ".stacktap-draft"
#define CLAIM_SECOND_DRAFT ".stacktap-draft-2"

struct claim {
    int store, lock; /* descriptors */
    bool is_shared;
    gid_t group;
};

/* Changes nothing in a directory that it refuses. Release the claim even if this fails. */
bool claim_take(struct claim *claim, const char *directory, const struct writer_options *options,
                struct error *error);
void claim_release(struct claim *claim);

/* False once somebody has deleted the lock, perhaps with the whole store. */
bool claim_holds(const struct claim *claim);

/* Opens a folder to put files in, making it if need be. Gives -1, with errno, if that fails. */
int claim_folder(const struct claim *claim, int parent, const char *name);

/* Writes and syncs a draft. Gives false, with errno, if that fails. */
bool claim_draft(const struct claim *claim, const char *name, const void *bytes, size_t size);

/* For after any failure. */
void claim_discard_drafts(const struct claim *claim);
