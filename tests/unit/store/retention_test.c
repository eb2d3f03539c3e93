#include <fcntl.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/size.h"
#include "store/folder.h"
#include "store/listing.h"
#include "store/retention.h"
#include "tests/harness/child.h"
#include "tests/harness/stores.h"
#include "tests/harness/test.h"

#define ONE_YEAR (365 * DAY)
#define START store_time("2026-03-01 00:00:00")

static const char *warnings = "";
static const struct warner warner = {test_note_warning, &warnings};

/* A window of a second, as a writer whose clock says `time` leaves it, but unsynced. */
static struct store_entry make_window(const char *target, int64_t time, size_t size)
{
    struct store_entry entry = {.target = target, .time = time - SECOND, .span = SECOND};
    const char *folder = test_format("s/%s", target);
    mkdir("s", 0700);
    mkdir(folder, 0700);
    mkdir(test_format("%s/%s", folder, entry_day_folder(entry.time).text), 0700);
    const char *path = test_format("s/%s", (char *)test_keep(entry_path(&entry)));
    test_write_file(path, test_format("%*s", (int)size, ""));
    const struct timespec times[] = {duration_to_timespec(time), duration_to_timespec(time)};
    utimensat(AT_FDCWD, path, times, 0);
    return entry;
}

static struct retention *retain(int64_t keep, int64_t max_size)
{
    return retention_create(folder_open(AT_FDCWD, "s"), keep, max_size, &warner);
}

/* Adds a window and trims, as the daemon does. */
static void tick(struct retention *retention, int64_t wall, int64_t steady)
{
    struct store_entry entry = make_window("new", wall, 1);
    const char *path = test_format("s/%s", (char *)test_keep(entry_path(&entry)));
    retention_add(retention, &entry, folder_disk_use(AT_FDCWD, path), 0);
    retention_trim(retention, (struct clocks){wall, steady});
}

static int count_of(const char *pattern)
{
    return atoi(run_ok("find s -type f -path '%s' | wc -l", pattern).out);
}

static int64_t disk_use(void)
{
    return atoll(run_ok("du -sB1 s").out);
}

/* A window for each of the ten hours up to `end`. */
static void make_history(const char *target, int64_t end)
{
    for (int i = 0; i < 10; i++)
        make_window(target, end - i * HOUR, 1);
}

TEST(old_entries_and_their_folders_go_and_nothing_else)
{
    make_history("app", START + 9 * HOUR);
    make_window("gone", START - ONE_YEAR, 1);
    make_window("mixed", START - ONE_YEAR, 1);
    store_add_incident("s", "gone", ENTRY_STALL, START, "text", "{}");
    run_ok("mkdir s/empty && touch s/notes && cp -r s/gone outside && ln -s ../outside s/link && "
           "cd s/mixed/* && for f in *; do cp $f $f.bak; ln -s $f.bak 000000.000Z-stall.txt; done");
    OWNED(retention) *retention = retain(2 * HOUR, GIBIBYTE);
    retention_trim(retention, (struct clocks){START + 9 * HOUR, 0});
    ck_assert_int_eq(count_of("s/app/*"), 3);
    ck_assert_str_eq(run_ok("ls s | xargs").out, "app empty link mixed notes\n");
    ck_assert_str_eq(run_ok("ls s/mixed/* | sed 's/.*[.]//' | xargs").out, "txt bak\n");
    ck_assert_str_eq(run_ok("find outside -type f | wc -l").out, "3\n");
    ck_assert_str_eq(warnings, "");
}

TEST(a_step_forward_ages_nothing)
{
    make_history("old", START);
    OWNED(retention) *retention = retain(12 * HOUR, GIBIBYTE);
    tick(retention, START, 0);
    for (int hour = 1; hour <= 30; hour++) {
        tick(retention, START + ONE_YEAR + hour * HOUR, hour * HOUR);
        ck_assert_int_eq(count_of("s/old/*"), hour <= 3 ? 10 : hour <= 13 ? 13 - hour : 0);
    }
    ck_assert_int_eq(count_of("s/new/*"), 13);
}

TEST(a_clock_that_is_ahead_at_the_start_wipes_nothing)
{
    make_history("old", START);
    OWNED(retention) *retention = retain(12 * HOUR, GIBIBYTE);
    retention_trim(retention, (struct clocks){START + ONE_YEAR, 0});
    assert_contains(warnings, "in case the clock is wrong");
    tick(retention, START + ONE_YEAR + HOUR, HOUR);
    ck_assert_int_eq(count_of("s/old/*"), 10);
    tick(retention, START + ONE_YEAR + 13 * HOUR, 13 * HOUR);
    ck_assert_int_eq(count_of("s/old/*"), 0);
}

TEST(restarts_after_a_step_forward_neither_hasten_nor_delay_expiry)
{
    make_history("old", START);
    for (int hour = 0; hour <= 13; hour++) {
        OWNED(retention) *retention = retain(12 * HOUR, GIBIBYTE);
        tick(retention, START + ONE_YEAR + hour * HOUR, 0);
        ck_assert_int_eq(count_of("s/old/*"), hour <= 3 ? 10 : 13 - hour);
    }
}

TEST(a_clock_that_is_behind_for_a_while_wipes_nothing)
{
    make_history("old", START);
    OWNED(retention) *retention = retain(12 * HOUR, GIBIBYTE);
    tick(retention, HOUR, 0);
    tick(retention, START + HOUR, HOUR);
    ck_assert_int_eq(count_of("s/old/*"), 10);
}

TEST(future_files_expire_even_across_restarts)
{
    make_history("future", START + ONE_YEAR);
    for (int hour = 0; hour <= 4; hour++) {
        OWNED(retention) *retention = retain(3 * HOUR, GIBIBYTE);
        tick(retention, START + hour * HOUR, 0);
        ck_assert_int_eq(count_of("s/future/*"), hour <= 3 ? 10 : 0);
    }
}

TEST(future_files_make_room_for_new_ones)
{
    make_history("future", START + ONE_YEAR);
    OWNED(retention) *retention = retain(ONE_YEAR, disk_use());
    for (int i = 1; i <= 20; i++)
        tick(retention, START + i * SECOND, i * SECOND);
    ck_assert_int_eq(count_of("s/future/*"), 0);
    ck_assert_int_ge(count_of("s/new/*"), 9);
}

TEST(a_store_longer_than_the_queue_loses_exactly_its_oldest)
{
    enum { FILES = 4000, KEPT = 500 };
    for (int i = 1; i <= FILES; i++)
        make_window(i % 2 ? "a" : "b", START + i * SECOND, 0);
    OWNED(retention) *retention = retain((KEPT - 1) * SECOND, GIBIBYTE);
    retention_trim(retention, (struct clocks){START + FILES * SECOND, 0});
    SCOPED(listing_clear) struct listing listing = {0};
    struct error error;
    ck_assert(listing_read(&listing, "s", &(struct store_range){0}, &error));
    ck_assert_uint_eq(arrlenu(listing.entries), KEPT);
    ck_assert_int_eq(listing.entries[0].time, START + (FILES - KEPT) * SECOND);
}

TEST(a_trim_does_not_scan_the_store_each_time)
{
    make_history("old", START);
    OWNED(retention) *retention = retain(12 * HOUR, GIBIBYTE);
    tick(retention, START, 0);
    make_window("unseen", START - ONE_YEAR, 1);
    tick(retention, START + 5 * HOUR, 5 * HOUR);
    ck_assert_int_eq(count_of("s/old/*"), 8);
    ck_assert_int_eq(count_of("s/unseen/*"), 1);
    tick(retention, START + 6 * HOUR, 6 * HOUR);
    ck_assert_int_eq(count_of("s/unseen/*"), 0);
}

TEST(room_that_somebody_else_made_is_used)
{
    make_history("old", START);
    make_window("new", START, 1);
    OWNED(retention) *retention = retain(ONE_YEAR, disk_use());
    retention_trim(retention, (struct clocks){START, 0});
    run_ok("rm $(ls s/old/*/* | head -5)");
    for (int i = 1; i <= 5; i++)
        tick(retention, START + i * SECOND, i * SECOND);
    ck_assert_int_ge(count_of("s/old/*"), 4);
}

static struct writer *writer_of_size(int64_t max_size)
{
    struct writer_options options = {.keep = 100 * ONE_YEAR, .max_size = max_size};
    struct error error;
    struct writer *writer = writer_create("s", &options, &warner, &error);
    ck_assert_msg(writer, "%s", error.message);
    return writer;
}

static void add_incident(struct writer *writer)
{
    struct error error;
    ck_assert(test_keep(writer_add_incident(writer, "app", ENTRY_STALL, "text", "{}", &error)));
    writer_trim(writer);
}

TEST(the_size_holds_as_du_counts_it_and_an_incident_outlasts_windows)
{
    store_add_incident("s", "app", ENTRY_DEADLOCK, START - ONE_YEAR, "text", "{}");
    OWNED(writer) *writer = writer_of_size(100 * KIBIBYTE);
    for (int i = 0; i < 40; i++) {
        store_add_window(writer, i % 2 ? "app" : "db", 1, START + 5 * HOUR * i, SECOND, "a 1");
        writer_trim(writer);
        ck_assert_int_le(disk_use(), 100 * KIBIBYTE);
    }
    ck_assert_int_ge(disk_use(), 88 * KIBIBYTE);
    ck_assert_int_eq(count_of("*deadlock*"), 2);
    ck_assert_int_eq(count_of("*2026-03-01*"), 0);
    ck_assert_str_eq(warnings, "");
}

TEST(a_flood_of_incidents_leaves_most_windows)
{
    OWNED(writer) *writer = writer_of_size(128 * KIBIBYTE);
    for (int i = 0; i < 30; i++)
        store_add_window(writer, "app", 1, START + i * SECOND, SECOND, "a 1");
    for (int i = 0; i < 20; i++) {
        add_incident(writer);
        ck_assert_int_eq(count_of("*.txt"), count_of("*.json"));
    }
    ck_assert_int_ge(count_of("*.txt"), 3);
    ck_assert_int_ge(count_of("*.pb.gz"), 16);
}

TEST(the_window_written_last_stays_whatever_its_date_and_the_size)
{
    OWNED(writer) *writer = writer_of_size(1);
    for (int i = 3; i > 0; i--) {
        store_add_window(writer, "app", 1, START + i * SECOND + 7, SECOND, "a 1");
        writer_trim(writer);
        ck_assert_int_eq(count_of("*.pb.gz"), 1);
        ck_assert_int_eq(count_of(test_format("*/00000%d.000Z*", i)), 1);
    }
    writer_destroy(TAKE(writer));
    writer_destroy(writer_of_size(1));
    ck_assert_int_eq(count_of("*.pb.gz"), 1);
    assert_contains(warnings, "over --max-size 1 B");
}
