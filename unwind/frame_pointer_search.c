#include "unwind/frame_pointer_search.h"

enum {
    SCAN_LIMIT = 8 << 20,   /* bytes */
    CANDIDATE_LIMIT = 1024, /* code addresses examined */
    TRIAL_LIMIT = 32,       /* walks tried */
};

struct scan {
    const struct walker *stuck;
    struct code_facts *facts;
    struct code_place place; /* of the frame that needs fp */
    uint64_t fp, last_fp;    /* the candidates that are left */
    unsigned candidates, trials;
    uint64_t missing_address; /* the first that might have mattered, or 0 */
    bool met_unknown_code;
};

static struct code_place place_of_frame(const struct walker *walker, size_t index)
{
    const struct walk_frame *frame = &walker->frames[index];
    const struct code_region *region = &walker->code.regions[frame->region];
    return (struct code_place){region->module, address_in_file(frame->address, region->bias)};
}

static void note_missing(struct scan *scan, uint64_t address)
{
    if (!scan->missing_address)
        scan->missing_address = address;
}

/* A frame pointer points at the caller's, with the return address above. gcc's realigned frames
 * keep a copy of the return address there too. */
static enum call_link link_of_candidate(struct scan *scan, uint64_t fp)
{
    uint64_t word;
    if (!snapshot_read(scan->stuck->snapshot, fp + WORD_SIZE, &word, sizeof word)) {
        note_missing(scan, fp + WORD_SIZE);
        scan->last_fp = 0;
        return LINK_IMPOSSIBLE;
    }
    const struct code_region *region = code_map_find(scan->stuck->code, word - 1);
    scan->met_unknown_code = !region;
    if (!region)
        return LINK_IMPOSSIBLE;
    scan->candidates++;
    struct code_place caller = {region->module, address_in_file(word - 1, region->bias)};
    return code_facts_link(scan->facts, caller, scan->place);
}

/* Whether the frames that a trial added are joined by calls, and end at the root. */
static bool survives(struct scan *scan, const struct walker *trial, enum walk_end end)
{
    if (end != WALK_ROOT && end != WALK_UNREADABLE)
        return false;
    bool crossed_signal = false;
    for (size_t i = scan->stuck->depth; i < trial->depth; i++) {
        struct code_place callee = place_of_frame(trial, i - 1);
        if (unwind_rule_is_signal_frame(
                trial->rules.find(trial->rules.context, callee.module, callee.address)))
            crossed_signal = true;
        else if (code_facts_link(scan->facts, place_of_frame(trial, i), callee) == LINK_IMPOSSIBLE)
            return false;
    }
    /* A stale frame pointer can lead anywhere: ask only for what may be stack. */
    if (end == WALK_UNREADABLE &&
        (crossed_signal || trial->missing_address - scan->fp < SCAN_LIMIT))
        note_missing(scan, trial->missing_address);
    return end == WALK_ROOT;
}

struct survivor {
    uint64_t fp;
    struct walker walker; /* its frames last until the next trial */
};

static bool next_survivor(struct scan *scan, struct survivor *survivor)
{
    for (; scan->fp <= scan->last_fp; scan->fp += WORD_SIZE) {
        if (scan->candidates == CANDIDATE_LIMIT || scan->trials == TRIAL_LIMIT)
            return false;
        if (link_of_candidate(scan, scan->fp) == LINK_IMPOSSIBLE)
            continue;
        scan->trials++;
        *survivor = (struct survivor){scan->fp, *scan->stuck};
        enum walk_end end = walker_resume(&survivor->walker, REGISTER_FP, scan->fp);
        if (survives(scan, &survivor->walker, end)) {
            scan->fp += WORD_SIZE;
            return true;
        }
    }
    return false;
}

/* The code fixes the frame's size, so the caller is no guess, however the walk then ends. */
static bool find_in_fixed_frame(struct scan *scan, uint64_t *fp)
{
    *fp = scan->fp;
    return link_of_candidate(scan, *fp) != LINK_IMPOSSIBLE;
}

/* Whether the trial's first caller calls this very function, and nothing further up does. */
static bool is_only_direct_caller(struct scan *scan, const struct walker *trial)
{
    for (size_t i = scan->stuck->depth; i < trial->depth; i++) {
        struct code_place place = place_of_frame(trial, i);
        bool calls_it = code_facts_link(scan->facts, place, scan->place) == LINK_DIRECT;
        if (calls_it != (i == scan->stuck->depth) ||
            code_facts_same_function(scan->facts, scan->place, place))
            return false;
    }
    return true;
}

/* The lowest survivor is true, or is stale and joins the true chain further up. */
static bool find_in_varying_frame(struct scan *scan, bool bounded, uint64_t *fp)
{
    struct survivor survivor;
    if (!next_survivor(scan, &survivor))
        return false;
    *fp = survivor.fp;
    bool found = is_only_direct_caller(scan, &survivor.walker) ||
                 (bounded && !next_survivor(scan, &survivor) && scan->fp > scan->last_fp);
    scan->missing_address = 0; /* the copy reaches the root, so more would not help */
    return found;
}

static bool find_frame_pointer(struct scan *scan, uint64_t *fp)
{
    struct frame_size size;
    if (!code_facts_frame_size(scan->facts, scan->place, &size))
        return false;
    uint64_t sp = scan->stuck->registers.values[REGISTER_SP];
    bool bounded = size.most - size.least < SCAN_LIMIT && size.most != FRAME_SIZE_UNBOUNDED;
    scan->fp = sp + size.least;
    scan->last_fp = bounded ? sp + size.most : scan->fp + SCAN_LIMIT;
    if (size.least == size.most)
        return find_in_fixed_frame(scan, fp);
    bool found = find_in_varying_frame(scan, bounded, fp);
    scan->met_unknown_code = false; /* most words of a frame are no code */
    return found;
}

enum walk_end recovery_resume(struct walker *walker, struct code_facts *facts)
{
    if (walker->depth == 0 || registers_has(&walker->registers, REGISTER_FP))
        return WALK_UNKNOWN_REGISTER;
    struct scan scan = {walker, facts, .place = place_of_frame(walker, walker->depth - 1)};
    uint64_t fp;
    if (find_frame_pointer(&scan, &fp))
        return walker_resume(walker, REGISTER_FP, fp);
    walker->missing_address = scan.missing_address;
    walker->met_unknown_code = scan.met_unknown_code;
    return scan.missing_address ? WALK_UNREADABLE : WALK_UNKNOWN_REGISTER;
}
