/* Which files were at some addresses while a thread was still.
 *
 * Where libraries take turns at one address, a check before or after a sample says nothing of the
 * moment itself. But no library is unloaded while a thread that is in it stands still. */
#pragma once

#include "target/live/remote.h"

/* What tells a mapped file from any other: its first bytes, which hold its build id. Without one,
 * the start of its code counts too. */
struct fingerprint {
    uint64_t header_address, code_address; /* 0 if there is none, or it is not needed */
    uint64_t header_hash, code_hash;
};

enum { CODE_PROOF_MOST = 16 };

struct code_proof {
    size_t count;
    struct fingerprint prints[CODE_PROOF_MOST];
};

/* 0 if it cannot be read. */
uint64_t code_proof_hash(struct remote remote, uint64_t address);

/* Reads the hashes at the addresses in `plan`. Safe in a signal handler. */
struct code_proof code_proof_take(struct code_proof plan, struct remote remote);

/* `proof` may be NULL. */
bool code_proof_shows(const struct code_proof *proof, struct fingerprint print);
