#include "profile/futex_function.h"

#include "base/array.h"
#include "base/text.h"

/* How far from the leaf the library's function can be. A match further up would be a caller's. */
enum { SEARCHED_FRAMES = 6 };

/* The first match counts. */
static const struct futex_function functions[] = {
    {"pthread_mutex_", WAIT_MUTEX, WAIT_MUTEX},
    {"pthread_rwlock_", WAIT_RWLOCK, WAIT_RWLOCK},
    {"pthread_cond_wait", WAIT_CONDITION, WAIT_CONDITION},
    {"pthread_cond_timedwait", WAIT_CONDITION, WAIT_CONDITION},
    {"pthread_cond_clockwait", WAIT_CONDITION, WAIT_CONDITION},
    {"pthread_cond_", WAIT_CONDITION, WAIT_FUTEX},
    {"pthread_barrier_", WAIT_FUTEX, WAIT_FUTEX},
    {"pthread_once", WAIT_FUTEX, WAIT_FUTEX},
    {"pthread_join", WAIT_JOIN, WAIT_JOIN},
    {"pthread_clockjoin", WAIT_JOIN, WAIT_JOIN},
    {"pthread_timedjoin", WAIT_JOIN, WAIT_JOIN},
    {"new_sem_wait", WAIT_SEMAPHORE, WAIT_SEMAPHORE},
    {"sem_timedwait", WAIT_SEMAPHORE, WAIT_SEMAPHORE},
    {"sem_clockwait", WAIT_SEMAPHORE, WAIT_SEMAPHORE},
    {"lll_lock_wait_private", WAIT_FUTEX, WAIT_STDIO_LOCK}, /* malloc() waits here too */
    {"lll_", WAIT_FUTEX, WAIT_NONE},
    {"futex_wait", WAIT_FUTEX, WAIT_NONE},
    {"futex_abstimed_wait", WAIT_FUTEX, WAIT_NONE},
    {"futex_lock_pi", WAIT_FUTEX, WAIT_NONE},
    {"futex_clocklock", WAIT_FUTEX, WAIT_NONE},
    {"do_futex_wait", WAIT_FUTEX, WAIT_NONE},
    {"syscall_cancel", WAIT_FUTEX, WAIT_NONE},
    {"internal_syscall_cancel", WAIT_FUTEX, WAIT_NONE},

    {"Mutex::lock_contended", WAIT_MUTEX, WAIT_UNKNOWN},
    {"RwLock::read_contended", WAIT_RWLOCK, WAIT_UNKNOWN},
    {"RwLock::write_contended", WAIT_RWLOCK, WAIT_UNKNOWN},
    {"Condvar::wait", WAIT_CONDITION, WAIT_UNKNOWN},
    {"std::thread::join", WAIT_JOIN, WAIT_UNKNOWN},
};

/* Only the whole name counts, since programs have their own, such as sem_waiter_loop(). */
static const struct futex_function sem_wait_row = {"sem_wait", WAIT_SEMAPHORE, WAIT_SEMAPHORE};

const struct futex_function *futex_function_find(const char *name)
{
    static const struct futex_function other = {"", WAIT_FUTEX, WAIT_UNKNOWN};
    /* glibc's internal aliases look like __GI___pthread_mutex_lock. */
    name += strspn(name, "_");
    if (text_starts_with(name, "GI_"))
        name += strspn(name, "GI_");
    for (const struct futex_function *row = functions; row < functions + COUNT_OF(functions); row++)
        if (text_starts_with(name, row->name))
            return row;
    return strcmp(name, sem_wait_row.name) == 0 ? &sem_wait_row : &other;
}

/* A row may match anywhere, since module paths and wrappers' prefixes such as __wrap_ come first.
 */
static enum wait_kind kind_of_function(const char *name)
{
    for (const struct futex_function *row = functions; row < functions + COUNT_OF(functions); row++)
        if (row->kind != WAIT_FUTEX && strstr(name, row->name))
            return row->kind;
    return futex_function_find(name)->kind;
}

/* The innermost name decides: pthread_cond_wait() may be retaking its mutex. */
enum wait_kind futex_function_classify_stack(const struct profile *profile, uint32_t stack_id)
{
    struct profile_stack stack = profile_stack(profile, stack_id);
    for (size_t i = 0, searched = 0; i < stack.depth && searched < SEARCHED_FRAMES; i++) {
        if (profile->mappings[profile->locations[stack.locations[i]].mapping].kind == CODE_KERNEL)
            continue;
        searched++;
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
