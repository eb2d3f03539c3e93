#include "tests/harness/stores.h"

#include <fnmatch.h>

#include "base/array.h"
#include "base/duration.h"
#include "base/size.h"
#include "tests/harness/child.h"
#include "tests/harness/test.h"

struct writer *store_create(const char *directory)
{
    const struct writer_options options = {.keep = 36500 * DAY, .max_size = GIBIBYTE};
    struct error error;
    struct writer *writer = writer_create(directory, &options, NULL, &error);
    ck_assert_msg(writer, "%s", error.message);
    return writer;
}

int64_t store_time(const char *text)
{
    struct tm calendar = {0};
    ck_assert_ptr_nonnull(strptime(text, "%Y-%m-%d %H:%M:%S", &calendar));
    return timegm(&calendar) * SECOND;
}

static enum thread_state state_of(const char *names)
{
    if (fnmatch("*wait", names, 0) == 0)
        return STATE_WAITING;
    return fnmatch("*queued", names, 0) == 0 ? STATE_QUEUED : STATE_RUNNING;
}

static uint32_t add_stack(struct profile *profile, const char *names)
{
    SCOPED(array_free) uint32_t *stack = NULL;
    for (char *rest = test_format("%s", names); rest;) {
        string_id name = profile_add_string(profile, strsep(&rest, ";"));
        arrput(stack, 0);
        memmove(stack + 1, stack, (arrlenu(stack) - 1) * sizeof *stack);
        stack[0] = profile_add_named_location(profile, 0, name);
    }
    return profile_add_stack(profile, stack, arrlenu(stack));
}

static struct profile_sample sample_of(struct profile *profile, int32_t pid, char *line)
{
    char *space = strrchr(line, ' ');
    ck_assert_ptr_nonnull(space);
    *space = '\0';
    int64_t count = strtoll(space + 1, NULL, 10);
    struct labels labels = {.pid = pid,
                            .tid = pid,
                            .thread = profile_add_string(profile, "main"),
                            .state = state_of(line)};
    profile->has_queued |= labels.state == STATE_QUEUED;
    return (struct profile_sample){.stack = add_stack(profile, line),
                                   .labels = labels,
                                   .count = count,
                                   .weight = (double)(count * STORE_PERIOD)};
}

void store_add_lock_wait(struct profile *window, int32_t pid, const char *line, const char *lock,
                         const char *holder)
{
    struct profile_blame blame = {.lock = profile_add_string(window, lock)};
    if (holder) {
        blame.stack = add_stack(window, holder);
        blame.thread = profile_add_string(window, "holder");
        blame.state = state_of(holder);
        blame.wait = blame.state == STATE_WAITING ? WAIT_FILE : WAIT_NONE;
    }
    struct profile_sample sample = sample_of(window, pid, test_format("%s", line));
    sample.labels.state = STATE_WAITING;
    sample.labels.wait = WAIT_MUTEX;
    sample.labels.blame = profile_add_blame(window, blame);
    profile_add_sample(window, sample);
    window->has_queued = true;
}

struct profile *store_window(int32_t pid, int64_t start, int64_t span, const char *folded)
{
    struct profile *profile = profile_create();
    profile->period = STORE_PERIOD;
    profile->start_time = start;
    profile->duration = span;
    for (char *rest = test_format("%s", folded), *line; (line = strsep(&rest, "\n"));)
        if (*line)
            profile_add_sample(profile, sample_of(profile, pid, line));
    return profile;
}

void store_add_window(struct writer *writer, const char *target, int32_t pid, int64_t start,
                      int64_t span, const char *folded)
{
    OWNED(profile) *profile = store_window(pid, start, span, folded);
    profile->command = profile_add_string(profile, target);
    struct error error;
    bool is_saved = writer_add_window(writer, target, profile, &error);
    ck_assert_msg(is_saved, "%s", error.message);
}

void store_add_incident(const char *directory, const char *target, enum entry_kind kind,
                        int64_t time, const char *text, const char *json)
{
    run_ok("umask 077; mkdir -p '%s/%s/%s'", directory, entry_target_folder(target).text,
           entry_day_folder(time).text);
    for (int is_json = 0; is_json < 2; is_json++) {
        struct store_entry entry = {
            .target = target, .kind = kind, .time = time, .is_json = is_json};
        SCOPED(pointer_free) char *path = entry_path(&entry);
        test_write_file(test_format("%s/%s", directory, path), is_json ? json : text);
    }
}
