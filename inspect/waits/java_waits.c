#include "inspect/waits/java_waits.h"

#include "base/array.h"
#include "base/text.h"
#include "profile/language.h"

enum { FUTEX_TIMEOUT = 3 }; /* among its arguments */

static void find_holder(const struct inspected_process *process,
                        const struct inspected_thread *thread, struct dump_wait *wait)
{
    pid_t holder = thread->runtime_lock.holder;
    wait->changes_hands = thread->runtime_lock.changes_hands;
    if (holder == RUNTIME_HOLDER_HAS_ENDED)
        arrput(wait->holders, ((struct dump_holder){.is_gone = true}));
    array_each(other, process->threads)
        if (holder > 0 && other->runtime.inner_tid == holder)
            arrput(wait->holders,
                   ((struct dump_holder){process->entry->pid, .tid = other->entry->tid}));
    wait->needs_all_holders = wait->holders;
    wait->has_other_ways_out = !wait->holders;
}

struct dump_wait java_waits_describe_lock(struct dump *dump,
                                          const struct inspected_process *process,
                                          const struct inspected_thread *thread)
{
    const struct runtime_wait *found = &thread->runtime_wait;
    if (found->kind == WAIT_GC)
        return (struct dump_wait){WAIT_GC, OPERATION_GC, .is_timed = true};
    if (!found->java_lock.kind)
        return (struct dump_wait){0};
    bool is_monitor = found->java_lock.kind == JVM_MONITOR;
    /* An address on the heap is left out, since the next collection changes it. */
    struct dump_wait wait = {found->kind,
                             OPERATION_JAVA_LOCK,
                             {OBJECT_VARIABLE, .name = dump_text(dump, "%s", found->name),
                              .number = is_monitor ? found->lock : 0},
                             .is_timed =
                                 !found->is_endless && thread->call.arguments[FUTEX_TIMEOUT],
                             .is_private = true,
                             .is_lock = true};
    find_holder(process, thread, &wait);
    return wait;
}

/* Such as "Thread.sleep", without its package. */
static const char *short_name(const char *function)
{
    const char *method = strrchr(function, '.');
    const char *class = method ? memrchr(function, '.', (size_t)(method - function)) : NULL;
    return class ? class + 1 : function;
}

void java_waits_name_call(const struct inspected_thread *thread, struct dump_wait *wait)
{
    if (!thread->runtime.jvm.is_in_native_method || wait->operation != OPERATION_FUTEX ||
        wait->is_lock)
        return;
    /* A pool's idle thread has no other frames, and its outermost say nothing. */
    const char *call = NULL;
    array_each(placed, thread->language) {
        const char *function = placed->frame.function;
        if (!language_is_standard(CODE_JAVA, function, placed->frame.file) ||
            text_starts_with(short_name(function), "ThreadPoolExecutor") ||
            strcmp(strrchr(function, '.') ?: "", ".run") == 0)
            break;
        call = function;
    }
    if (!call)
        return;
    wait->kind = thread->runtime_wait.kind ?: WAIT_CONDITION;
    wait->operation = OPERATION_LIBRARY_CALL;
    wait->on = (struct wait_object){OBJECT_VARIABLE, .name = short_name(call)};
}

bool java_waits_wants_same_lock(const struct inspected_process *process,
                                const struct inspected_thread *thread)
{
    pid_t tid = thread->entry->tid;
    struct runtime_wait now = runtime_wait_of(process->runtime, &thread->runtime, tid, 0);
    return now.java_lock.kind == thread->runtime_wait.java_lock.kind &&
           (now.java_lock.kind != JVM_MONITOR || now.lock == thread->runtime_wait.lock) &&
           runtime_holder(process->runtime, tid, &now) == thread->runtime_lock.holder;
}
