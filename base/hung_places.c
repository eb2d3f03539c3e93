#include "base/hung_places.h"

#include <poll.h>
#include <string.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/id_index.h"
#include "base/scope.h"
#include "base/text.h"

/* A worker that takes longer to die waits for its mount's answer, so its death means recovery. One
 * that SIGKILL does end tells nothing, and the place is tried again after a while. */
#define DYING_TIME (200 * MILLISECOND)
#define RETRY_INTERVAL (5 * SECOND)
#define WARNING_INTERVAL (10 * MINUTE)

struct entry {
    uint64_t id;
    int socket;  /* -1 once the worker has died */
    pid_t owner; /* of the socket: a child of ours may have closed its copy */
    bool is_hung;
    int64_t hung_at, retry_at, warned_at;
};

/* Global, since a mount is the same one for every caller. */
static struct entry *entries; /* array */

struct file_place file_place_named(const char *format, ...)
{
    SCOPED(pointer_free) char *name = MEMORY_FORMAT_REST(format);
    struct file_place place = {.id = hash_bytes(name, strlen(name))};
    snprintf(place.name, sizeof place.name, "%s", name);
    return place;
}

static struct entry *find(uint64_t id)
{
    array_each(entry, entries)
        if (entry->id == id)
            return entry;
    return NULL;
}

void hung_places_add(const struct file_place *place, int socket, const struct warner *warner)
{
    struct entry *entry = find(place->id);
    if (!entry) {
        entry = arraddnptr(entries, 1);
        *entry = (struct entry){.socket = -1};
    }
    fd_close(&entry->socket);
    int64_t now = clock_now();
    *entry = (struct entry){place->id,       socket, getpid(), true, now, now + RETRY_INTERVAL,
                            entry->warned_at};
    if (!warner || (entry->warned_at && now - entry->warned_at < WARNING_INTERVAL))
        return;
    entry->warned_at = now;
    SCOPED(pointer_free) char *name = text_clean(place->name);
    warner_say(warner,
               "%s does not answer, so what is in it is left out until it does; check its mount's "
               "server or disk",
               name);
}

bool hung_places_update(void)
{
    int64_t now = clock_now();
    bool has_any = false;
    for (size_t i = arrlenu(entries); i-- > 0;) {
        struct entry *entry = &entries[i];
        if (entry->owner != getpid() && entry->socket >= 0) {
            entry->socket = -1;
            entry->retry_at = now + RETRY_INTERVAL;
        }
        if (poll(&(struct pollfd){entry->socket, 0, 0}, 1, 0) > 0)
            fd_close(&entry->socket);
        if (entry->socket >= 0 && now - entry->hung_at > DYING_TIME)
            entry->retry_at = now;
        entry->is_hung = entry->socket >= 0 || now < entry->retry_at;
        has_any |= entry->is_hung;
        if (!entry->is_hung && now - entry->hung_at > WARNING_INTERVAL)
            arrdelswap(entries, i);
    }
    return has_any;
}

bool hung_places_contain(uint64_t id)
{
    const struct entry *entry = find(id);
    return entry && entry->is_hung;
}
