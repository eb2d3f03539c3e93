/* The file that says that a directory is a store, and of which format. */
#pragma once

#include "base/error.h"

#define MARKER_NAME ".stacktap-store"
#define MARKER_TEXT "stacktap store 2\n"

enum format_marker { MARKER_PRESENT, MARKER_EARLIER, MARKER_MISSING, MARKER_REFUSED };

/* An earlier format reads as this one does, but a writer must replace its marker: the release that
 * wrote it would pass over our windows in silence. A later format is refused, with an error. A
 * damaged or unreadable marker counts as missing. `directory` is for messages. */
enum format_marker format_marker_read(int store, const char *directory, struct error *error);
