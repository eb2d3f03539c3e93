#include "profile/futex_function.h"

#include "base/array.h"
#include "base/text.h"

/* How far from the leaf the library's function can be. A match further up would be a caller's. */
enum { SEARCHED_FRAMES = 6 };

/* The first match counts. */
static const struct {
    const char *name;
    enum wait_kind kind;
} functions[] = {
    {"pthread_mutex_", WAIT_MUTEX},
    {"pthread_rwlock_", WAIT_RWLOCK},
    {"pthread_cond_", WAIT_CONDITION},
    {"pthread_join", WAIT_JOIN},
    {"pthread_clockjoin", WAIT_JOIN},
    {"pthread_timedjoin", WAIT_JOIN},
    {"new_sem_wait", WAIT_SEMAPHORE},
    {"sem_timedwait", WAIT_SEMAPHORE},
    {"sem_clockwait", WAIT_SEMAPHORE},
    {"lll_lock_wait_private", WAIT_MUTEX},

    /* Rust's newer mangling puts a method's type in angle brackets. */
    {"Mutex::lock_contended", WAIT_MUTEX},
    {"Mutex>::lock_contended", WAIT_MUTEX},
    {"RwLock::read_contended", WAIT_RWLOCK},
    {"RwLock>::read_contended", WAIT_RWLOCK},
    {"RwLock::write_contended", WAIT_RWLOCK},
    {"RwLock>::write_contended", WAIT_RWLOCK},
    {"Condvar::wait", WAIT_CONDITION},
    {"Condvar>::wait", WAIT_CONDITION},
    {"std::thread::join", WAIT_JOIN},
};

/* A row may match anywhere, since module paths and wrappers' prefixes such as __wrap_ come first.
 */
static enum wait_kind kind_of_function(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (strstr(name, functions[i].name))
            return functions[i].kind;
    /* glibc's internal aliases look like __GI___sem_wait. */
    name += strspn(name, "_");
    if (text_starts_with(name, "GI_"))
        name += strspn(name, "GI_");
    /* Only the whole name counts, since programs have their own, such as sem_waiter_loop(). */
    return strcmp(name, "sem_wait") == 0 ? WAIT_SEMAPHORE : WAIT_FUTEX;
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
