/* write(), repeated until every byte has gone. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <unistd.h>

/* False, with errno, on failure. Safe in a signal handler. */
static inline bool write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}
