/* Draws large folded files, beside flamegraph.pl. Pictures go to a pipe, and are checked. */
#include <err.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/scope.h"
#include "tests/bench/bench.h"
#include "tests/bench/made_stacks.h"
#include "tests/bench/timed.h"

#define PEER "perl /usr/share/perl5/Devel/NYTProf/flamegraph.pl"

enum { STACKS = 100000, ROUNDS = 7, LARGE_ROUNDS = 3, FEWEST_FRAMES = 1000 };

/* The peer takes tens of seconds a round. It sorts the lines itself, whatever their order. */
static const struct input {
    const char *title;
    struct made_stacks shape;
    int peer_rounds;
} inputs[] = {
    {"long shared prefixes, sorted", {STACKS, .is_sorted = true}, 1},
    {"long shared prefixes, unsorted", {.count = STACKS}, 1},
    {"bushy, sorted", {STACKS, .is_bushy = true, .is_sorted = true}, 1},
    {"bushy, unsorted", {STACKS, .is_bushy = true}, 0},
};

/* Gives the sum of the counts. */
static long make_input(const struct input *input, const char *path)
{
    /* In a child, since a command's peak memory counts what it was forked from. */
    pid_t maker = fork();
    if (maker < 0)
        err(EXIT_FAILURE, "fork");
    if (maker == 0) {
        made_stacks_write(&input->shape, path);
        exit(EXIT_SUCCESS);
    }
    bench_wait(maker);

    SCOPED(stream_close) FILE *file = fopen(path, "re");
    if (!file)
        err(EXIT_FAILURE, "%s", path);
    SCOPED(pointer_free) char *line = NULL;
    long lines = 0, total = 0;
    for (size_t size = 0; getline(&line, &size, file) > 0; lines++) {
        const char *space = strrchr(line, ' ');
        total += space ? strtol(space, NULL, 10) : 0;
    }
    printf("%ld stacks, %.0f MB, %s\n", lines, (double)ftell(file) / 1e6, input->title);
    return total;
}

/* The peer writes its counts with commas. */
static long count_of_root(const char *svg)
{
    const char *title = strstr(svg, "<title>all (");
    long count = 0;
    for (const char *at = title ? title + strlen("<title>all (") : ""; *at && *at != ' '; at++)
        count = *at == ',' ? count : count * 10 + (*at - '0');
    return count;
}

static void draw(struct timings *timings, const char *program, const char *path, long total)
{
    SCOPED(pointer_free) char *svg = timings_add(timings, "%s '%s'", program, path);
    int frames = timed_count(svg, "<title>");
    if (count_of_root(svg) != total || frames < FEWEST_FRAMES || !strstr(svg, "</svg>"))
        errx(EXIT_FAILURE, "%s drew %d frames and %ld of %ld samples", program, frames,
             count_of_root(svg), total);
}

/* The ratios are to `base`, unless that is NULL. */
static struct medians measure(const struct input *input, int rounds, const char *path,
                              const struct medians *base)
{
    long total = make_input(input, path);
    SCOPED(timings_clear) struct timings ours = {0};
    SCOPED(timings_clear) struct timings peer = {0};
    for (int round = 0; round < rounds; round++) {
        draw(&ours, "stacktap flamegraph", path, total);
        if (round < input->peer_rounds)
            draw(&peer, PEER, path, total);
    }
    struct medians medians =
        timings_print(&ours, base ? "stacktap, beside itself on a tenth" : "stacktap", base);
    if (input->peer_rounds > 0)
        timings_print(&peer, "flamegraph.pl", &medians);
    return medians;
}

void bench_svg(void)
{
    const char *parent = getenv("TMPDIR");
    SCOPED(pointer_free)
    char *path = memory_format("%s/stacktap-svg-XXXXXX", parent ? parent : "/tmp");
    SCOPED(fd_close) int fd = mkstemp(path);
    if (fd < 0)
        err(EXIT_FAILURE, "%s", path);
    struct medians usual = measure(&inputs[0], ROUNDS, path, NULL);
    for (size_t i = 1; i < COUNT_OF(inputs); i++)
        measure(&inputs[i], ROUNDS, path, NULL);

    struct input large = {.title = inputs[0].title, .shape = inputs[0].shape};
    large.shape.count *= 10;
    measure(&large, LARGE_ROUNDS, path, &usual);
    unlink(path);
}
