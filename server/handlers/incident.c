/* /incident: a dump that the daemon saved. The request only selects an entry of the listing, and
 * the path is built from that entry, so a request cannot name any other file. */
#include <fcntl.h>
#include <string.h>

#include "base/array.h"
#include "base/regular_file.h"
#include "server/handlers/handlers.h"

static enum status copy_entry(struct response *response, const struct store_entry *entry)
{
    SCOPED(pointer_free) char *path = entry_path(entry);
    SCOPED(fd_close) int store = open(response->query->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    SCOPED(fd_close) int fd = regular_file_open_in_root(store, path);
    char piece[1 << 16];
    ssize_t got = -1;
    while (fd >= 0 && (got = read(fd, piece, sizeof piece)) > 0)
        fwrite(piece, 1, (size_t)got, response->body);
    return got == 0 ? STATUS_OK
                    : response_refuse(response, STATUS_FAILED, "cannot read %s: %m", path);
}

enum status handle_incident(struct response *response)
{
    const struct query *query = response->query;
    if (!query->process || !query->kind || !query->time)
        return response_refuse(response, STATUS_BAD_REQUEST,
                               "give process, kind and time, as in the links of /api/timeline");
    SCOPED(listing_clear) struct listing listing = {0};
    struct store_range range = {query->time, query->time + 1, query->process};
    if (!listing_read(&listing, query->directory, &range, &response->error))
        return STATUS_FAILED;
    array_each(entry, listing.entries)
        if (entry_kind_is_incident(entry->kind) && entry->time == query->time &&
            entry->is_json == query->wants_json &&
            strcmp(entry_kind_name(entry->kind), query->kind) == 0)
            return copy_entry(response, entry);
    return response_refuse(response, STATUS_NOT_FOUND,
                           "the store has no such incident; it may have been deleted for its age");
}
