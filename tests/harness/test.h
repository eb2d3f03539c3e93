/* Tests on Check that register themselves. Each runs in a process of its own, in an empty
 * directory; what it started is killed when it ends. Two run at a time, unless they are lonely
 * or idle.
 *
 *     build/tests/run [TEXT...]     runs the tests whose "file/name" contains a TEXT
 */
#pragma once

#include <check.h>
#include <stdbool.h>
#include <string.h>

#include "base/error.h"

enum test_kind { TEST_ORDINARY, TEST_LONELY, TEST_IDLE };

void test_register(const char *file, const TTest *test, int cases, enum test_kind kind);

#define TEST_DEFINE(name, cases, kind)                                      \
    static void name##_body(int _i);                                        \
    __attribute__((constructor)) static void name##_register(void)          \
    {                                                                       \
        static const TTest test = {#name, name##_body, __FILE__, __LINE__}; \
        test_register(__FILE__, &test, (int)(cases), kind);                 \
    }                                                                       \
    static void name##_body(int _i __attribute__((unused)))

/* Runs once for each `_i` below `cases`. */
#define TEST_EACH(name, cases) TEST_DEFINE(name, cases, TEST_ORDINARY)
#define TEST(name) TEST_EACH(name, 1)

/* For a test that needs idle cores, or that would take them from another. */
#define LONELY_TEST_EACH(name, cases) TEST_DEFINE(name, cases, TEST_LONELY)
#define LONELY_TEST(name) LONELY_TEST_EACH(name, 1)

/* For a test that sleeps for seconds, with idle targets. It runs beside all the others. */
#define IDLE_TEST(name) TEST_DEFINE(name, 1, TEST_IDLE)

/* Ends the test, which is counted as skipped. */
_Noreturn void test_skip(const char *why);

/* Like printf, into memory that lasts until the test ends. */
PRINTF_LIKE(1) char *test_format(const char *format, ...);

/* Frees `block` when the test ends, and returns it. */
void *test_keep(void *block);

/* Absolute paths: under the build directory ("stacktap", "targets/spin"), and in the checkout. */
const char *test_built(const char *relative);
const char *test_source(const char *relative);

/* The contents last until the test ends. */
char *test_read_file(const char *path);
void test_write_file(const char *path, const char *text);

/* A warner's `say`, which adds a line to the `const char *` that `text` points to. */
void test_note_warning(void *text, const char *message);

/* The time that a hypervisor has taken from all CPUs so far. */
double test_stolen_seconds(void);

int count_occurrences(const char *text, const char *part);

#define assert_contains(text, part)                                                    \
    do {                                                                               \
        const char *text_ = (text), *part_ = (part);                                   \
        ck_assert_msg(strstr(text_, part_), "'%s' is not in:\n%.3000s", part_, text_); \
    } while (0)

#define assert_lacks(text, part)                                                    \
    do {                                                                            \
        const char *text_ = (text), *part_ = (part);                                \
        ck_assert_msg(!strstr(text_, part_), "'%s' is in:\n%.3000s", part_, text_); \
    } while (0)
