/* The file that says that a directory is a store, and of which format. */
#pragma once

#include "base/error.h"

#define MARKER_NAME ".stacktap-store"
#define MARKER_TEXT "stacktap store 1\n"

enum format_marker { MARKER_PRESENT, MARKER_MISSING, MARKER_REFUSED };

/* A later format is refused, with an error. A damaged or unreadable marker counts as missing.
 * `directory` is for messages. */
enum format_marker format_marker_read(int store, const char *directory, struct error *error);
