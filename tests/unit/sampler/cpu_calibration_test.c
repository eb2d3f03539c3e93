/* Sampled CPU time, scaled to the scheduler's. */
#include "sampler/cpu_calibration.h"

#include "base/array.h"
#include "base/duration.h"
#include "tests/harness/test.h"

#define PERIOD (10 * MILLISECOND)

static void add(struct profile *profile, pid_t tid, enum thread_state state, double periods)
{
    if (periods)
        profile_add_sample(profile, (struct profile_sample){.labels = {.tid = tid, .state = state},
                                                            .weight = periods * PERIOD});
}

static double periods_of(const struct profile *profile, pid_t tid, enum thread_state state)
{
    double weight = 0;
    array_each(sample, profile->samples)
        weight += sample->labels.tid == tid && sample->labels.state == state ? sample->weight : 0;
    return weight / PERIOD;
}

/* In periods: running, queued and waiting. */
static const struct {
    double sampled[3], ran, expected[3];
} threads[] = {
    {{55, 0, 45}, 50, {50, 0, 50}}, /* chance */
    {{45, 0, 55}, 50, {50, 0, 50}},
    {{50, 0, 50}, 50.5, {50, 0, 50}},   /* near enough */
    {{0, 100, 0}, 1.5, {1.5, 98.5, 0}}, /* never seen on a CPU */
    {{4, 96, 0}, 1.5, {1.5, 98.5, 0}},
    {{100, 0, 0}, 80, {80, 20, 0}}, /* a hypervisor took the rest */
    {{98, 0, 2}, 80, {80, 17, 3}},
    {{20, 20, 60}, 0, {0, 25, 75}},
    {{90, 0, 10}, 120, {100, 0, 0}}, /* never more than all its time */
};

TEST_EACH(cpu_time_becomes_the_schedulers_and_the_total_stays, COUNT_OF(threads))
{
    static const enum thread_state states[] = {STATE_RUNNING, STATE_QUEUED, STATE_WAITING};
    OWNED(profile) *profile = profile_create();
    profile->period = PERIOD;
    for (int i = 0; i < 3; i++)
        add(profile, 1, states[i], threads[_i].sampled[i]);
    add(profile, 2, STATE_RUNNING, 30);
    SCOPED(array_free) struct measured_thread *measured = NULL;
    for (int half = 0; half < 2; half++)
        arrput(measured,
               ((struct measured_thread){1, (int64_t)(threads[_i].ran * PERIOD / 2), SECOND / 2}));
    cpu_calibration_apply(profile, measured);
    for (int i = 0; i < 3; i++)
        ck_assert_double_eq_tol(periods_of(profile, 1, states[i]), threads[_i].expected[i], 1e-6);
    ck_assert_double_eq(periods_of(profile, 2, STATE_RUNNING), 30);
}

TEST(threads_that_were_seldom_seen_running_are_scaled_together)
{
    OWNED(profile) *profile = profile_create();
    profile->period = PERIOD;
    SCOPED(array_free) struct measured_thread *measured = NULL;
    for (pid_t tid = 1; tid <= 20; tid++) {
        add(profile, tid, STATE_RUNNING, tid <= 4);
        add(profile, tid, STATE_WAITING, 100 - (tid <= 4));
        arrput(measured, ((struct measured_thread){tid, PERIOD / 2, SECOND}));
    }
    cpu_calibration_apply(profile, measured);
    ck_assert_double_eq_tol(periods_of(profile, 1, STATE_RUNNING), 2.5, 1e-6);
    ck_assert_double_eq_tol(periods_of(profile, 1, STATE_WAITING), 97.5, 1e-6);
    ck_assert_double_eq(periods_of(profile, 20, STATE_WAITING), 100);
}

TEST(a_gap_in_sampling_is_not_measured)
{
    struct run_meter meter = {0};
    run_meter_note(&meter, 100, 0);
    run_meter_note(&meter, 110, 0);
    run_meter_note(&meter, 500, 7);
    run_meter_note(&meter, 505, 7);
    run_meter_note(&meter, 20, 7);
    ck_assert_int_eq(meter.run_time, 15);
}
