#include "unwind/frame_pointer_search.h"

#include <sys/param.h>

enum {
    SCAN_LIMIT = 8 << 20,   /* bytes */
    CANDIDATE_LIMIT = 1024, /* code addresses examined */
    TRIAL_LIMIT = 32,       /* walks tried */
};

struct scan {
    const struct walker *walker; /* where it ended */
    struct code_cache *cache;
    struct code_place place; /* of the frame that needs fp */
    uint64_t fp, last_fp;    /* the candidates that are left */
    unsigned candidates, trials;
    uint64_t missing_address; /* the first that was needed and not copied, or 0 */
    bool met_unknown_code;
};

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
    if (!snapshot_read(scan->walker->snapshot, fp + WORD_SIZE, &word, sizeof word)) {
        note_missing(scan, fp + WORD_SIZE);
        scan->last_fp = 0;
        return LINK_IMPOSSIBLE;
    }
    word = plain_code_address(word);
    const struct code_region *region = code_map_find(scan->walker->code, word - 1);
    scan->met_unknown_code = !region;
    if (!region)
        return LINK_IMPOSSIBLE;
    scan->candidates++;
    return code_cache_link(scan->cache, code_region_place(region, word - 1), scan->place);
}

/* Whether the frames that a trial added are joined by calls, and end at the root. */
static bool trial_is_valid(struct scan *scan, const struct walker *trial, enum walk_end end)
{
    if (end != WALK_ROOT && end != WALK_UNREADABLE)
        return false;
    bool crossed_signal = false;
    if (!walker_frames_are_linked(trial, scan->walker->depth, &crossed_signal))
        return false;
    /* A stale frame pointer can lead anywhere: ask only for what may be stack. */
    if (end == WALK_UNREADABLE &&
        (crossed_signal || trial->missing_address - scan->fp < SCAN_LIMIT))
        note_missing(scan, trial->missing_address);
    return end == WALK_ROOT;
}

/* A candidate from which the walk reaches the root. */
struct match {
    uint64_t fp;
    struct walker walker; /* its frames last until the next trial */
};

static bool next_match(struct scan *scan, struct match *match)
{
    for (; scan->fp <= scan->last_fp; scan->fp += WORD_SIZE) {
        if (scan->candidates == CANDIDATE_LIMIT || scan->trials == TRIAL_LIMIT)
            return false;
        if (link_of_candidate(scan, scan->fp) == LINK_IMPOSSIBLE)
            continue;
        scan->trials++;
        *match = (struct match){scan->fp, *scan->walker};
        enum walk_end end = walker_resume(&match->walker, REGISTER_FP, scan->fp);
        if (trial_is_valid(scan, &match->walker, end)) {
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
    for (size_t i = scan->walker->depth; i < trial->depth; i++) {
        struct code_place place = walker_frame_place(trial, i);
        bool calls_it = code_cache_link(scan->cache, place, scan->place) == LINK_DIRECT;
        if (calls_it != (i == scan->walker->depth) ||
            code_cache_same_function(scan->cache, scan->place, place))
            return false;
    }
    return true;
}

/* Where return addresses are saved at the bottom of frames, a new call need not overwrite those of
 * an earlier one. So a stale chain may be sound in every link. */
static bool has_rival(struct scan *scan, const struct match *first)
{
    struct scan rest = *scan;
    struct match other;
    rest.last_fp = MIN(rest.last_fp, first->walker.frames[first->walker.depth - 1].sp);
    while (next_match(&rest, &other))
        if (is_only_direct_caller(&rest, &other.walker))
            return true;
    return rest.fp <= rest.last_fp;
}

/* A frame of varying size may cover frames left by earlier calls, so the lowest match may be stale.
 * It is accepted if only it calls this function directly, or if no other lies within the bounds. */
static bool find_in_varying_frame(struct scan *scan, bool bounded, uint64_t *fp)
{
    struct match match;
    if (!next_match(scan, &match))
        return false;
    *fp = match.fp;
    bool found = (is_only_direct_caller(scan, &match.walker) &&
                  !(HAS_LINK_REGISTER && has_rival(scan, &match))) ||
                 (bounded && !next_match(scan, &match) && scan->fp > scan->last_fp);
    scan->missing_address = 0; /* the copy reaches the root, so more would not help */
    return found;
}

static bool find_frame_pointer(struct scan *scan, uint64_t *fp)
{
    struct frame_size size;
    if (!code_cache_frame_size(scan->cache, scan->place, &size))
        return false;
    uint64_t sp = scan->walker->registers.values[REGISTER_SP];
    bool bounded = size.most - size.least < SCAN_LIMIT && size.most != FRAME_SIZE_UNBOUNDED;
    scan->fp = sp + size.least;
    scan->last_fp = bounded ? sp + size.most : scan->fp + SCAN_LIMIT;
    if (size.least == size.most)
        return find_in_fixed_frame(scan, fp);
    bool found = find_in_varying_frame(scan, bounded, fp);
    scan->met_unknown_code = false; /* most words of a frame are no code */
    return found;
}

enum walk_end frame_pointer_search_resume(struct walker *walker)
{
    if (walker->depth == 0 || registers_has(&walker->registers, REGISTER_FP))
        return WALK_UNKNOWN_REGISTER;
    struct scan scan = {walker, walker->rules.cache,
                        .place = walker_frame_place(walker, walker->depth - 1)};
    const struct unwind_rule *rule = code_cache_rule(scan.cache, scan.place);
    if (rule->kind == RULE_COMPACT && rule->cfa_register != REGISTER_FP)
        return WALK_UNKNOWN_REGISTER;
    uint64_t fp;
    if (find_frame_pointer(&scan, &fp))
        return walker_resume(walker, REGISTER_FP, fp);
    walker->missing_address = scan.missing_address;
    walker->met_unknown_code = scan.met_unknown_code;
    return scan.missing_address ? WALK_UNREADABLE : WALK_UNKNOWN_REGISTER;
}
