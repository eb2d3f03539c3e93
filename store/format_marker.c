#include "store/format_marker.h"

#include <string.h>

#include "base/regular_file.h"
#include "base/scope.h"
#include "base/text.h"

#define PREFIX "stacktap store "
#define VERSION 2

enum format_marker format_marker_read(int store, const char *directory, struct error *error)
{
    SCOPED(fd_close) int fd = regular_file_open_unfollowed(store, MARKER_NAME);
    char text[64] = "";
    if (fd < 0 || read(fd, text, sizeof text - 1) < 0 || !text_starts_with(text, PREFIX))
        return MARKER_MISSING;
    long version = strtol(text + strlen(PREFIX), NULL, 10);
    if (version < 1)
        return MARKER_MISSING;
    if (version <= VERSION)
        return version == VERSION ? MARKER_PRESENT : MARKER_EARLIER;
    error_format(error,
                 "%s is a store of format %ld, and this stacktap knows formats up to %d; use a "
                 "newer stacktap",
                 directory, version, VERSION);
    return MARKER_REFUSED;
}
