/* Reads V8's strings, inside remote_run(). */
#pragma once

#include "runtime/unicode.h"
#include "runtime/v8/layout.h"

bool v8_strings_is_string(struct v8_memory memory, uint64_t value);

/* Where its characters lie. The length is 0 if they are not in one piece, or it is no string. */
struct remote_text v8_strings_locate(struct v8_memory memory, uint64_t string);

/* In UTF-8, cut to fit; or "". */
void v8_strings_read(struct v8_memory memory, uint64_t string, char *text, size_t size);
