#include "target/live/switch_counts.h"

#include <string.h>
#include <unistd.h>

/* More than the two lines of counts and all that follows them. */
enum { TAIL_SIZE = 1024 };

static bool add_count(const char *text, const char *label, uint64_t *sum)
{
    const char *at = strstr(text, label);
    if (!at)
        return false;
    uint64_t count = 0;
    for (at += strlen(label); *at >= '0' && *at <= '9'; at++)
        count = count * 10 + (uint64_t)(*at - '0');
    *sum += count;
    return *at == '\n';
}

bool switch_counts_read(int fd, struct switch_counts *counts)
{
    *counts = (struct switch_counts){0};
    /* A list of groups can make the file any length, so only its end is kept. The kernel writes
     * the whole text at the first read, and so the pieces agree. */
    char text[4 * TAIL_SIZE];
    size_t kept = 0;
    for (off_t offset = 0;; kept = TAIL_SIZE) {
        size_t room = sizeof text - 1 - kept;
        ssize_t got = pread(fd, text + kept, room, offset);
        if (got < 0)
            return false;
        text[kept + (size_t)got] = '\0';
        if (!offset)
            counts->is_runnable = strstr(text, "\nState:\tR");
        if ((size_t)got < room)
            break;
        offset += got;
        memmove(text, text + sizeof text - 1 - TAIL_SIZE, TAIL_SIZE);
    }
    return add_count(text, "\nvoluntary_ctxt_switches:\t", &counts->departures) &&
           add_count(text, "\nnonvoluntary_ctxt_switches:\t", &counts->departures);
}
