#include "profile/wait_times.h"

#include <string.h>

#include "base/array.h"

/* The library's function is this near the leaf; a match further up would be some caller's. */
enum { FUTEX_REACH = 6 };

/* What would read as 0%. */
#define NEGLIGIBLE_SHARE 0.005

struct wait_times wait_times_of(const struct profile *profile)
{
    struct wait_times times = {0};
    array_each(sample, profile->samples)
        times.weights[sample->labels.wait] += sample->weight;
    return times;
}

char *wait_times_text(struct wait_times times, size_t limit)
{
    double *weights = times.weights, total = 0;
    weights[WAIT_NONE] = 0;
    for (size_t kind = 0; kind < WAIT_KIND_COUNT; kind++)
        total += weights[kind];

    char *text = memory_copy_text("");
    double rest = total;
    for (size_t listed = 0; listed <= limit && rest > total * NEGLIGIBLE_SHARE; listed++) {
        enum wait_kind largest = WAIT_NONE;
        for (enum wait_kind kind = WAIT_NONE; kind < WAIT_KIND_COUNT; kind++)
            if (weights[kind] > weights[largest])
                largest = kind;
        bool is_named = listed < limit && weights[largest] > total * NEGLIGIBLE_SHARE;
        double weight = is_named ? weights[largest] : rest;
        SCOPED(pointer_free) char *before = text;
        text = memory_format("%s%s%s %.0f%%", before, listed ? ", " : "",
                             is_named ? wait_kind_name(largest) : "other", 100 * weight / total);
        rest -= weight;
        weights[largest] = 0;
    }
    return text;
}

static enum wait_kind kind_of_function(const char *name)
{
    static const struct {
        const char *part;
        enum wait_kind kind;
    } signs[] = {
        {"pthread_mutex_", WAIT_MUTEX},
        {"Mutex::lock_contended", WAIT_MUTEX},
        {"pthread_rwlock_", WAIT_RWLOCK},
        {"RwLock::read_contended", WAIT_RWLOCK},
        {"RwLock::write_contended", WAIT_RWLOCK},
        {"pthread_cond_", WAIT_CONDITION},
        {"Condvar::wait", WAIT_CONDITION},
        {"new_sem_wait", WAIT_SEMAPHORE},
        {"sem_timedwait", WAIT_SEMAPHORE},
        {"sem_clockwait", WAIT_SEMAPHORE},
        {"pthread_join", WAIT_JOIN},
        {"pthread_clockjoin", WAIT_JOIN},
        {"pthread_timedjoin", WAIT_JOIN},
        {"std::thread::join", WAIT_JOIN},
    };
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strstr(name, signs[i].part))
            return signs[i].kind;
    return strcmp(name, "sem_wait") == 0 ? WAIT_SEMAPHORE : WAIT_FUTEX;
}

/* The innermost name decides: pthread_cond_wait() may be retaking its mutex. */
enum wait_kind wait_kind_of_futex(const struct profile *profile, uint32_t stack_id)
{
    struct profile_stack stack = profile_stack(profile, stack_id);
    for (size_t i = 0, reached = 0; i < stack.depth && reached < FUTEX_REACH; i++) {
        if (profile->mappings[profile->locations[stack.locations[i]].mapping].kind == CODE_KERNEL)
            continue;
        reached++;
        struct profile_lines lines = profile_lines(profile, stack.locations[i]);
        for (size_t j = 0; j < lines.count; j++) {
            string_id name = profile->functions[lines.lines[j].function].name;
            enum wait_kind kind = kind_of_function(profile_string(profile, name));
            if (kind != WAIT_FUTEX)
                return kind;
        }
    }
    return WAIT_FUTEX;
}
