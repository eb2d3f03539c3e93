/* The rules of findings, and the search for episodes, on profiles whose every run is known. */
#include "report/slow/diagnosis.h"

#include "base/array.h"
#include "base/duration.h"
#include "base/size.h"
#include "report/slow/diagnosis_text.h"
#include "report/slow/episodes.h"
#include "tests/harness/ordered_profiles.h"
#include "tests/harness/test.h"

enum { LENGTH = 10000 }; /* milliseconds */

struct step {
    const char *stack; /* NULL ends a list */
    int milliseconds;
    enum thread_state state;
    enum wait_kind wait;
    const char *holder; /* "" if it is not known */
    enum wait_kind holders_wait;
};

#define RUNS(stack, time)                   \
    {                                       \
        stack, time, .state = STATE_RUNNING \
    }
#define QUEUED(stack, time)                \
    {                                      \
        stack, time, .state = STATE_QUEUED \
    }
#define WAITS(stack, time, kind)                 \
    {                                            \
        stack, time, STATE_WAITING, .wait = kind \
    }
#define LOCKS(stack, time, holder, kind)                     \
    {                                                        \
        stack, time, STATE_WAITING, WAIT_MUTEX, holder, kind \
    }

struct life {
    struct step steps[5]; /* repeated to the end */
    int threads;
};

static void add_thread(struct profile *profile, pid_t tid, const struct step *steps)
{
    const struct step *step = steps;
    for (int time = 0; time < LENGTH;
         time += step->milliseconds, step = step[1].stack ? step + 1 : steps) {
        struct labels labels = {
            7, tid, .block = 1, .state = step->state, .walk_end = WALK_ROOT, .wait = step->wait};
        struct profile_blame blame = {.lock = profile_add_string(profile, "big\033lock")};
        if (step->holder && *step->holder) {
            blame.stack = ordered_profile_stack(profile, step->holder);
            blame.state = step->holders_wait ? STATE_WAITING : STATE_RUNNING;
            blame.wait = step->holders_wait;
        }
        labels.blame = step->holder ? profile_add_blame(profile, blame) : 0;
        int end = time + step->milliseconds;
        ordered_profile_add(profile, ordered_profile_stack(profile, step->stack), labels, time,
                            end < LENGTH ? end : LENGTH);
    }
}

static struct profile *profile_of(const struct life *lives, size_t count)
{
    struct profile *profile = ordered_profile_create();
    pid_t tid = 1;
    for (size_t i = 0; i < count; i++)
        for (int copy = 0; copy < lives[i].threads; copy++)
            add_thread(profile, tid++, lives[i].steps);
    profile->duration = LENGTH * MILLISECOND;
    return profile;
}

/* A line for each, as "kind: text". */
static const char *findings_of(struct profile *profile, enum view_mode mode)
{
    SCOPED(diagnosis_free) struct finding *findings = NULL;
    struct error error;
    ck_assert(diagnosis_filter(profile, &(struct view_options){.mode = mode}, "a.pb.gz", &findings,
                               &error));
    const char *lines = "";
    array_each(finding, findings)
        lines = test_format("%s%s: %s\n", lines, finding->kind, finding->text);
    return lines;
}

static const struct {
    struct life lives[2];
    const char *said; /* a part; "" for no finding */
} scenes[] = {
    {{{{RUNS("main;work", 100)}, 4}}, ""},
    {{{{RUNS("main;work", 80), QUEUED("main;work", 20)}, 4}}, ""},
    {{{{RUNS("main;work", 10), QUEUED("main;work", 30), WAITS("main;epoll_wait", 460, WAIT_POLL)},
       1}},
     ""},
    {{{{RUNS("main;work", 10), QUEUED("main;work", 90)}, 1}},
     "starved: Starved of CPU: threads were queued for 90% of the time that they were ready to run "
     "(0.90 threads on average), and got 0.10 CPUs."},

    {{{{LOCKS("run;put", 90, "run;put;audit", WAIT_NONE), RUNS("run;put;audit", 10)}, 3}},
     "lock: Lock contention: big\uFFFDlock is held at least 90% of the time, by put → audit (on a "
     "CPU), and keeps 2.7 threads waiting on average."},
    {{{{LOCKS("run;put", 10, "run;put;audit", WAIT_NONE), RUNS("run;work", 90)}, 8}}, ""},
    {{{{LOCKS("run;put", 100, "run;put;query;recv", WAIT_SOCKET)}, 3}},
     "by query → recv (waiting)"},
    {{{{LOCKS("run;next", 100, "run;next;accept", WAIT_SOCKET)}, 3}}, ""},
    {{{{LOCKS("run;next", 100, "run;next;poll", WAIT_POLL)}, 3}}, ""},
    {{{{LOCKS("run;put", 100, "flush;await_ack", WAIT_CONDITION)}, 3}}, "by flush → await_ack"},
    {{{{LOCKS("run;next", 100, "", WAIT_NONE)}, 3},
      {{WAITS("run;next;receive", 100, WAIT_FUTEX)}, 1}},
     ""},
    {{{{LOCKS("run;next", 100, "", WAIT_NONE)}, 3}, {{WAITS("main", 100, WAIT_FUTEX)}, 1}},
     "keeps 3.0 threads waiting on average, in next; its holder is not known."},

    {{{{WAITS("main;save;sync", 40, WAIT_DISK), WAITS("main;save;sync", 40, WAIT_FILE),
        RUNS("main;work", 20)},
       1}},
     "io: Blocked in the kernel, as on a disk or a mount: 0.80 threads on average, mostly in save "
     "→ sync."},
    {{{{WAITS("main;save;sync", 10, WAIT_DISK), RUNS("main;work", 90)}, 1},
      {{WAITS("run;read_device", 100, WAIT_FILE)}, 4}},
     ""},

    {{{{WAITS("main;epoll_wait", 2500, WAIT_POLL), RUNS("main;compact;sort", 500)}, 1}},
     "spike: Stalls: 3 episodes of up to 500 ms in compact → sort (on a CPU), at +2.5s, +5.5s, "
     "+8.5s."},
    {{{{WAITS("main;epoll_wait", 2500, WAIT_POLL), RUNS("main;compact", 150)}, 1}}, ""},
    {{{{RUNS("main;work", 2500), WAITS("main;loop;epoll_wait", 500, WAIT_POLL)}, 1}}, ""},
    {{{{RUNS("main;first", 500), RUNS("main;second", 500)}, 1}}, ""},
    {{{{RUNS("main;parse", 2500), RUNS("main;check", 2500), RUNS("main;optimise", 2500),
        RUNS("main;emit", 2500)},
       1}},
     ""},
    {{{{WAITS("main;epoll_wait", 2500, WAIT_POLL), QUEUED("main;handle", 490),
        RUNS("main;handle", 10)},
       1}},
     ""},
};

TEST_EACH(each_rule_speaks_only_where_it_should, COUNT_OF(scenes))
{
    OWNED(profile) *profile = profile_of(scenes[_i].lives, 2);
    const char *said = findings_of(profile, VIEW_WALL);
    assert_contains(said, scenes[_i].said);
    ck_assert_msg(count_occurrences(said, "\n") == !!*scenes[_i].said, "%s", said);
}

static const struct life busy = {{RUNS("main;work", 100)}, 1};

static const struct {
    double megabytes[5], system_seconds;
    const char *said;
} usages[] = {
    {{20, 65, 110, 155, 200}, 1, "memory: Memory grew from 20 MiB to 200 MiB in 10.0 s.\n"},
    {{8000, 8200, 8400, 8600, 8800}, 1, "memory: "},
    {{1, 200, 200, 200, 200}, 1, ""}, /* it started */
    {{20, 20, 200, 200, 200}, 1, ""}, /* it took one buffer */
    {{20, 20, 200, 20, 200}, 1, ""},  /* it collects garbage */
    {{1, 2, 4, 8, 16}, 1, ""},        /* too little to matter */
    {{900, 925, 950, 975, 1000}, 1, ""},
    {{9, 9, 9, 9, 9}, 5, ""},
    {{9, 9, 9, 9, 9},
     8.6,
     "kernel: Kernel time: 86% of the CPU time (0.86 CPUs) is in the kernel, under main → work.\n"},
};

TEST_EACH(resources_make_a_finding_only_past_their_limits, COUNT_OF(usages))
{
    OWNED(profile) *profile = profile_of(&busy, 1);
    for (int i = 0; i < 5; i++) {
        double bytes = usages[_i].megabytes[i] * MEBIBYTE,
               system = usages[_i].system_seconds * SECOND * i / 4;
        int64_t time = profile->duration / 4 * i;
        resources_add(&profile->resources,
                      (struct resource_reading){time,
                                                {[RESOURCE_USER] = (double)time - system,
                                                 [RESOURCE_SYSTEM] = system,
                                                 [RESOURCE_RSS] = bytes,
                                                 [RESOURCE_ANONYMOUS] = bytes}});
    }
    const char *said = findings_of(profile, VIEW_WALL);
    assert_contains(said, usages[_i].said);
    ck_assert_msg(count_occurrences(said, "\n") == !!*usages[_i].said, "%s", said);
}

static const struct life troubles[] = {
    {{RUNS("main;work", 10), QUEUED("main;work", 90)}, 1},
    {{LOCKS("run;put", 100, "run;put;audit", WAIT_NONE)}, 5},
    {{WAITS("run;save", 100, WAIT_DISK)}, 2},
    {{WAITS("main;epoll_wait", 2500, WAIT_POLL), RUNS("main;compact", 500)}, 1},
};

TEST(the_three_worst_findings_come_in_order)
{
    OWNED(profile) *profile = profile_of(troubles, COUNT_OF(troubles));
    const char *said = findings_of(profile, VIEW_WALL);
    ck_assert_int_eq(count_occurrences(said, "\n"), 3);
    ck_assert_msg(strstr(said, "lock: ") == said && strstr(said, "\nio: ") &&
                      strstr(said, "\nio: ") < strstr(said, "\nstarved: "),
                  "%s", said);
}

/* Waits alone would seem to be all that the program does. */
TEST(a_profile_that_was_saved_with_a_mode_gets_no_finding_from_its_samples)
{
    OWNED(profile) *profile = profile_of(troubles, COUNT_OF(troubles));
    assert_lacks(findings_of(profile, VIEW_WAIT), "starved");
    ck_assert_str_eq(findings_of(profile, VIEW_WALL), "");
}

TEST(an_episode_is_named_for_the_function_that_runs_only_then)
{
    const struct life lives[] = {
        {{RUNS("main;handle;hash", 50), WAITS("main;epoll_wait", 2450, WAIT_POLL),
          RUNS("main;handle;rebuild;hash", 500)},
         1},
        {{WAITS("run", 2600, WAIT_CONDITION),
          LOCKS("run;get", 400, "main;handle;rebuild;hash", WAIT_NONE)},
         1},
    };
    OWNED(profile) *profile = profile_of(lives, 1);
    SCOPED(own_stacks_clear) struct own_stacks stacks = {.profile = profile};
    SCOPED(array_free) struct episode *episodes = episodes_find(&stacks);
    ck_assert_int_eq(arrlen(episodes), 3);
    ck_assert_str_eq(profile_string(profile, own_stack_innermost(episodes[1].path)), "rebuild");
    ck_assert(episodes[1].start == 5500 * MILLISECOND && episodes[1].end == 6000 * MILLISECOND);

    add_thread(profile, 2, lives[1].steps);
    arrfree(episodes);
    episodes = episodes_find(&stacks);
    ck_assert_int_eq(arrlen(episodes), 3);
    ck_assert_str_eq(profile_string(profile, own_stack_innermost(episodes[1].path)), "rebuild");
    ck_assert_int_eq(episodes[1].threads, 2);
}

TEST(a_suggested_command_is_safe_to_paste)
{
    SCOPED(pointer_free) char *command = NULL;
    diagnosis_text_append_word(&command, "dir/a-1.pb.gz");
    diagnosis_text_append_word(&command, "it's $(odd)");
    diagnosis_text_append_word(&command, "");
    ck_assert_str_eq(command, "dir/a-1.pb.gz 'it'\\''s $(odd)' ''");
}

/* One thread is throttled for 80% of the time, beside `others` of another program that are queued.
 */
static struct profile *throttled_beside(int others)
{
    const struct life lives[] = {{{RUNS("main;work", 20), QUEUED("main;work", 80)}, 1},
                                 {{RUNS("main;work", 25), QUEUED("main;work", 75)}, others},
                                 {{WAITS("main;poll", 100, WAIT_POLL)}, 1}};
    struct profile *profile = profile_of(lives, COUNT_OF(lives));
    array_each(sample, profile->samples) {
        bool is_limited = sample->labels.tid == 1;
        sample->labels.pid = is_limited ? 7 : 4242;
        sample->labels.process = profile_add_string(profile, is_limited ? "limited" : "other");
    }
    arrput(profile->resources, (struct resource_reading){0});
    arrput(profile->resources, ((struct resource_reading){.time = profile->duration,
                                                          .values[RESOURCE_THROTTLED] =
                                                              0.8 * (double)profile->duration}));
    return profile;
}

TEST(among_programs_a_limit_is_pinned_on_none_and_hides_no_starvation)
{
    OWNED(profile) *alone = throttled_beside(0);
    assert_lacks(findings_of(alone, VIEW_WALL), "starved");
    OWNED(profile) *crowded = throttled_beside(4);
    SCOPED(diagnosis_free) struct finding *findings = NULL;
    struct error error;
    ck_assert(diagnosis_filter(crowded, &(struct view_options){.mode = VIEW_WALL}, "a.pb.gz",
                               &findings, &error));
    ck_assert_int_eq(arrlen(findings), 2);
    ck_assert_str_eq(findings[0].kind, "starved");
    ck_assert_str_eq(findings[1].kind, "throttled");
    assert_lacks(findings[1].next, "4242");
}
