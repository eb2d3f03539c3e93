/* The fuzzers' entries on their seeds, damaged by a fixed sequence. A fault is a crash. */
#include <glob.h>
#include <signal.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/random.h"
#include "base/scope.h"
#include "base/worker.h"
#include "tests/fuzz/fuzzers.h"
#include "tests/harness/child.h"
#include "tests/harness/test.h"

enum { ROUNDS = 40, LARGEST_SEED = 1 << 16 };

static void feed_damaged(const struct fuzzer *fuzzer, const char *path, FILE *out)
{
    static uint8_t sound[LARGEST_SEED], damaged[LARGEST_SEED];
    SCOPED(stream_close) FILE *file = fopen(path, "re");
    size_t size = fread(sound, 1, sizeof sound, file);
    uint64_t random = 1;
    for (int round = 0; size && round < ROUNDS; round++) {
        memcpy(damaged, sound, size);
        for (int flips = round % 8; flips > 0; flips--)
            damaged[random_next(&random) % size] = (uint8_t)random_next(&random);
        fuzzer->feed(damaged, round % 5 == 4 ? random_next(&random) % size : size);
        fputc('.', out);
    }
}

static struct worker worker_run(worker_function *work, void *context)
{
    struct worker worker = {0};
    ck_assert(worker_start(&worker, work, context) && worker_read(&worker, MINUTE));
    worker_stop(&worker);
    return worker;
}

static void feed_seeds(void *context, FILE *out)
{
    const struct fuzzer *fuzzer = context;
    glob_t seeds;
    if (glob(test_format("%s/*", fuzzer->name), 0, NULL, &seeds) != 0)
        return;
    for (size_t i = 0; i < seeds.gl_pathc; i++)
        feed_damaged(fuzzer, seeds.gl_pathv[i], out);
    globfree(&seeds);
}

/* In a worker, because libelf leaks on some corrupt files. */
TEST(damaged_inputs_crash_no_parser)
{
    for (size_t i = 0; i < fuzzer_count; i++) {
        run_ok("%s %s %s", test_source("scripts/fuzz-seeds"), fuzzers[i].name, fuzzers[i].name);
        SCOPED(worker_clear) struct worker fed = worker_run(feed_seeds, (void *)&fuzzers[i]);
        ck_assert_msg(fed.finished && arrlenu(fed.output) >= ROUNDS, "%s failed", fuzzers[i].name);
    }
}

static void die_after_one_step(void *context, FILE *out)
{
    (void)context;
    fputs("kept", out);
    worker_checkpoint(out);
    fputs("lost", out);
    raise(SIGKILL);
}

TEST(a_worker_that_dies_keeps_its_finished_steps)
{
    SCOPED(worker_clear) struct worker result = worker_run(die_after_one_step, NULL);
    ck_assert(!result.finished && !result.timed_out);
    arrput(result.output, 0);
    ck_assert_str_eq(result.output, "kept");
}
