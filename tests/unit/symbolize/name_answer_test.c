#include "symbolize/name_answer.h"

#include "base/array.h"
#include "tests/harness/test.h"

static char *written(struct named_frame frame, size_t count, size_t *size)
{
    char *bytes;
    FILE *out = memory_open_stream(&bytes, size);
    name_answer_write(out, &frame, count);
    memory_close_stream(out);
    return test_keep(bytes);
}

static bool is_accepted(const char *bytes, size_t size)
{
    SCOPED(pointer_free) char *exact = memcpy(memory_allocate(size, 1), bytes, size);
    struct message message = {exact, exact + size, false};
    SCOPED(array_free) struct named_frame *frames = NULL;
    return name_answer_read(&message, &frames) && message_is_done(&message);
}

TEST(a_reply_that_is_cut_or_too_long_is_refused)
{
    size_t size;
    const char *bytes = written((struct named_frame){"f", "_Z1f", NULL, "a.c", 3, 1}, 1, &size);
    for (size_t length = 0; length <= size + 1; length++)
        ck_assert_int_eq(is_accepted(bytes, length), length == size);
}

TEST(a_reply_with_no_frame_or_no_name_is_refused)
{
    for (size_t count = 0; count < 2; count++) {
        size_t size;
        const char *bytes = written((struct named_frame){0}, count, &size);
        ck_assert(!is_accepted(bytes, size));
    }
}

TEST(a_reply_with_a_false_count_length_or_end_is_refused)
{
    enum { COUNT = 0, LENGTH = 8, TEXT = 16 };
    const struct {
        size_t at;
        char value;
    } changes[] = {{COUNT, 2},   {COUNT + 7, -1}, {LENGTH + 7, -1},
                   {LENGTH, 99}, {TEXT, 0},       {TEXT + 1, 'x'}};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        size_t size;
        char *bytes = written((struct named_frame){.name = "f"}, 1, &size);
        ck_assert(is_accepted(bytes, size));
        bytes[changes[i].at] = changes[i].value;
        ck_assert(!is_accepted(bytes, size));
    }
}
