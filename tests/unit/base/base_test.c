#include <sys/stat.h>

#include "base/array.h"
#include "base/atomic_file.h"
#include "base/duration.h"
#include "base/interner.h"
#include "base/text.h"
#include "tests/harness/child.h"
#include "tests/harness/test.h"

static const struct {
    const char *text;
    int64_t duration; /* 0 if it is refused */
} durations[] = {
    {"500ms", 500 * MILLISECOND},
    {"0.25", 250 * MILLISECOND},
    {"5m", 300 * SECOND},
    {"2h", 7200 * SECOND},
    {"7d", 604800 * SECOND},
    {"", 0},
    {"0", 0},
    {"-1", 0},
    {"nan", 0},
    {"5x", 0},
    {"0x10", 0},
    {"1.2.3", 0},
    {"99999999d", 0},
};

TEST_EACH(times_are_parsed_or_refused, COUNT_OF(durations))
{
    struct error error;
    int64_t duration = 0;
    ck_assert(duration_parse(durations[_i].text, &duration, &error) ==
              (durations[_i].duration > 0));
    ck_assert_int_eq(duration, durations[_i].duration);
}

TEST(cleaning_keeps_text_and_replaces_the_rest)
{
    ck_assert_str_eq(test_keep(text_clean("naïve 日本 <&>")), "naïve 日本 <&>");
    ck_assert_str_eq(test_keep(text_clean("a\033[2J\n\xc2\x9b")), "a\uFFFD[2J\uFFFD\uFFFD");
    ck_assert_str_eq(test_keep(text_clean("\xc0\xaf|\xe2\x82")), "\uFFFD\uFFFD|\uFFFD\uFFFD");
    ck_assert_str_eq(test_keep(text_clean("\xed\xa0\x80")), "\uFFFD\uFFFD\uFFFD");
}

TEST(interned_bytes_keep_their_id_and_place)
{
    SCOPED(interner_clear) struct interner interner = {0};
    interner_add(&interner, "first", 5);
    const char *first = interner.entries[0].bytes;
    for (int round = 0; round < 2; round++)
        for (uint32_t i = 1; i < 20000; i++)
            if (interner_add(&interner, &i, sizeof i) != i)
                ck_abort_msg("entry %u changed its id", i);
    ck_assert_str_eq(first, "first");
}

TEST(a_file_is_replaced_only_on_commit)
{
    struct error error;
    run_ok("echo old >real && chmod 600 real && ln -s real link");
    for (int commits = 0; commits < 2; commits++) {
        ck_assert_str_eq(test_read_file("real"), "old\n");
        OWNED(atomic_file) *file = atomic_file_create("link", DEFFILEMODE, &error);
        fputs("new\n", atomic_file_stream(file));
        ck_assert(!commits || atomic_file_commit(file, &error));
    }
    ck_assert_str_eq(run_ok("cat real; stat -c %%a real; readlink link; ls -A").out,
                     "new\n600\nreal\nlink\nreal\n");
}

TEST(a_failed_write_names_the_cause)
{
    struct error error;
    OWNED(atomic_file) *file = atomic_file_create("/dev/full", DEFFILEMODE, &error);
    fputs("text", atomic_file_stream(file));
    ck_assert(!atomic_file_commit(file, &error));
    assert_contains(error.message, "No space left");
}

TEST(times_are_shown_in_the_unit_that_fits_their_rounded_value)
{
    ck_assert_str_eq(duration_show(32 * MICROSECOND).text, "32 µs");
    ck_assert_str_eq(duration_show(SECOND - 1).text, "1.0 s");
}
