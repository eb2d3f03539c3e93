#include "store/windows.h"

#include <sys/stat.h>

#include "base/array.h"
#include "base/duration.h"
#include "tests/harness/child.h"
#include "tests/harness/profiles.h"
#include "tests/harness/stores.h"
#include "tests/harness/test.h"

#define START store_time("2026-03-01 03:00:00")
#define SPAN (10 * SECOND)

static struct listing list(void)
{
    struct listing listing = {0};
    struct error error;
    ck_assert_msg(listing_read(&listing, "store", &(struct store_range){0}, &error), "%s",
                  error.message);
    return listing;
}

static struct profile *read_all(void)
{
    SCOPED(listing_clear) struct listing listing = list();
    return windows_read("store", listing.entries, 0, false, NULL, NULL);
}

static int64_t count_in(const struct profile *profile, int32_t pid, uint32_t block)
{
    int64_t count = 0;
    array_each(sample, profile->samples)
        if (sample->labels.pid == pid && sample->labels.block == block)
            count += sample->count;
    return count;
}

TEST(targets_share_twenty_blocks_whatever_their_jitter_and_gaps)
{
    OWNED(writer) *writer = store_create("store");
    for (int i = 0; i < 40; i++) {
        int64_t time = START + i * SPAN + (i < 30 ? 0 : 3600 * SECOND);
        store_add_window(writer, "a", 1, time, SPAN, "main 1");
        store_add_window(writer, "b", 2, time + (i % 2 ? -3 : 3) * MILLISECOND, SPAN, "main 3");
    }
    store_add_incident("store", "a", ENTRY_STALL, START + SECOND, "text", "{}");
    OWNED(profile) *profile = read_all();
    ck_assert_uint_eq(arrlenu(profile->samples), 40);
    for (uint32_t block = 1; block <= 20; block++)
        ck_assert(count_in(profile, 1, block) == 2 && count_in(profile, 2, block) == 6);
    ck_assert_int_eq(profile->start_time, START);
    ck_assert_int_eq(profile->duration, 40 * SPAN);
    ck_assert_str_eq(profile_string(profile, profile->command), "a, b");
}

TEST(short_window_shares_the_block_of_the_long_one_around_it)
{
    OWNED(writer) *writer = store_create("store");
    store_add_window(writer, "a", 1, START, SECOND, "main 1");
    store_add_window(writer, "b", 2, START, SPAN, "main 2");
    store_add_window(writer, "c", 3, START + 9 * SECOND, SECOND, "main 3");
    store_add_window(writer, "c", 3, START + SPAN, SPAN, "main 4");
    OWNED(profile) *profile = read_all();
    ck_assert(count_in(profile, 1, 1) == 1 && count_in(profile, 2, 1) == 2);
    ck_assert(count_in(profile, 3, 1) == 3 && count_in(profile, 3, 2) == 4);
}

/* Each corrupts the window $W. One adds a faulty sample after the whole one. */
static const struct {
    const char *command, *cause;
} corruptions[] = {
    {": >$W", "it is empty"},
    {"truncate -s -3 $W", "damaged or cut short"},
    {"echo 'main 5' >$W", "damaged"},
    {"echo 'main 5' | stacktap convert - -o $W", "no sampling period"},
    {"rm $W && mkfifo $W", "not a regular file"},
    {"rm $W && mkdir $W", "not a regular file"},
    {"mv $W elsewhere && ln -s $PWD/elsewhere $W", "not a regular file"},
    {"(gzip -d <$W; printf '\\022\\001\\012') | gzip >new; mv new $W",
     "a sample cannot be decoded"},
    {"truncate -s 257M $W", "over 256 MiB"},
    {"rm $W", NULL},
};

TEST_EACH(corrupt_window_adds_nothing, COUNT_OF(corruptions))
{
    OWNED(writer) *writer = store_create("store");
    store_add_window(writer, "a", 1, START, SPAN, "main;lost 7");
    store_add_window(writer, "a", 1, START + SPAN, SPAN, "main;kept 2");
    SCOPED(listing_clear) struct listing listing = list();
    char *path = test_keep(entry_path(&listing.entries[0]));
    run_ok("W=store/%s; %s", path, corruptions[_i].command);
    const char *warnings = "";
    OWNED(profile) *profile = windows_read("store", listing.entries, 0, false, NULL,
                                           &(struct warner){test_note_warning, &warnings});
    ck_assert(arrlenu(profile->samples) == 1 && profile->samples[0].count == 2);
    ck_assert(profile->start_time == START + SPAN && profile->duration == SPAN);
    if (corruptions[_i].cause) {
        assert_contains(warnings, corruptions[_i].cause);
        assert_contains(warnings, path);
    } else {
        ck_assert_str_eq(warnings, "");
    }
}

static void add_new_threads(struct writer *writer, int index, int count, bool are_processes)
{
    OWNED(profile) *window = store_window(1, START + index * SPAN, SPAN, "main 1");
    struct profile_sample sample = window->samples[0];
    for (int i = 1; i < count; i++) {
        sample.labels.tid = 1 + index * count + i;
        sample.labels.pid = are_processes ? sample.labels.tid : 1;
        profile_add_sample(window, sample);
    }
    struct error error;
    ck_assert(writer_add_window(writer, "a", window, &error));
}

TEST_EACH(threads_that_come_and_go_do_not_pile_up, 2)
{
    OWNED(writer) *writer = store_create("store");
    for (int i = 0; i < 4; i++)
        add_new_threads(writer, i, 6000, _i);
    OWNED(profile) *profile = read_all();
    ck_assert_uint_eq(arrlenu(profile->samples), 4);
    for (uint32_t block = 1; block <= 4; block++)
        ck_assert_int_eq(count_in(profile, _i ? 0 : 1, block), 6000);
}

/* A window whose memory goes from `rss` to 10 more, and which is throttled to `limit`. */
static void add_measured(struct writer *writer, const char *target, int32_t pid, int index,
                         double rss, double throttled, double limit)
{
    OWNED(profile) *window = store_window(pid, START + index * SPAN, SPAN, "main 1\nqueued 2");
    resources_add(&window->resources, (struct resource_reading){0, {[RESOURCE_RSS] = rss}});
    resources_add(&window->resources, (struct resource_reading){SPAN,
                                                                {[RESOURCE_USER] = 100,
                                                                 [RESOURCE_THROTTLED] = throttled,
                                                                 [RESOURCE_RSS] = rss + 10,
                                                                 [RESOURCE_CPU_LIMIT] = limit}});
    ck_assert(writer_add_window(writer, target, window, &(struct error){0}));
}

TEST(totals_add_over_time_and_memory_over_targets)
{
    OWNED(writer) *writer = store_create("store");
    add_measured(writer, "a", 1, 0, 1000, 5, 2000);
    add_measured(writer, "a", 1, 1, 1010, 70, 500);
    add_measured(writer, "b", 2, 1, 300, 20, 1500);
    add_measured(writer, "a", 1, 2, 1020, 0, 0);
    OWNED(profile) *merged = read_all();
    profiles_save(merged, "merged.pb.gz");
    OWNED(profile) *profile = profiles_load("merged.pb.gz");
    ck_assert(profile->has_queued && profile->resources);
    struct resource_reading first = profile->resources[0], last = arrlast(profile->resources);
    ck_assert(first.time == 0 && last.time == 3 * SPAN);
    ck_assert_double_eq(first.values[RESOURCE_USER], 0);
    ck_assert_double_eq(last.values[RESOURCE_USER], 400);
    ck_assert_double_eq(last.values[RESOURCE_THROTTLED], 95);
    ck_assert_double_eq(last.values[RESOURCE_CPU_LIMIT], 500);
    /* A target that joins is not growth. */
    ck_assert_double_eq(first.values[RESOURCE_RSS], 1300);
    ck_assert_double_eq(last.values[RESOURCE_RSS], 1340);

    SCOPED(listing_clear) struct listing listing = list();
    OWNED(profile) *one = windows_read("store", listing.entries, 2, false, NULL, NULL);
    ck_assert_double_eq(arrlast(one->resources).values[RESOURCE_USER], 100);

    store_add_window(writer, "a", 1, START + 3 * SPAN, SPAN, "main 1");
    OWNED(profile) *partly_measured = read_all();
    ck_assert_ptr_null(partly_measured->resources);
}

TEST(memory_of_a_target_that_has_ended_leaves_the_total)
{
    OWNED(writer) *writer = store_create("store");
    add_measured(writer, "b", 2, 0, 300, 0, 0);
    for (int i = 0; i < 4; i++)
        add_measured(writer, "a", 1, i, 1000, 0, 0);
    OWNED(profile) *profile = read_all();
    ck_assert_double_eq(profile->resources[0].values[RESOURCE_RSS], 1300);
    ck_assert_double_eq(arrlast(profile->resources).values[RESOURCE_RSS], 1010);
}

TEST(holders_stay_with_their_waiters_across_windows)
{
    OWNED(writer) *writer = store_create("store");
    const char *holders[] = {"main;put", "main;flush;wait"};
    for (int i = 0; i < 2; i++) {
        OWNED(profile) *window = store_window(1, START + i * SPAN, SPAN, "");
        store_add_lock_wait(window, 1, "main;get 1", "cache", holders[i]);
        store_add_lock_wait(window, 1, "main;get 10", "cache", holders[!i]);
        store_add_lock_wait(window, 1, "main;get 100", "cache", i ? NULL : holders[0]);
        ck_assert(writer_add_window(writer, "a", window, &(struct error){0}));
    }
    ck_assert_str_eq(run_ok("stacktap convert store --mode blame -o -").out,
                     "[no known holder] 100\nmain;flush;wait 11\nmain;put 111\n");
}
