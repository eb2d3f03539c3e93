#include <fcntl.h>

#include "profile/formats/folded.h"
#include "profile/formats/saved.h"
#include "tests/harness/test.h"

/* Lines borrow callers from the line before, and are looked up in batches. */
TEST(folded_lines_that_begin_alike_keep_their_own_frames)
{
    char *deep = test_format("z");
    for (int i = 0; i < 3 * INTERNER_BATCH; i++)
        deep = test_format("%s;f%d", deep, i % 70);
    char *text = test_format(
        "[truncated] 1\n[truncated];a;b 2\n[truncated]x;a 3\na 4\na;b 5\n"
        "a;b;c 6\na;bc 7\nab;c 8\nb;fourteen_chars 1\nb;fourteen_chars2 1\nb;fourteen_chars;x 1\n"
        "c;thirteen_char 1\nc;thirteen_char;x 1\nc;thirteen_char;y 1\n%s 9\n%s;g 10\n",
        deep, deep);
    test_write_file("in", text);
    struct error error;
    SCOPED(fd_close) int fd = open("in", O_RDONLY | O_CLOEXEC);
    OWNED(profile) *profile = saved_read(fd, "in", &(struct folded_options){0}, NULL, &error);
    ck_assert_ptr_nonnull(profile);
    OWNED(view) *view = view_create(profile, &(struct view_options){0}, &error);
    FILE *stream = fopen("out", "w");
    folded_write(stream, view);
    fclose(stream);
    ck_assert_str_eq(test_read_file("out"), text);
}
