#include "inspect/waits/futex_callers.h"

#include <linux/futex.h>

#include "base/array.h"
#include "inspect/waits/function_name.h"

enum { ADDRESS, OPERATION, VALUE }; /* futex()'s arguments */
enum { GLIBC = GLIBC_SHARED | GLIBC_LINKED_IN, MUSL = MUSL_SHARED | MUSL_LINKED_IN };
enum language { IN_C, IN_RUST, LANGUAGE_COUNT };

/* Those that wait for whoever calls them, and so say nothing. */
static const struct {
    struct function_name (*plain_name)(const char *name);
    const char *helpers;
} languages[] = {
    [IN_C] = {function_name_of_c,
              "__lll_lock_wait __GI___lll_lock_wait __lll_robust_* __lll_timed* __lll_clock* "
              "__lll_lock_elision _L_* __futex_* __GI___futex_* futex_wait futex_wait_* "
              "futex_abstimed_* do_futex_wait __syscall_cancel* __internal_syscall_cancel "
              "__syscall_cp* __cp_* sccp __timedwait __timedwait_cp __wait"},
    [IN_RUST] = {function_name_of_rust, "syscall std::sys*::futex_wait std::sys*::Parker::park "
                                        "std::sys*::Condvar::wait_optional_timeout"},
};

#define NO_OBJECT (-1)
#define PRIVATE_WAIT .operation = FUTEX_WAIT_PRIVATE
#define VALUE_IS(wanted) .mask = UINT32_MAX, .value = (wanted)
#define RUST .language = IN_RUST, .operation = FUTEX_WAIT_BITSET_PRIVATE
#define RUST_PARKS RUST, VALUE_IS(UINT32_MAX), .offset = NO_OBJECT
#define CONDITION_WAITS "pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait"
/* A C library's own lock is often taken in a function that it does not export. */
#define GLIBC_LOCKED PRIVATE_WAIT, VALUE_IS(2)
#define GLIBC_RUNS_ONCE PRIVATE_WAIT, .mask = 3, .value = 1
/* The sign bit and a count of threads; and a flag and the owner's id, in a FILE. */
#define MUSL_LOCKED PRIVATE_WAIT, .mask = 0xffc00000, .value = 0x80000000
#define MUSL_STREAM_LOCKED PRIVATE_WAIT, .mask = 0xffc00000, .value = 0x40000000, .offset = 0x8c
#define MUSL_RUNS_ONCE PRIVATE_WAIT, VALUE_IS(3)

/* The first row that fits counts. Its fields that are zero fit anything. */
static const struct row {
    /* The innermost that is no helper. NULL fits a shared library's function that has no name. */
    const char *functions;
    enum wait_kind kind;
    enum futex_role role;
    int libraries; /* a set, of which `functions` must be part */
    enum wait_kind glibc_object;
    enum language language;
    const char *callers;
    bool needs_lines;    /* or a function that was inlined into the caller could hide there */
    bool is_all_unnamed; /* the program called the function that has no name */
    uint32_t operation;
    uint32_t mask, value; /* some bits of the value that is waited on */
    int offset;           /* of the futex in its object */
} rows[] = {
    /* libstdc++ waits on the guard itself, and libc++ on one condition for all guards. */
    {"syscall", WAIT_FUTEX, FUTEX_IS_ONCE, .callers = "__cxa_guard_acquire"},
    {CONDITION_WAITS, WAIT_FUTEX, FUTEX_IS_ONCE, GLIBC | MUSL, WAIT_UNKNOWN,
     .callers = "__cxa_guard_acquire std::__1::__call_once", .offset = NO_OBJECT},

    {"std::sys*::Mutex::lock_contended", WAIT_MUTEX, FUTEX_IS_LOCK, RUST, VALUE_IS(2)},
    {"std::sys*::RwLock::read_contended", WAIT_RWLOCK, FUTEX_IS_LOCK, RUST},
    {"std::sys*::RwLock::write_contended", WAIT_RWLOCK, FUTEX_IS_LOCK, RUST, .offset = 4},
    {"std::sys*::Condvar::wait std::sys*::Condvar::wait_timeout", WAIT_CONDITION, RUST},
    /* Not Once::wait, which also waits for an initialisation that nobody has begun. */
    {"std::sys*::Once::call", WAIT_FUTEX, FUTEX_IS_ONCE, RUST, .mask = ~7U},
    {"std::thread::park", WAIT_FUTEX, FUTEX_IS_ONCE, RUST_PARKS,
     .callers = "std::sync::once::wait"},
    /* A program can call park(), but not Thread::park(). */
    {"std::thread*::Thread::park", WAIT_JOIN, FUTEX_IS_LOCK, RUST_PARKS,
     .callers = "std::thread::scoped::scope"},
    {"std::thread::park", WAIT_JOIN, FUTEX_IS_LOCK, RUST_PARKS,
     .callers = "std::thread::scoped::scope", .needs_lines = true},

    {"pthread_mutex_lock pthread_mutex_lock_full pthread_mutex_cond_lock "
     "pthread_mutex_cond_lock_full pthread_mutex_timedlock pthread_mutex_clocklock "
     "pthread_mutex_clocklock_common pthread_mutex_setprioceiling",
     WAIT_MUTEX, FUTEX_IS_LOCK, GLIBC, .glibc_object = WAIT_MUTEX},
    {"pthread_rwlock_rdlock pthread_rwlock_wrlock pthread_rwlock_timedrdlock "
     "pthread_rwlock_timedwrlock pthread_rwlock_clockrdlock pthread_rwlock_clockwrlock",
     WAIT_RWLOCK, FUTEX_IS_LOCK, GLIBC, .glibc_object = WAIT_RWLOCK},
    {"pthread_join pthread_timedjoin_np pthread_timedjoin_ex pthread_clockjoin_np "
     "pthread_clockjoin_ex",
     WAIT_JOIN, FUTEX_IS_LOCK, GLIBC, WAIT_JOIN, .offset = NO_OBJECT},
    {"sem_wait sem_timedwait sem_clockwait new_sem_wait new_sem_wait_slow", WAIT_SEMAPHORE,
     FUTEX_NO_LOCK, GLIBC, .glibc_object = WAIT_SEMAPHORE},
    /* It may be retaking its mutex. */
    {CONDITION_WAITS, WAIT_FUTEX, FUTEX_NO_LOCK, GLIBC, .glibc_object = WAIT_CONDITION},
    {"pthread_cond_* pthread_barrier_*", WAIT_FUTEX, FUTEX_NO_LOCK, GLIBC,
     .glibc_object = WAIT_FUTEX},
    {"pthread_once pthread_once_slow", WAIT_FUTEX, FUTEX_IS_ONCE, GLIBC, WAIT_FUTEX,
     GLIBC_RUNS_ONCE},
    {"lll_lock_wait_private", WAIT_FUTEX, FUTEX_IS_LOCK, GLIBC, WAIT_STDIO_LOCK, GLIBC_LOCKED},
    {NULL, WAIT_FUTEX, FUTEX_IS_ONCE, GLIBC_SHARED, GLIBC_RUNS_ONCE},
    {NULL, WAIT_FUTEX, FUTEX_IS_LOCK, GLIBC_SHARED, GLIBC_LOCKED},

    {"pthread_mutex_timedlock", WAIT_MUTEX, FUTEX_IS_REFUSED, MUSL, PRIVATE_WAIT, VALUE_IS(0),
     .offset = NO_OBJECT},
    {"pthread_mutex_timedlock", WAIT_MUTEX, FUTEX_IS_LOCK, MUSL, .offset = 4},
    {"pthread_rwlock_timedrdlock pthread_rwlock_timedwrlock", WAIT_RWLOCK, FUTEX_IS_LOCK,
     .libraries = MUSL},
    {"pthread_join pthread_timedjoin_np", WAIT_JOIN, FUTEX_IS_LOCK, MUSL, .offset = NO_OBJECT},
    {"sem_timedwait", WAIT_SEMAPHORE, FUTEX_NO_LOCK, .libraries = MUSL},
    /* What looks like a lock here is on the waiter's stack, and is released by a signal. */
    {CONDITION_WAITS, WAIT_CONDITION, FUTEX_NO_LOCK, MUSL, .offset = NO_OBJECT},
    {"pthread_cond_* pthread_barrier_*", WAIT_FUTEX, FUTEX_NO_LOCK, .libraries = MUSL},
    {"pthread_once pthread_once_full", WAIT_FUTEX, FUTEX_IS_ONCE, MUSL, MUSL_RUNS_ONCE},
    {"__lockfile", WAIT_STDIO_LOCK, FUTEX_IS_LOCK, MUSL, MUSL_STREAM_LOCKED},
    {"__lock", WAIT_FUTEX, FUTEX_IS_LOCK, MUSL, MUSL_LOCKED},
    {NULL, WAIT_FUTEX, FUTEX_IS_ONCE, MUSL_SHARED, MUSL_RUNS_ONCE, .is_all_unnamed = true},
    {NULL, WAIT_STDIO_LOCK, FUTEX_IS_LOCK, MUSL_SHARED, MUSL_STREAM_LOCKED},
    /* With a count of none it is a semaphore, whose stack was cut short. */
    {NULL, WAIT_FUTEX, FUTEX_NO_LOCK, MUSL_SHARED, VALUE_IS(0x80000000)},
    {NULL, WAIT_FUTEX, FUTEX_IS_LOCK, MUSL_SHARED, MUSL_LOCKED},
};

/* The top of a stack, read as code of one language. */
struct place {
    const struct dump_frame *leaf;
    const struct dump_frame *function, *caller; /* as in a row; NULL if there is none */
    struct function_name function_name, caller_name;
    bool is_in_leaf_module; /* the function is */
    bool has_names;         /* some frame of that module, up to the function, has one */
};

static struct place place_of(const struct futex_site *site, enum language language)
{
    struct place place = {0};
    array_each(frame, site->frames) {
        /* Rust's library is inlined into programs. Of C's, only whole functions are stable. */
        if (frame->kind == CODE_KERNEL || (frame->is_inlined && language == IN_C))
            continue;
        struct function_name name = languages[language].plain_name(frame->function);
        if (place.function) {
            place.caller = frame;
            place.caller_name = name;
            break;
        }
        place.leaf = place.leaf ?: frame;
        bool is_in_leaf_module = strcmp(frame->module, place.leaf->module) == 0;
        place.has_names |= is_in_leaf_module && !frame->is_unnamed;
        bool is_hidden =
            frame->is_unnamed && is_in_leaf_module && site->library & (GLIBC | MUSL_SHARED);
        if (is_hidden || function_name_is_in(&name, languages[language].helpers))
            continue;
        place.function = frame;
        place.function_name = name;
        place.is_in_leaf_module = is_in_leaf_module;
    }
    return place;
}

static bool fits_call(const struct row *row, const struct system_call *call)
{
    uint32_t operation = (uint32_t)call->arguments[OPERATION];
    return (!row->operation || row->operation == operation) &&
           ((uint32_t)call->arguments[VALUE] & row->mask) == row->value;
}

static bool fits_place(const struct row *row, const struct futex_site *site,
                       const struct place *place)
{
    if (row->libraries && !(row->libraries & site->library))
        return false;
    /* A library's local variables are counters and flags, as in setuid() and aio_suspend(). */
    if (!row->functions)
        return place->leaf && place->leaf->is_unnamed && !site->is_on_own_frame &&
               !(row->is_all_unnamed && place->has_names);
    if (!function_name_is_in(&place->function_name, row->functions) ||
        (row->libraries && !place->is_in_leaf_module))
        return false;
    return !row->callers || (function_name_is_in(&place->caller_name, row->callers) &&
                             (!row->needs_lines || place->caller->line));
}

struct futex_use futex_callers_find_use(const struct futex_site *site)
{
    const struct place places[LANGUAGE_COUNT] = {place_of(site, IN_C), place_of(site, IN_RUST)};
    const struct place *in_c = &places[IN_C];
    struct futex_use use = {WAIT_FUTEX, FUTEX_NO_LOCK, site->call->arguments[ADDRESS], WAIT_UNKNOWN,
                            .has_names = in_c->has_names || site->library == GLIBC_SHARED};
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (!fits_call(row, site->call) || !fits_place(row, site, &places[row->language]))
            continue;
        use.kind = row->kind;
        use.role = row->role;
        use.address = row->offset == NO_OBJECT ? 0 : use.address - (uint64_t)row->offset;
        use.glibc_object =
            row->libraries & site->library & GLIBC ? row->glibc_object : WAIT_UNKNOWN;
        return use;
    }
    /* Unless the leaf has a name that is no helper's, as with a program that calls syscall(). */
    if (site->library & GLIBC && in_c->function != in_c->leaf)
        use.glibc_object = WAIT_NONE;
    return use;
}
