/* Runs the registered tests in parallel worker processes, and counts the outcomes. */
#include <err.h>
#include <ftw.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/scope.h"
#include "tests/harness/machine.h"
#include "tests/harness/test.h"

enum { WORKERS = 2, TIMEOUT_SECONDS = 120, LONGEST_FAILURE = 16384 };

struct job {
    const char *file;
    const TTest *test;
    int index;
    enum test_kind kind;
};

/* In memory that is shared with the workers and the tests' processes. */
struct progress {
    atomic_size_t next_job;
    atomic_int finished_well, skipped;
};

static struct job *registered; /* array */
static struct progress *progress;
static char scratch_root[] = "/tmp/stacktap-test-XXXXXX";

/* Cases that launch programs are the slow ones. */
static bool is_left_out(const char *file, int index, int cases)
{
    const char *few = getenv("STACKTAP_FEW_CASES");
    return few && strstr(file, "/e2e/") && index != 0 && index != cases - 1 &&
           (index != cases / 2 || strcmp(few, "ends") == 0);
}

void test_register(const char *file, const TTest *test, int cases, enum test_kind kind)
{
    for (int index = 0; index < cases; index++)
        if (!is_left_out(file, index, cases))
            arrput(registered, ((struct job){file, test, index, kind}));
}

void test_skip(const char *why)
{
    printf("skipped %s: %s\n", tcase_name(), why);
    fflush(stdout);
    progress->skipped++;
    _exit(0);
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

static bool is_wanted(const struct job *job, char **texts)
{
    SCOPED(pointer_free) char *name = memory_format("%s/%s", job->file, job->test->name);
    bool wanted = !*texts;
    for (; *texts; texts++)
        wanted = wanted || strstr(name, *texts);
    return wanted;
}

static void run_job(const struct job *job)
{
    TCase *group = tcase_create(job->file);
    tcase_set_timeout(group, TIMEOUT_SECONDS);
    tcase_add_checked_fixture(group, enter_scratch_directory, NULL);
    tcase_add_loop_test(group, job->test, job->index, job->index + 1);
    Suite *suite = suite_create("stacktap");
    suite_add_tcase(suite, group);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_SILENT);
    machine_remove_cgroups(getpid());
    SCOPED(pointer_free) TestResult **results = srunner_results(runner);
    if (tr_rtype(*results) == CK_PASS)
        progress->finished_well++;
    else
        printf("FAILED %s/%s, case %d, at %s:%d: %s\n", job->file, job->test->name, job->index,
               tr_lfile(*results), tr_lno(*results), tr_msg(*results));
    fflush(stdout);
    srunner_free(runner);
}

static void run_in_background(const struct job *job)
{
    if (fork() != 0)
        return;
    run_job(job);
    _exit(EXIT_SUCCESS);
}

/* Gives how many jobs there were. */
static int run_jobs(char **texts, bool lonely)
{
    SCOPED(array_free) struct job *jobs = NULL;
    int count = 0;
    array_each(job, registered) {
        if ((job->kind == TEST_LONELY) != lonely || !is_wanted(job, texts))
            continue;
        if (job->kind == TEST_IDLE)
            run_in_background(job);
        else
            arrput(jobs, *job);
        count++;
    }
    progress->next_job = 0;
    for (int worker = 0; worker < (lonely ? 1 : WORKERS); worker++) {
        if (fork() != 0)
            continue;
        for (size_t next; (next = progress->next_job++) < arrlenu(jobs);)
            run_job(&jobs[next]);
        _exit(EXIT_SUCCESS);
    }
    while (wait(NULL) > 0)
        continue;
    return count;
}

int main(int argc, char **argv)
{
    (void)argc;
    progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (progress == MAP_FAILED || !mkdtemp(scratch_root) || chmod(scratch_root, 0711) != 0)
        err(EXIT_FAILURE, "cannot set up the tests");
    check_set_max_msg_size(LONGEST_FAILURE);
    int total = run_jobs(argv + 1, false);
    total += run_jobs(argv + 1, true);
    nftw(scratch_root, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);

    /* Count by subtraction, so that a test that never reported counts as failed. */
    int failed = total - progress->finished_well;
    printf("%d passed, %d failed", progress->finished_well - progress->skipped, failed);
    if (progress->skipped)
        printf(", %d skipped", progress->skipped);
    putchar('\n');
    return failed || total == 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
