#include "unwind/link_register_search.h"

#include "unwind/frame_pointer_search.h"

/* gcc and Go save it at the bottom of a frame, and clang at the top. */
enum { SCAN_LIMIT = 2048, CANDIDATE_LIMIT = 8 };

enum walk_end link_register_search_resume(struct walker *walker)
{
    const struct walk_frame leaf = walker->frames[walker->depth - 1];
    const struct code_region *region = &walker->code.regions[leaf.region];
    unsigned candidates = 0;
    uint64_t word;
    for (uint64_t at = leaf.sp; !leaf.is_caller && at - leaf.sp < SCAN_LIMIT &&
                                snapshot_read(walker->snapshot, at, &word, sizeof word);
         at += WORD_SIZE) {
        uint64_t call = plain_code_address(word) - 1;
        if (call < region->start || call >= region->end)
            continue;
        if (candidates++ == CANDIDATE_LIMIT)
            break;
        struct file_address link =
            code_cache_return_between(walker->rules.cache, code_region_place(region, call),
                                      code_region_place(region, leaf.address));
        if (!link.value)
            continue;
        struct walker trial = *walker;
        enum walk_end end =
            walker_resume(&trial, REGISTER_LINK, address_in_process(link, region->bias));
        if (end == WALK_UNKNOWN_REGISTER)
            end = frame_pointer_search_resume(&trial);
        if (trial.depth < walker->depth + 2 || trial.frames[walker->depth + 1].address != call)
            continue;
        if (end == WALK_ROOT)
            *walker = trial;
        walker->missing_address = trial.missing_address;
        if (end == WALK_ROOT || end == WALK_UNREADABLE)
            return end;
    }
    return WALK_UNKNOWN_REGISTER;
}
