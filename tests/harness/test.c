#include "tests/harness/test.h"

#include <libgen.h>
#include <stdarg.h>

#include "base/array.h"
#include "base/scope.h"

static void **kept;

void *test_keep(void *block)
{
    arrput(kept, block);
    return block;
}

char *test_format(const char *format, ...)
{
    return test_keep(MEMORY_FORMAT_REST(format));
}

const char *test_built(const char *relative)
{
    char *program = test_keep(realpath("/proc/self/exe", NULL));
    return test_format("%s/%s", dirname(dirname(program)), relative);
}

const char *test_source(const char *relative)
{
    return test_format("%s/%s", SOURCE_DIRECTORY, relative);
}

char *test_read_file(const char *path)
{
    SCOPED(stream_close) FILE *file = fopen(path, "re");
    ck_assert_msg(file, "cannot read %s", path);
    char *text = NULL;
    size_t capacity = 0;
    bool is_empty = getdelim(&text, &capacity, '\0', file) < 0;
    test_keep(text);
    return is_empty ? test_format("%s", "") : text;
}

void test_write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");
    ck_assert_msg(file && fputs(text, file) >= 0 && fclose(file) == 0, "cannot write %s", path);
}

void test_note_warning(void *text, const char *message)
{
    const char **all = text;
    *all = test_format("%s%s\n", *all, message);
}

int count_occurrences(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

double test_stolen_seconds(void)
{
    enum { STEAL_COLUMN = 8 };
    char *rest = test_read_file("/proc/stat") + strlen("cpu");
    double ticks = 0;
    for (int column = 0; column < STEAL_COLUMN; column++)
        ticks = strtod(rest, &rest);
    return ticks / (double)sysconf(_SC_CLK_TCK);
}
