#include "symbolize/name_answer.h"

#include "base/array.h"

enum { MOST_FRAMES = 4096 };

void name_answer_write(FILE *out, const struct named_frame *frames, size_t count)
{
    message_put_number(out, count);
    for (const struct named_frame *frame = frames; frame < frames + count; frame++) {
        message_put_text(out, frame->name);
        message_put_text(out, frame->system_name);
        message_put_text(out, frame->aliases);
        message_put_text(out, frame->file);
        message_put_number(out, frame->line);
        message_put_number(out, frame->start_line);
    }
}

size_t name_answer_read(struct message *message, struct named_frame **frames)
{
    size_t count = message_number(message, MOST_FRAMES);
    message->is_malformed |= count == 0;
    for (size_t i = 0; i < count && !message->is_malformed; i++) {
        struct named_frame *frame = arraddnptr(*frames, 1);
        frame->name = message_text(message);
        frame->system_name = message_optional_text(message);
        frame->aliases = message_optional_text(message);
        frame->file = message_optional_text(message);
        frame->line = (uint32_t)message_number(message, UINT32_MAX);
        frame->start_line = (uint32_t)message_number(message, UINT32_MAX);
    }
    return message->is_malformed ? 0 : count;
}
