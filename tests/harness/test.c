#include "tests/harness/test.h"

#include <ftw.h>
#include <libgen.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/scope.h"

enum { TIMEOUT_SECONDS = 120, LONGEST_FAILURE = 16384 };

struct registration {
    const char *file;
    const TTest *test;
    int cases;
};

static struct registration *registrations;
static void **kept;
static const char *build_directory;
static char scratch_root[] = "/tmp/stacktap-test-XXXXXX";
static int *skipped; /* shared with the tests' processes */

void test_register(const char *file, const TTest *test, int cases)
{
    arrput(registrations, ((struct registration){file, test, cases}));
}

void test_skip(const char *why)
{
    printf("skipped %s: %s\n", tcase_name(), why);
    fflush(stdout);
    ++*skipped;
    _exit(0);
}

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
    return test_format("%s/%s", build_directory, relative);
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

static void enter_scratch_directory(void)
{
    /* Open to all, since some tests run as another user. */
    char *directory = test_format("%s/XXXXXX", scratch_root);
    ck_assert(mkdtemp(directory) && chmod(directory, 0777) == 0 && chdir(directory) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

static bool is_wanted(const struct registration *registration, char **texts)
{
    const char *name = test_format("%s/%s", registration->file, registration->test->name);
    bool wanted = !*texts;
    for (; *texts; texts++)
        wanted = wanted || strstr(name, *texts);
    return wanted;
}

static Suite *gather(char **texts)
{
    Suite *suite = suite_create("stacktap");
    array_each(registration, registrations) {
        if (!is_wanted(registration, texts))
            continue;
        TCase *group = tcase_create(registration->file);
        tcase_set_timeout(group, TIMEOUT_SECONDS);
        tcase_add_checked_fixture(group, enter_scratch_directory, NULL);
        tcase_add_loop_test(group, registration->test, 0, registration->cases);
        suite_add_tcase(suite, group);
    }
    return suite;
}

int main(int argc, char **argv)
{
    (void)argc;
    build_directory = dirname(dirname(test_keep(realpath("/proc/self/exe", NULL))));
    skipped =
        mmap(NULL, sizeof *skipped, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (skipped == MAP_FAILED || !mkdtemp(scratch_root) || chmod(scratch_root, 0711) != 0) {
        perror("cannot set up the tests");
        return EXIT_FAILURE;
    }
    check_set_max_msg_size(LONGEST_FAILURE);
    SRunner *runner = srunner_create(gather(argv + 1));
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    int passed = srunner_ntests_run(runner) - failed - *skipped;
    srunner_free(runner);
    nftw(scratch_root, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);

    printf("%d passed, %d failed", passed, failed);
    if (*skipped)
        printf(", %d skipped", *skipped);
    putchar('\n');
    return failed || passed + *skipped == 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
