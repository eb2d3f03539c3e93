/* The frames of one address, as a worker sends them. */
#pragma once

#include "base/message.h"
#include "symbolize/symbolizer.h"

void name_answer_write(FILE *out, const struct named_frame *frames, size_t count);

/* Adds to the array `frames`, whose strings then point into the message. Gives how many it added,
 * which is 0 only if the message is malformed. */
size_t name_answer_read(struct message *message, struct named_frame **frames);
