#include "runtime/jvm/threads.h"

#include "base/sorted.h"

enum { MOST_THREADS = 1 << 15, BATCH = 1024 };

DEFINE_ORDER(by_tid, struct jvm_java_thread, tid)

bool jvm_threads_next(struct jvm_memory memory, struct jvm_thread_cursor *cursor)
{
    uint64_t list = jvm_global(memory, JVM_THREAD_LIST);
    if (list)
        cursor->address = cursor->count < jvm_get(memory, list, JVM_LIST_LENGTH)
                              ? jvm_word(memory, jvm_get(memory, list, JVM_LIST_THREADS) +
                                                     cursor->count * sizeof list)
                              : 0;
    else
        cursor->address = cursor->count ? jvm_get(memory, cursor->address, JVM_THREAD_NEXT)
                                        : jvm_global(memory, JVM_FIRST_THREAD);
    return cursor->address && cursor->count++ < MOST_THREADS;
}

pid_t jvm_threads_tid(struct jvm_memory memory, uint64_t address)
{
    return (pid_t)jvm_get(memory, jvm_get(memory, address, JVM_THREAD_OS_THREAD), JVM_OS_THREAD_ID);
}

static void list_batch(struct jvm_memory memory, struct remote_job *job)
{
    struct jvm_thread_cursor *cursor = job->head;
    struct jvm_java_thread *threads = job->items;
    size_t count = 0;
    while (count < BATCH && jvm_threads_next(memory, cursor))
        threads[count++] =
            (struct jvm_java_thread){jvm_threads_tid(memory, cursor->address), cursor->address,
                                     jvm_get(memory, cursor->address, JVM_THREAD_STACK_BASE),
                                     jvm_get(memory, cursor->address, JVM_THREAD_STACK_SIZE),
                                     jvm_get(memory, cursor->address, JVM_THREAD_OWNER_ID)};
    job->size = count * sizeof *threads;
}

struct jvm_java_thread *jvm_threads_list(struct jvm_memory memory)
{
    struct jvm_java_thread *threads = NULL;
    struct jvm_thread_cursor cursor = {0};
    for (size_t count = BATCH; count == BATCH;) {
        size_t before = arrlenu(threads);
        struct remote_job job = {&cursor, sizeof cursor, arraddnptr(threads, BATCH), 0,
                                 BATCH * sizeof *threads};
        jvm_run(memory, list_batch, &job);
        count = job.size / sizeof *threads;
        arrsetlen(threads, before + count);
    }
    array_sort(threads, by_tid);
    return threads;
}
