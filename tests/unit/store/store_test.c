#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/size.h"
#include "store/listing.h"
#include "store/windows.h"
#include "tests/harness/child.h"
#include "tests/harness/require.h"
#include "tests/harness/stores.h"
#include "tests/harness/test.h"

#define NOON store_time("2026-03-01 12:00:00")
#define NOBODY 65534
#define ALL_TIME ((struct store_range){0})

static const struct writer_options no_limits = {.keep = 36500 * DAY, .max_size = GIBIBYTE};

/* The paths in range, one a line, or the error. */
static char *listed(const char *directory, struct store_range range)
{
    SCOPED(listing_clear) struct listing listing = {0};
    struct error error;
    if (!listing_read(&listing, directory, &range, &error))
        return test_format("%s", error.message);
    char *text = test_format("%s", "");
    array_each(entry, listing.entries)
        text = test_format("%s%s\n", text, (char *)test_keep(entry_path(entry)));
    return text;
}

static char *refusal(const char *directory)
{
    struct error error;
    OWNED(writer) *writer = writer_create(directory, &no_limits, NULL, &error);
    return test_format("%s", writer ? "accepted" : error.message);
}

static void add_one(const char *directory, const struct writer_options *options, int64_t time)
{
    struct error error;
    OWNED(writer) *writer = writer_create(directory, options, NULL, &error);
    ck_assert_msg(writer, "%s", error.message);
    store_add_window(writer, "app", 1, time, SECOND, "main 1");
}

TEST(a_repeated_time_replaces_no_window)
{
    OWNED(writer) *writer = store_create("s");
    store_add_window(writer, "app", 1, NOON, 10 * SECOND, "main;work 3\nmain;wait 5");
    store_add_window(writer, "app", 1, NOON, 10 * SECOND, "main;other 3\nmain;wait 5");
    ck_assert_str_eq(listed("s", ALL_TIME),
                     "app/2026-03-01/120000.000Z-span10000-cpu30-wait50.pb.gz\n"
                     "app/2026-03-01/120000.001Z-span10000-cpu30-wait50.pb.gz\n");
    assert_contains(run_ok("zcat s/app/*/120000.000Z* | tr -cd a-z").out, "work");
}

TEST(an_incident_is_two_files_of_one_name)
{
    OWNED(writer) *writer = store_create("s");
    struct error error;
    char *path = test_keep(writer_add_incident(writer, "app", ENTRY_STALL, "words", "{}", &error));
    ck_assert_str_eq(test_read_file(path), "words");
    assert_contains(path, "Z-stall.txt");
    ck_assert_str_eq(test_read_file(test_format("%.*sjson", (int)strlen(path) - 3, path)), "{}");
}

TEST(any_name_gets_a_folder_of_its_own_inside_the_store)
{
    const char *names[] = {"..",
                           ".",
                           "../x",
                           "/a/b",
                           "-rf",
                           "%41",
                           "A",
                           "a\n\xff",
                           "lost+found",
                           ".stacktap-store",
                           test_format("%0255d", 0),
                           test_format("%0300d", 1),
                           test_format("%0300d", 2),
                           test_format("%90s", "/")};
    OWNED(writer) *writer = store_create("s");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        store_add_window(writer, names[i], 1, NOON + (int64_t)i * SECOND, SECOND, "main 1");
    ck_assert_int_eq(atoi(run_ok("ls s/*/*/*.pb.gz | wc -l").out), COUNT_OF(names));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        SCOPED(listing_clear) struct listing listing = {0};
        struct error error;
        ck_assert(listing_read(&listing, "s", &(struct store_range){.target = names[i]}, &error));
        ck_assert_uint_eq(arrlenu(listing.targets), COUNT_OF(names));
        ck_assert_uint_eq(arrlenu(listing.entries), 1);
        ck_assert_int_eq(listing.entries[0].time, NOON + (int64_t)i * SECOND);
        if (i < COUNT_OF(names) - 3)
            ck_assert_str_eq(listing.entries[0].target, names[i]);
    }
}

TEST(a_range_takes_each_window_that_reaches_into_it)
{
    OWNED(writer) *writer = store_create("s");
    int64_t day = 86400 * SECOND;
    store_add_window(writer, "slow", 1, NOON - 3 * day, 4 * day, "main 1");
    store_add_incident("s", "slow", ENTRY_STALL, NOON - day, "", "");
    for (int i = -1; i < 3; i++)
        store_add_window(writer, "app", 1, NOON + i * SECOND, SECOND, "main 1");
    ck_assert_str_eq(listed("s", (struct store_range){NOON, NOON + 2 * SECOND, NULL}),
                     "slow/2026-02-26/120000.000Z-span345600000-cpu10-wait0.pb.gz\n"
                     "app/2026-03-01/120000.000Z-span1000-cpu10-wait0.pb.gz\n"
                     "app/2026-03-01/120001.000Z-span1000-cpu10-wait0.pb.gz\n");
}

TEST(days_far_from_a_range_are_not_opened)
{
    for (int day = -2; day <= 1; day++)
        add_one("s", &no_limits, NOON + SECOND * 86400 * day);
    run_ok("chmod -R a+rX . && chmod 0 s/app/2026-02-27 s/app/2026-03-02");
    ck_assert(geteuid() != 0 || seteuid(NOBODY) == 0);
    char *near = listed("s", (struct store_range){NOON, NOON + SECOND, NULL});
    char *all = listed("s", ALL_TIME);
    ck_assert_int_eq(seteuid(getuid()), 0);
    run_ok("chmod 700 s/app/*");
    ck_assert_str_eq(near, "app/2026-03-01/120000.000Z-span1000-cpu10-wait0.pb.gz\n");
    assert_contains(all, "Permission denied");
}

TEST(a_store_of_format_1_still_opens)
{
    run_ok("base64 -d %s | tar xz", test_source("tests/fixtures/store-1.tar.gz.base64"));
    SCOPED(listing_clear) struct listing listing = {0};
    struct error error;
    ck_assert(listing_read(&listing, "store", &ALL_TIME, &error));
    ck_assert_str_eq(listing.targets[0], "my app");
    ck_assert_str_eq(listed("store", ALL_TIME),
                     "my%20app/2026-03-01/235955.000Z-span10000-cpu30-wait50.pb.gz\n"
                     "my%20app/2026-03-02/000005.000Z-span10000-cpu70-wait0.pb.gz\n"
                     "my%20app/2026-03-02/000009.000Z-deadlock.txt\n"
                     "my%20app/2026-03-02/000009.000Z-deadlock.json\n");
    OWNED(profile) *profile = windows_read("store", listing.entries, 0, false, NULL, NULL);
    int64_t count = 0;
    array_each(sample, profile->samples)
        count += sample->count;
    ck_assert_int_eq(count, 15);
    run_ok("chown -R %d store", geteuid());
    ck_assert_str_eq(refusal("store"), "accepted");
}

TEST(a_store_of_format_1_is_continued_in_format_2)
{
    run_ok("base64 -d %s | tar xz && chown -R %d store && touch store/notes",
           test_source("tests/fixtures/store-1.tar.gz.base64"), geteuid());
    char *entries = listed("store", ALL_TIME), *sums = run_ok("cksum store/*/*/*").out;
    const char *old_range = "stacktap convert store --until 2026-03-03T00:00Z --mode cpu -o - 2>&1";
    char *stacks = run_ok("%s", old_range).out;
    ck_assert_str_eq(test_read_file("store/.stacktap-store"), "stacktap store 1\n");

    OWNED(writer) *writer = store_create("store");
    ck_assert_str_eq(test_read_file("store/.stacktap-store"), "stacktap store 2\n");
    store_add_window(writer, "my app", 1, NOON + 2 * DAY, SECOND, "work 3\nwait 5\nqueued 7");
    ck_assert_str_eq(
        listed("store", ALL_TIME),
        test_format("%smy%%20app/2026-03-03/120000.000Z-span1000-cpu30-wait50-queued70.pb.gz\n",
                    entries));
    assert_contains(run_ok("cksum store/*/*/*").out, sums);
    ck_assert_str_eq(run_ok("%s", old_range).out, stacks);
    struct result both = run_ok("stacktap convert store --mode queued -o -");
    ck_assert_str_eq(both.out, "queued 7\n");
    assert_contains(both.err, "queued time counts as running in the 2 windows of format 1");
}

TEST(a_later_format_is_neither_read_nor_written)
{
    add_one("s", &no_limits, NOON);
    test_write_file("s/.stacktap-store", "stacktap store 3\r\n");
    assert_contains(listed("s", ALL_TIME), "format 3");
    assert_contains(refusal("s"), "use a newer stacktap");
}

TEST(a_copy_without_dot_files_is_a_store_and_other_directories_are_not)
{
    add_one("s", &no_limits, NOON);
    run_ok("mkdir -p copy logs/app/2026-03-01 && cp -r s/* copy && touch logs/app/2026-03-01/log");
    ck_assert_str_eq(listed("copy", ALL_TIME), listed("s", ALL_TIME));
    ck_assert_str_eq(refusal("copy"), "accepted");
    assert_contains(listed("logs", ALL_TIME), "no store");
    ck_assert_str_eq(refusal("empty"), "accepted");
    ck_assert_str_eq(listed("empty", ALL_TIME), "");
}

TEST(a_reader_without_rights_is_told_the_owner_and_the_remedy)
{
    require_root();
    add_one("s", &no_limits, NOON);
    add_one("shared", &(struct writer_options){no_limits.keep, no_limits.max_size, true, NOBODY},
            NOON);
    run_ok("chmod a+rx .");
    ck_assert(setegid(NOBODY) == 0 && seteuid(NOBODY) == 0);
    char *private = listed("s", ALL_TIME), *shared = listed("shared", ALL_TIME);
    int lock = open("shared/.stacktap-lock", O_RDONLY);
    ck_assert(seteuid(0) == 0 && setegid(0) == 0);
    assert_contains(private, "belongs to root");
    assert_contains(private, "--group");
    assert_contains(shared, "120000.000Z");
    ck_assert_int_eq(lock, -1);
}

TEST(folders_that_only_root_may_read_stop_neither_writer_nor_reader)
{
    require_root();
    run_ok("chmod a+rx . && mkdir s && mkdir -m 700 s/lost+found s/snapshots && chown %d s",
           NOBODY);
    ck_assert_int_eq(seteuid(NOBODY), 0);
    add_one("s", &no_limits, NOON);
    add_one("s", &no_limits, NOON + SECOND);
    char *all = listed("s", ALL_TIME),
         *named = listed("s", (struct store_range){.target = "snapshots"});
    SCOPED(listing_clear) struct listing listing = {0};
    listing_read(&listing, "s", &ALL_TIME, &(struct error){0});
    ck_assert_int_eq(seteuid(0), 0);
    assert_contains(all, "120001.000Z");
    assert_contains(named, "Permission denied");
    ck_assert_uint_eq(arrlenu(listing.unreadable), 1);
    ck_assert_str_eq(listing.unreadable[0], "snapshots");
}

static char *modes(void)
{
    return run_ok("find s ! -name .stacktap-lock -printf '%%y%%m\\n' | sort -u | xargs").out;
}

TEST_EACH(modes_follow_the_option_and_not_the_umask, 2)
{
    struct writer_options shared = {no_limits.keep, no_limits.max_size, true,
                                    geteuid() ? getegid() : 4242};
    umask(_i ? 0277 : 0);
    add_one("s", &no_limits, NOON);
    umask(_i ? 077 : 0);
    ck_assert_str_eq(modes(), "d700 f600\n");
    add_one("s", &shared, NOON + 86400 * SECOND);
    ck_assert_str_eq(modes(), "d750 f640\n");
    ck_assert_str_eq(run_ok("find s ! -name .stacktap-lock ! -gid %d", shared.group).out, "");
    add_one("s", &no_limits, NOON);
    ck_assert_str_eq(modes(), "d700 f600\n");
}

static const struct {
    const char *setup, *message;
} unfit[] = {
    {"touch d/thesis.tex", "such as 'thesis.tex'"}, {"mkdir d/photos", "such as 'photos'"},
    {"chmod 1777 d", "anyone may write"},           {"ln -s d home", "your home directory"},
    {"chown 4242 d", "belongs to user 4242"},
};

TEST_EACH(a_directory_with_another_use_is_refused_untouched, COUNT_OF(unfit))
{
    if (strstr(unfit[_i].setup, "chown"))
        require_root();
    setenv("HOME", "home", true);
    char *before = run_ok("mkdir -m 755 d && %s && find d -printf '%%p %%m '", unfit[_i].setup).out;
    assert_contains(refusal("d"), unfit[_i].message);
    ck_assert_str_eq(run_ok("find d -printf '%%p %%m '").out, before);
}

TEST(links_in_a_store_are_not_followed)
{
    add_one("other", &no_limits, NOON);
    OWNED(writer) *writer = store_create("s");
    run_ok("ln -s ../other/app s/app && mkdir -p s/b s/c/2026-03-01 && "
           "ln -s $PWD/other/app/* s/b && ln -s /etc/passwd s/c/2026-03-01/120000.000Z-stall.txt");
    ck_assert_str_eq(listed("s", ALL_TIME), "");
    OWNED(profile) *window = store_window(1, NOON, SECOND, "main 2");
    struct error error;
    ck_assert(!writer_add_window(writer, "app", window, &error));
    ck_assert(!writer_add_window(writer, "b", window, &error));
    assert_contains(error.message, "move it away");
    assert_lacks(listed("other", ALL_TIME), "cpu20");
}

/* A process that has the store, and has forked a worker that outlives it. */
static pid_t start_holder(void)
{
    int ready[2];
    ck_assert_int_eq(pipe(ready), 0);
    pid_t holder = fork();
    if (holder == 0) {
        store_create("s");
        if (fork() == 0 && write(ready[1], "", 1) != 1)
            _exit(1);
        sleep(30);
        _exit(0);
    }
    close(ready[1]);
    ck_assert_int_eq(read(ready[0], &(char){0}, 1), 1);
    return holder;
}

TEST(a_second_writer_is_refused_until_the_first_is_killed)
{
    pid_t holder = start_holder();
    run_ok("touch s/.stacktap-draft s/.stacktap-draft-2 && mkdir s/.stacktap-draft-folder");
    assert_contains(refusal("s"), test_format("(process %d)", holder));
    ck_assert_int_eq(access("s/.stacktap-draft", F_OK), 0);
    kill(holder, SIGKILL);
    ck_assert_str_eq(refusal("s"), "accepted");
    ck_assert_str_eq(run_ok("ls -A s").out, ".stacktap-lock\n.stacktap-store\n");
    waitpid(holder, NULL, 0);
}

TEST(a_store_that_is_deleted_is_made_again)
{
    OWNED(writer) *writer = store_create("s");
    run_ok("rm -r s");
    writer_trim(writer);
    store_add_window(writer, "app", 1, NOON, SECOND, "main 1");
    assert_contains(listed("s", ALL_TIME), "120000.000Z");
}

TEST(a_full_disk_leaves_nothing_behind_and_is_survived)
{
    run_ok("mkdir disk");
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("tmpfs", "disk", "tmpfs", 0, "size=256k") != 0)
        test_skip("mounting a small file system needs CAP_SYS_ADMIN");
    OWNED(writer) *writer = store_create("disk/s");
    OWNED(profile) *window = store_window(1, NOON, SECOND, "main 1");
    run("cat /dev/zero >disk/filler");
    struct error error;
    ck_assert(!writer_add_window(writer, "app", window, &error));
    assert_contains(error.message, "free some space");
    ck_assert_str_eq(run_ok("ls -A disk/s").out, ".stacktap-lock\n.stacktap-store\n");
    run_ok("rm disk/filler");
    ck_assert(writer_add_window(writer, "app", window, &error));
    umount2("disk", MNT_DETACH);
}

TEST(an_incident_that_fits_only_by_half_leaves_nothing_behind)
{
    OWNED(writer) *writer = store_create("s");
    const char *text = test_format("%9000s", "");
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){5000, usual.rlim_max});
    struct error error;
    char *path = writer_add_incident(writer, "app", ENTRY_DEADLOCK, text, "{}", &error);
    setrlimit(RLIMIT_FSIZE, &usual);
    ck_assert_ptr_null(path);
    ck_assert_str_eq(run_ok("ls -A s").out, ".stacktap-lock\n.stacktap-store\n");
    path = test_keep(writer_add_incident(writer, "app", ENTRY_DEADLOCK, text, "{}", &error));
    ck_assert_str_eq(test_read_file(path), text);
}
