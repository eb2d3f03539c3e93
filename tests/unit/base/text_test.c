#include "base/text.h"
#include "tests/harness/test.h"

TEST(cleaning_keeps_text_and_replaces_the_rest)
{
    ck_assert_str_eq(test_keep(text_clean("naïve 日本 <&>")), "naïve 日本 <&>");
    ck_assert_str_eq(test_keep(text_clean("a\033[2J\n\xc2\x9b")), "a\uFFFD[2J\uFFFD\uFFFD");
    ck_assert_str_eq(test_keep(text_clean("\xc0\xaf|\xe2\x82")), "\uFFFD\uFFFD|\uFFFD\uFFFD");
    ck_assert_str_eq(test_keep(text_clean("\xed\xa0\x80")), "\uFFFD\uFFFD\uFFFD");
}
