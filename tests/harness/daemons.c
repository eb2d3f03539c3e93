#include "tests/harness/daemons.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/duration.h"

#define TIMEOUT (30 * SECOND)

const char *daemon_alias(const char *program, const char *stem)
{
    const char *name = test_format("%s%d", stem, getpid());
    run_ok("ln -s \"$(command -v %s)\" %s", program, name);
    return name;
}

static struct child start(const char *prefix, const char *arguments)
{
    struct child daemon = child_start(
        "%s stacktap daemon --dir store -r 200 --budget 50 --window 100ms %s", prefix, arguments);
    daemon_await_log(&daemon, "started: ");
    return daemon;
}

struct child daemon_start(const char *arguments)
{
    return start("", arguments);
}

struct child daemon_start_shimmed(const char *arguments)
{
    run_ok("cc -shared -fPIC -o shim.so '%s'", test_source("tests/sources/daemon_shim.c"));
    /* What a thread's cache holds would count as allocated. */
    return start("env LD_PRELOAD=./shim.so GLIBC_TUNABLES=glibc.malloc.tcache_count=0 "
                 "ASAN_OPTIONS=\"$ASAN_OPTIONS:verify_asan_link_order=0\"",
                 arguments);
}

char *daemon_end(struct child *daemon, int signal_number)
{
    ck_assert_int_eq(kill(daemon->pid, signal_number), 0);
    struct result result = child_finish(daemon);
    ck_assert_msg(result.status == 0, "status %d: %.3000s", result.status, result.err);
    return result.err;
}

static void pause_briefly(const struct child *daemon, int64_t deadline, const char *awaited)
{
    siginfo_t end = {0};
    waitid(P_PID, daemon->pid, &end, WEXITED | WNOHANG | WNOWAIT);
    if (end.si_pid || clock_now() > deadline)
        ck_abort_msg("still no '%s': %.3000s", awaited, test_read_file(daemon->err_path));
    usleep(5000);
}

void daemon_await_log(const struct child *daemon, const char *text)
{
    for (int64_t end = clock_now() + TIMEOUT; !strstr(test_read_file(daemon->err_path), text);)
        pause_briefly(daemon, end, text);
}

void daemon_await_sampling(const struct child *daemon, pid_t pid, bool is_sampled)
{
    const char *search = test_format("find /proc/%d/fd -lname '/proc/%d/task*'", daemon->pid, pid);
    for (int64_t end = clock_now() + TIMEOUT; (*run("%s", search).out != '\0') != is_sampled;) {
        pause_briefly(daemon, end, "change in what is sampled");
        usleep(20000);
    }
}

struct store_entry *daemon_windows(const char *target)
{
    static struct listing *listings; /* array, so that they stay reachable */
    struct listing listing = {0};
    struct error error;
    ck_assert_msg(listing_read(&listing, "store", &(struct store_range){.target = target}, &error),
                  "%s", error.message);
    arrput(listings, listing);
    return listing.entries;
}

size_t daemon_count_windows(const char *target)
{
    const struct store_entry *windows = daemon_windows(target);
    return arrlenu(windows);
}

void daemon_await_windows(const char *target, size_t count)
{
    size_t wanted = daemon_count_windows(target) + count;
    for (int64_t end = clock_now() + TIMEOUT; daemon_count_windows(target) < wanted; usleep(5000))
        ck_assert_msg(clock_now() < end, "too few windows of %s", target);
}

static void fail_test(void *context, const char *message)
{
    (void)context;
    ck_abort_msg("%s", message);
}

struct profile *daemon_profile(const char *target, pid_t pid)
{
    static struct profile **profiles; /* likewise */
    struct profile *profile = windows_read("store", daemon_windows(target), pid, false, NULL,
                                           &(struct warner){fail_test, NULL});
    arrput(profiles, profile);
    return profile;
}
