/* Numbers and texts, as a worker writes them for its parent. The reader trusts none of it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { MESSAGE_LONGEST_TEXT = 1 << 20 };

void message_put_number(FILE *out, uint64_t number);

/* `text` may be NULL. One that is too long is cut. */
void message_put_text(FILE *out, const char *text);

/* What is left to read. After a mistake every number is 0 and every text is empty or NULL, so a
 * reader need check only before it uses what it has read. */
struct message {
    const char *at, *end;
    bool is_malformed;
};

uint64_t message_number(struct message *message, uint64_t most);

/* Both point into the message. Only the first can be NULL. */
const char *message_optional_text(struct message *message);
const char *message_text(struct message *message);

static inline bool message_has_more(const struct message *message)
{
    return !message->is_malformed && message->at < message->end;
}

/* Whether it was well formed, with nothing left over. */
static inline bool message_is_done(const struct message *message)
{
    return !message->is_malformed && message->at == message->end;
}
