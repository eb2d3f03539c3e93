#include <sched.h>
#include <unistd.h>

#include "base/duration.h"
#include "tests/harness/dumping.h"

/* CPUs' clocks differ, so there is a sleeper on each. The one on the CPU that is furthest behind
 * gets a tight bound. */
TEST(a_wait_s_length_is_a_lower_bound_and_close_on_some_cpu)
{
    enum { MOST = 64 };
    cpu_set_t allowed;
    ck_assert_int_eq(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    if (CPU_COUNT(&allowed) > MOST || CPU_COUNT(&allowed) != sysconf(_SC_NPROCESSORS_ONLN) ||
        access("/proc/self/sched", R_OK) != 0)
        test_skip("it needs the use of every CPU, of at most 64, and a sched file in /proc");
    pid_t pids[MOST];
    size_t count = 0;
    int64_t before = clock_now();
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        pids[count] = target_start(test_format("taskset -c %zu request_pool", cpu)).pid;
        dump_when_waiting(pids[count++], "", "request_pool", "signal");
    }
    int64_t asleep = clock_now();
    for (double best = 0; best < 0.2;) {
        double least = (double)(clock_now() - asleep) / (double)SECOND;
        for (size_t i = 0; i < count; i++) {
            json_t *thread = dumped_thread(dump_of(pids[i], ""), "request_pool");
            double waited = json_number_value(dumped_at(thread, "wait.waited_seconds"));
            ck_assert_double_le(waited, (double)(clock_now() - before) / (double)SECOND);
            best = waited > best ? waited : best;
        }
        ck_assert_double_ge(best, least - 0.5);
    }
}
