/* Holds scrapes to the rules of Parca (pkg/parcacol/querier.go, pkg/normalizer/) and of Pyroscope
 * (pkg/validation/, with its default limits). They are decoded without our own reader. */
#include <locale.h>
#include <signal.h>

#include "base/array.h"
#include "base/duration.h"
#include "profile/formats/pprof.pb-c.h"
#include "tests/harness/serving.h"
#include "tests/harness/stores.h"
#include "tests/harness/test.h"

/* Takes the windows, which may be two: of "web", and of "db". The result is valid until the next.
 */
static const Pprof__Profile *scrape(const char *parameters, struct profile *web, struct profile *db)
{
    OWNED(writer) *writer = store_create("store");
    struct server server = server_start("stacktap serve store");
    int fd = server_ask(&server, test_format("/debug/pprof/profile?seconds=1&%s", parameters));
    server_get(&server, "/page.css", 200); /* so the scrape has begun */
    kill(server.child.pid, SIGSTOP);
    int64_t start = clock_read(CLOCK_REALTIME) + 2 * MILLISECOND - SECOND;
    struct profile *windows[] = {web, db};
    for (size_t i = 0; i < COUNT_OF(windows) && windows[i]; i++) {
        windows[i]->start_time = start;
        ck_assert(writer_add_window(writer, i ? "db" : "web", windows[i], &(struct error){0}));
        profile_destroy(windows[i]);
    }
    kill(server.child.pid, SIGCONT);
    ck_assert_int_eq(reply_read(fd).status, 200);
    ck_assert_str_eq(server_stop(&server), "");

    size_t size = strtoul(run_ok("gzip -dc <body >unpacked && wc -c <unpacked").out, NULL, 10);
    ck_assert_uint_le(size, 4 << 20);
    SCOPED(pointer_free) uint8_t *bytes = memory_allocate(size, 1);
    SCOPED(stream_close) FILE *file = fopen("unpacked", "re");
    ck_assert_uint_eq(fread(bytes, 1, size, file), size);
    static Pprof__Profile *latest;
    pprof__profile__free_unpacked(latest, NULL);
    latest = pprof__profile__unpack(NULL, size, bytes);
    ck_assert_ptr_nonnull(latest);
    return latest;
}

static char *text_of(const Pprof__Profile *profile, uint64_t id)
{
    ProtobufCBinaryData text = profile->strings[id];
    return test_format("%.*s", (int)text.len, text.len ? (char *)text.data : "");
}

static bool text_is(const Pprof__Profile *profile, uint64_t id, const char *text)
{
    ProtobufCBinaryData own = profile->strings[id];
    return own.len == strlen(text) && memcmp(own.data, text, own.len) == 0;
}

static void assert_pyroscope_accepts(const Pprof__Profile *profile)
{
    ck_assert_uint_le(profile->n_samples, 16000);
    ck_assert_ptr_nonnull(setlocale(LC_CTYPE, "C.UTF-8"));
    for (size_t id = 0; id < profile->n_strings; id++)
        if (mbstowcs(NULL, text_of(profile, id), 0) == (size_t)-1 ||
            profile->strings[id].len > 65535)
            ck_abort_msg("string %zu is too long, or not UTF-8", id);
    for (size_t i = 0; i < profile->n_samples; i++)
        for (size_t j = 0; j < profile->samples[i]->n_labels; j++)
            if (profile->strings[profile->samples[i]->labels[j]->value_text].len > 2048)
                ck_abort_msg("a label of sample %zu is too long", i);
}

/* In periods: by the second column, and as Parca reckons it from the first. */
struct total {
    double time, counted;
};

/* Of the stacks that start with `path`, such as "web;main". It reads no label, as Parca keeps none.
 */
static struct total total_under(const Pprof__Profile *profile, const char *path)
{
    SCOPED(array_free) char **names = NULL;
    for (char *rest = test_format("%s", path); rest;)
        arrput(names, strsep(&rest, ";"));
    struct total total = {0};
    for (size_t i = 0; i < profile->n_samples; i++) {
        const Pprof__Sample *sample = profile->samples[i];
        bool matches = sample->n_location_ids >= arrlenu(names);
        for (size_t level = 0; matches && level < arrlenu(names); level++) {
            uint64_t location = sample->location_ids[sample->n_location_ids - 1 - level];
            uint64_t function = profile->locations[location - 1]->lines[0]->function_id;
            matches = text_is(profile, profile->functions[function - 1]->name_text, names[level]);
        }
        if (matches) {
            total.counted += (double)(sample->values[0] * profile->period);
            total.time += (double)sample->values[1];
        }
    }
    return (struct total){total.time / STORE_PERIOD, total.counted / STORE_PERIOD};
}

static void assert_total(const Pprof__Profile *profile, const char *path, double periods)
{
    struct total total = total_under(profile, path);
    ck_assert_double_eq_tol(total.time, periods, 1e-6);
    ck_assert_double_eq_tol(total.counted, periods, 1);
}

/* `count` lines of `stem`, a number and `ending`, and then `last`. */
static struct profile *numbered_window(int count, const char *stem, const char *ending,
                                       const char *last)
{
    SCOPED(pointer_free) char *folded = NULL;
    size_t size;
    FILE *stream = memory_open_stream(&folded, &size);
    for (int i = 0; i < count; i++)
        fprintf(stream, "%s%d%s\n", stem, i, ending);
    fputs(last, stream);
    memory_close_stream(stream);
    return store_window(7, 0, SECOND, folded);
}

IDLE_TEST(count_times_period_is_the_time_of_each_target_under_its_own_root)
{
    struct profile *slowed = store_window(7, 0, SECOND, "main;work 49\ncut 1");
    slowed->samples[0].weight = 802.0 * STORE_PERIOD;
    slowed->samples[1].labels.walk_end = WALK_NO_RULE;
    struct profile *calibrated = numbered_window(1000, "main;brief", " 1", "");
    array_each(sample, calibrated->samples)
        sample->weight = 0.3 * STORE_PERIOD;
    const Pprof__Profile *profile = scrape("", slowed, calibrated);
    assert_total(profile, "web", 803);
    assert_total(profile, "web;main;work", 802);
    assert_total(profile, "web;[truncated];cut", 1);
    assert_total(profile, "db;main", 300);
    assert_contains(run_ok("stacktap convert body -o -").out, "web;main;work 802\n");
}

IDLE_TEST(no_name_makes_pyroscope_reject_a_scrape)
{
    struct profile *window =
        store_window(7, 0, SECOND, test_format("größe;bad\xff 1\né%070000d 2\nmain 4", 0));
    window->command = profile_add_string(window, "web \xe9");
    window->samples[0].labels.thread = profile_add_string(window, "работник-1\xd0");
    window->samples[1].labels.thread = profile_add_string(window, test_format("%03000d", 0));
    const Pprof__Profile *profile = scrape("threads=1", window, NULL);
    assert_pyroscope_accepts(profile);
    assert_total(profile, "web", 7);
    assert_total(profile, "web;größe;bad\ufffd", 1);
    run_ok("grep -aq 'работник-1\ufffd' unpacked");
}

TEST(too_many_stacks_lose_their_lightest_ends_but_no_time)
{
    const Pprof__Profile *profile =
        scrape("mode=wall", numbered_window(30000, "main;serve;f", " 1", "main;hot;leaf 500"),
               store_window(8, 0, SECOND, "main;rare_wait 1"));
    assert_pyroscope_accepts(profile);
    ck_assert_uint_gt(profile->n_samples, 12000);
    assert_total(profile, "web", 30500);
    assert_total(profile, "web;main;serve", 30000);
    assert_total(profile, "web;main;hot;leaf", 500);
    assert_total(profile, "db", 1);
    ck_assert_double_ge(total_under(profile, "web;main;serve;[other]").time, 14000);
}

TEST(long_names_are_pruned_to_the_size_limit)
{
    const Pprof__Profile *profile = scrape(
        "", numbered_window(3000, "main;f", test_format("<%02000d> 2", 0), "main;hot 9"), NULL);
    assert_pyroscope_accepts(profile);
    ck_assert_uint_gt(profile->n_samples, 1500);
    assert_total(profile, "web;main", 6009);
    assert_total(profile, "web;main;hot", 9);
}

TEST(too_many_threads_lose_their_names_before_any_stack)
{
    struct profile *window = store_window(7, 0, SECOND, "main;work 1");
    struct profile_sample sample = window->samples[0];
    for (int i = 1; i < 17000; i++) {
        sample.labels.thread = profile_add_string(window, test_format("pool-%d", i));
        profile_add_sample(window, sample);
    }
    const Pprof__Profile *profile = scrape("threads=1", window, NULL);
    assert_pyroscope_accepts(profile);
    assert_total(profile, "web;main;work", 17000);
}
