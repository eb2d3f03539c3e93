/* From a PID to an SVG, for 5 s of tests/targets/server.c: stacktap beside perf. They take turns.
 */
#include <err.h>
#include <string.h>

#include "base/scope.h"
#include "tests/bench/timed.h"

enum { ROUNDS = 3 };

/* perf samples only time on a CPU, of which a loaded machine leaves the target little. */
enum { LEAST_SAMPLES = 20 };

/* Debian has no stackcollapse-perf.pl; this does the least that such a script must. */
#define FOLDER                                                                  \
    "awk \"/^\\t/ { sub(/[+]0x.*/, e, \\$2); s = s ? \\$2 FS2 s : \\$2; next }" \
    " s { n[s]++; s = e } END { for (s in n) print s, n[s] }\" FS2=\\;"
#define RENDERER "perl /usr/share/perl5/Devel/NYTProf/flamegraph.pl"

/* Both give a frame a title such as "dispatch (495 samples, 50.00%)". */
static void check_picture(const char *svg, const char *who)
{
    static const char title[] = "<title>dispatch (";
    long most = 0;
    for (const char *at = svg; (at = strstr(at, title)); at++) {
        long samples = strtol(at + strlen(title), NULL, 10);
        most = samples > most ? samples : most;
    }
    if (most < LEAST_SAMPLES || !strstr(svg, "qsort") || !strstr(svg, "</svg>"))
        errx(EXIT_FAILURE, "%s's picture lacks names, or has only %ld samples", who, most);
    printf("  %s drew %ld samples\n", who, most);
}

static void time_stacktap(struct timings *timings, pid_t pid, const char *options)
{
    SCOPED(pointer_free)
    char *svg = timings_add(timings, "stacktap record -d 5 %s --format svg -o - %d 2>/dev/null",
                            options, pid);
    check_picture(svg, "stacktap");
}

/* Through a pipe, perf skips its pass for build ids, and leaves no file behind. */
static void time_perf(struct timings *timings, pid_t pid, const char *options)
{
    SCOPED(pointer_free)
    char *svg = timings_add(timings,
                            "sh -c 'perf record -q -F 99 --call-graph dwarf -o - -p %d sleep 5 |"
                            " DEBUGINFOD_URLS= perf script -i - %s | %s | %s'",
                            pid, options, FOLDER, RENDERER);
    check_picture(svg, "perf");
}

void bench_picture(void)
{
    SCOPED(sampled_end) struct sampled target = sampled_start("server 2 1");
    SCOPED(timings_clear) struct timings ours = {0};
    SCOPED(timings_clear) struct timings by_stops = {0};
    SCOPED(timings_clear) struct timings perf = {0};
    SCOPED(timings_clear) struct timings plain_perf = {0};
    for (int round = 0; round < ROUNDS; round++) {
        time_stacktap(&ours, target.pid, "--stop never");
        time_stacktap(&by_stops, target.pid, "");
        time_perf(&perf, target.pid, "");
        time_perf(&plain_perf, target.pid, "--no-inline");
    }
    struct medians medians = timings_print(&ours, "stacktap record --stop never", NULL);
    timings_print(&by_stops, "stacktap record at its defaults", &medians);
    timings_print(&perf, "perf record, perf script, awk and flamegraph.pl", &medians);
    timings_print(&plain_perf, "the same with --no-inline, which names less", &medians);
}
