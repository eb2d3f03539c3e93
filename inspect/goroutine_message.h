/* The goroutines of a process, as a worker sends them to its parent. */
#pragma once

#include "base/message.h"
#include "profile/dump.h"
#include "runtime/go/goroutine_reader.h"

enum { GOROUTINE_MESSAGE_LARGEST = 192 << 20 };

void goroutine_message_write(FILE *out, const struct go_goroutine_reader *reader);

/* Adds the groups to `goroutines`; or none, if the message is malformed. Their frames are those of
 * `model`, with their own names and places. */
bool goroutine_message_read(struct message message, struct dump *dump, struct dump_frame model,
                            struct goroutines *goroutines);
