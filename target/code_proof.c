#include "target/code_proof.h"

#include <string.h>

#include "base/id_index.h"
#include "target/live/mapped_file.h"

uint64_t code_proof_hash(struct remote remote, uint64_t address)
{
    char bytes[FILE_HEADER_SIZE];
    return address && remote_read_all(remote, address, bytes, sizeof bytes)
               ? hash_bytes(bytes, sizeof bytes)
               : 0;
}

struct code_proof code_proof_take(struct code_proof plan, struct remote remote)
{
    for (struct fingerprint *print = plan.prints; print < plan.prints + plan.count; print++) {
        print->header_hash = code_proof_hash(remote, print->header_address);
        print->code_hash = code_proof_hash(remote, print->code_address);
    }
    return plan;
}

bool code_proof_shows(const struct code_proof *proof, struct fingerprint print)
{
    for (size_t i = 0; proof && print.header_hash && i < proof->count; i++)
        if (memcmp(&proof->prints[i], &print, sizeof print) == 0)
            return true;
    return false;
}
