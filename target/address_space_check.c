/* Checks, far more cheaply than by reading the maps, that a walk's code is still in place. */
#include <sys/param.h>

#include "base/array.h"
#include "target/address_space.h"
#include "target/address_space_state.h"
#include "target/loaded_image.h"

#define RETRY_INTERVAL (10 * SECOND)

bool region_facts_finished_loading(const struct region_facts *facts, struct remote remote)
{
    return facts->seems_overwritten &&
           loaded_image_is_relocated(remote, facts->print.header_address);
}

bool region_facts_still_match(const struct region_facts *facts, struct remote remote)
{
    const struct fingerprint *print = &facts->print;
    uint64_t failures = blockage_failures();
    return facts->kind == CODE_JIT ||
           (code_proof_hash(remote, print->header_address) == print->header_hash &&
            code_proof_hash(remote, print->code_address) == print->code_hash) ||
           failures != blockage_failures();
}

/* A read also fails when no proxy can be made, and no recovery follows that. */
bool address_space_is_worth_retrying(const struct address_space *space)
{
    return space->is_provisional && (space->recoveries != blockage_recoveries() ||
                                     clock_now() - space->retried_at > RETRY_INTERVAL);
}

void address_space_doubt(struct address_space *space, struct region_facts *facts)
{
    int64_t now = clock_now();
    if (!is_lately(space->reused_at))
        space->reuse_began_at = now;
    space->reused_at = now;
    facts->doubted_until =
        now + (now - space->reuse_began_at > RELOAD_TIME ? REUSE_TIME : 2 * RELOAD_TIME);
}

/* It may be back by the time that the maps are read. */
static void note_absent(struct address_space *space, struct region_facts *facts)
{
    if (facts->kind == CODE_LIBRARY)
        address_space_doubt(space, facts);
}

static bool confirm_all(struct address_space *space, struct region_facts **batch, size_t count,
                        struct remote remote, int64_t round)
{
    char headers[REMOTE_MOST_PIECES][FILE_HEADER_SIZE];
    struct remote_piece pieces[REMOTE_MOST_PIECES] = {0};
    for (size_t i = 0; i < count; i++)
        pieces[i] = (struct remote_piece){
            batch[i]->print.header_address,
            {batch[i]->device, module_path(space->regions[batch[i] - space->facts].module)}};
    uint64_t failures = blockage_failures();
    size_t got = remote_read_pieces(remote, pieces, count, headers, FILE_HEADER_SIZE);
    bool all_hold = got == count || failures != blockage_failures(); /* blocked is not changed */
    if (!all_hold)
        note_absent(space, batch[got]);
    for (size_t i = 0; all_hold && i < MIN(got, count); i++) {
        all_hold = hash_bytes(headers[i], FILE_HEADER_SIZE) == batch[i]->print.header_hash &&
                   (!batch[i]->print.code_address || region_facts_still_match(batch[i], remote));
        if (!all_hold)
            note_absent(space, batch[i]);
        all_hold = all_hold && !region_facts_finished_loading(batch[i], remote);
    }
    for (size_t i = 0; !all_hold && i < count; i++)
        batch[i]->confirmed_round = round - 1;
    return all_hold;
}

bool address_space_confirms(struct address_space *space, pid_t tid, const struct walk *walk,
                            int64_t round)
{
    if (address_space_is_worth_retrying(space))
        return false;
    for (size_t frame = 0; frame < walk->depth;) {
        struct region_facts *batch[REMOTE_MOST_PIECES];
        size_t count = 0;
        for (; frame < walk->depth && count < REMOTE_MOST_PIECES; frame++) {
            struct region_facts *facts = &space->facts[walk->frames[frame].region];
            if (!facts->print.header_address || facts->kind == CODE_JIT ||
                facts->confirmed_round == round || region_facts_need_proof(facts))
                continue;
            /* A header that could not be read was most likely being unmapped. */
            if (!facts->print.header_hash && !facts->is_provisional &&
                !region_facts_still_match(facts, address_space_remote(space, tid)))
                return false;
            facts->confirmed_round = round; /* taken back if the batch fails */
            if (facts->print.header_hash)
                batch[count++] = facts;
        }
        if (count && !confirm_all(space, batch, count, address_space_remote(space, tid), round))
            return false;
        for (size_t i = 0; i < count; i++) {
            size_t next = space->last_confirmed_count++ % REMOTE_MOST_PIECES;
            space->last_confirmed[next] = (uint32_t)(batch[i] - space->facts);
        }
    }
    return true;
}

void address_space_confirm_ahead(struct address_space *space, pid_t tid, int64_t round)
{
    struct region_facts *batch[REMOTE_MOST_PIECES];
    size_t count = 0;
    for (size_t i = 0; i < MIN(space->last_confirmed_count, (size_t)REMOTE_MOST_PIECES); i++) {
        struct region_facts *facts = &space->facts[space->last_confirmed[i]];
        if (facts->confirmed_round != round) {
            facts->confirmed_round = round;
            batch[count++] = facts;
        }
    }
    if (count)
        confirm_all(space, batch, count, address_space_remote(space, tid), round);
}

struct code_proof address_space_plan_proof(const struct address_space *space)
{
    struct code_proof plan = {0};
    if (is_lately(space->reused_at))
        array_each(facts, space->facts)
            if (plan.count < CODE_PROOF_MOST && region_facts_need_proof(facts))
                plan.prints[plan.count++] = facts->print;
    return plan;
}

bool address_space_is_proven(const struct address_space *space, const struct walk *walk,
                             const struct code_proof *proof)
{
    for (size_t i = 0, depth = is_lately(space->reused_at) ? walk->depth : 0; i < depth; i++) {
        const struct region_facts *facts = &space->facts[walk->frames[i].region];
        if (region_facts_need_proof(facts) && !code_proof_shows(proof, facts->print))
            return false;
    }
    return true;
}
