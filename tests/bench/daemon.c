/* What the daemon costs at its default settings, on tests/targets/server.c. */
#include <err.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/scope.h"
#include "store/listing.h"
#include "tests/bench/sampled.h"

#define WINDOW (10 * SECOND)

enum { DEFAULT_SECONDS = 100 };

static void print_store(const char *store)
{
    SCOPED(listing_clear) struct listing listing = {0};
    struct error error;
    if (!listing_read(&listing, store, &(struct store_range){0}, &error))
        errx(EXIT_FAILURE, "%s", error.message);
    double windows = 0, bytes = 0, disk = 0, cpu = 0, queued = 0, wait = 0;
    array_each(entry, listing.entries) {
        SCOPED(pointer_free) char *relative = entry_path(entry);
        SCOPED(pointer_free) char *path = memory_format("%s/%s", store, relative);
        struct stat file;
        if (entry->span != WINDOW || stat(path, &file) != 0)
            continue;
        windows++;
        bytes += (double)file.st_size;
        disk += (double)file.st_blocks * S_BLKSIZE;
        cpu += (double)entry->cpu / WINDOW;
        queued += (double)entry->queued / WINDOW;
        wait += (double)entry->wait / WINDOW;
    }
    if (windows == 0)
        errx(EXIT_FAILURE, "no whole window was saved");
    double scale = (double)DAY / WINDOW / windows / 1e6;
    printf("  %-24s %9.1f MB a day on disk  (%.1f MB in the files; %.0f whole windows)\n", "store",
           disk * scale, bytes * scale, windows);
    printf("  %-24s %9.1f running, %.1f queued, %.1f waiting\n", "threads in a window",
           cpu / windows, queued / windows, wait / windows);
}

void bench_daemon(void)
{
    int64_t length = sampled_length(DEFAULT_SECONDS);
    char folder[] = "/tmp/stacktap-bench-XXXXXX";
    if (!mkdtemp(folder))
        err(EXIT_FAILURE, "cannot prepare");

    /* Give the target by name, so that scanning for it is part of the cost. */
    SCOPED(pointer_free)
    char *command = memory_format("sh -c 'ln -s \"$(command -v server)\" %1$s/bench-%2$d && "
                                  "exec %1$s/bench-%2$d 100 2 service'",
                                  folder, getpid());
    SCOPED(stream_close) FILE *output = NULL;
    pid_t server = bench_start(command, &output);
    char line[64];
    if (!fgets(line, sizeof line, output))
        errx(EXIT_FAILURE, "the target did not start");

    SCOPED(pointer_free) char *store = memory_format("%s/store", folder);
    SCOPED(pointer_free)
    char *start = memory_format("stacktap daemon --dir %s bench-%d 2>/dev/null", store, getpid());
    int64_t started_at = clock_now();
    pid_t daemon = bench_start(start, NULL);
    usage_watch_memory(daemon);
    sampled_sleep(length);
    kill(daemon, SIGTERM);
    struct usage usage = usage_reap(daemon);
    double elapsed = (double)(clock_now() - started_at) / SECOND;
    kill(server, SIGTERM);
    bench_wait(server);

    printf("  %-24s %9.2f %% of a core  (over %.0f s, with its start and its workers)\n", "CPU",
           100 * usage.cpu_seconds / elapsed, elapsed);
    printf("  %-24s %9.1f MB  (PSS with its workers; their RSS adds up to %.1f MB)\n",
           "peak memory", usage.proportional_megabytes, usage.resident_megabytes);
    print_store(store);
    SCOPED(pointer_free) char *removal = memory_format("rm -r %s", folder);
    bench_wait(bench_start(removal, NULL));
}
