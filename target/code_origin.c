#include "target/code_origin.h"

#include <string.h>
#include <sys/param.h>

/* Code is copied in whole huge pages, which may reach past it. */
enum { HUGE_PAGE = 2 << 20 };

static bool is_deleted(const struct map_entry *entry)
{
    return entry->name[maps_length_without_deleted(entry->name)];
}

static bool holds_code_of(const struct map_entry *entry, const struct image_outline *outline)
{
    return entry->start < outline->code_end && entry->end > outline->code_start &&
           entry->start + HUGE_PAGE > outline->code_start &&
           entry->end < roundup(outline->end, HUGE_PAGE) + HUGE_PAGE;
}

static bool find_by_header_below(struct code_origin_cache *cache, struct remote remote,
                                 const struct code_entry *entry, struct code_origin *origin)
{
    const struct map_entry *header = &entry->header_below;
    if (cache->header != header->start) {
        *cache = (struct code_origin_cache){.header = header->start};
        remote.file = (struct remote_file){header->device, header->name};
        loaded_image_outline(remote, header->start, &cache->outline);
    }
    *origin = (struct code_origin){*header, .is_copy = true, .bias = cache->outline.bias};
    return holds_code_of(&entry->own, &cache->outline);
}

/* Where the header is in the segment of the code, it is copied too, and only the data still leads
 * to the file. */
static bool find_by_file_above(struct remote remote, const struct code_entry *entry,
                               struct code_origin *origin)
{
    enum { FARTHEST_DATA = 2 * HUGE_PAGE };
    const struct map_entry *own = &entry->own, *file = &entry->file_above;
    struct image_outline outline;
    if (!file->file_offset || file->header_address || file->start - own->end > FARTHEST_DATA ||
        !loaded_image_outline(remote, own->start, &outline) || !holds_code_of(own, &outline) ||
        file->start >= outline.end)
        return false;
    *origin = (struct code_origin){*file, .is_copy = true, .bias = outline.bias};
    origin->file.header_address = own->start;
    return true;
}

struct code_origin code_origin_find(struct code_origin_cache *cache, struct remote remote,
                                    const struct code_entry *entry)
{
    const struct map_entry *own = &entry->own;
    struct code_origin origin = {.file = *own};
    if (own->inode ? !is_deleted(own)
                   : strcmp(own->name, "[vdso]") == 0 || strcmp(own->name, "[vsyscall]") == 0)
        return origin;
    if (find_by_header_below(cache, remote, entry, &origin) ||
        find_by_file_above(remote, entry, &origin))
        return origin;
    /* Shared memory and a memfd show as deleted files, and so does a library that was upgraded. */
    return (struct code_origin){
        *own, .is_generated = !own->inode || !loaded_image_is_elf(remote, own->header_address)};
}
