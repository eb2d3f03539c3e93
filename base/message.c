#include "base/message.h"

#include <string.h>

void message_put_number(FILE *out, uint64_t number)
{
    fwrite(&number, sizeof number, 1, out);
}

/* Its size with the NUL, which is 0 for NULL, and then its bytes. */
void message_put_text(FILE *out, const char *text)
{
    size_t size = text ? strnlen(text, MESSAGE_LONGEST_TEXT) + 1 : 0;
    message_put_number(out, size);
    if (text) {
        fwrite(text, 1, size - 1, out);
        fputc('\0', out);
    }
}

static const char *take(struct message *message, size_t size)
{
    message->is_malformed |= (size_t)(message->end - message->at) < size;
    if (message->is_malformed)
        return NULL;
    message->at += size;
    return message->at - size;
}

uint64_t message_number(struct message *message, uint64_t most)
{
    uint64_t number = 0;
    const char *bytes = take(message, sizeof number);
    if (bytes)
        memcpy(&number, bytes, sizeof number);
    message->is_malformed |= number > most;
    return message->is_malformed ? 0 : number;
}

const char *message_optional_text(struct message *message)
{
    size_t size = message_number(message, MESSAGE_LONGEST_TEXT + 1);
    const char *text = size ? take(message, size) : NULL;
    message->is_malformed |= text && strnlen(text, size) != size - 1;
    return message->is_malformed ? NULL : text;
}

const char *message_text(struct message *message)
{
    const char *text = message_optional_text(message);
    message->is_malformed |= !text;
    return text ? text : "";
}
