#include "inspect/idle_runtime.h"

#include "base/array.h"
#include "base/text.h"
#include "profile/language.h"

/* The JDK's services that are written in Java. */
static bool is_in_service(const struct inspected_thread *thread)
{
    static const char *const services[] = {"java.lang.ref.Reference$ReferenceHandler.run",
                                           "java.lang.ref.Finalizer$FinalizerThread.run",
                                           "jdk.internal.ref.CleanerImpl.run"};
    bool is_service = false;
    array_each(placed, thread->language) {
        if (!language_is_standard(CODE_JAVA, placed->frame.function, placed->frame.file))
            return false;
        for (size_t i = 0; i < COUNT_OF(services); i++)
            is_service |= strcmp(placed->frame.function, services[i]) == 0;
    }
    return is_service;
}

bool idle_runtime_has(const struct inspected_thread *thread)
{
    const struct dump_thread *entry = thread->entry;
    bool is_blocked = entry->state == DUMP_SLEEPING ||
                      (dump_state_is_stopped(entry->state) && thread->call.number >= 0);
    if (!is_blocked || wait_kind_is_lock(entry->wait.kind) || entry->walk_end != WALK_ROOT)
        return false;
    if (thread->language)
        return is_in_service(thread);
    /* The launcher only waits for the thread that runs main(). */
    bool is_own = false;
    array_each(frame, entry->frames) {
        const char *file = text_base_name(frame->module);
        bool is_jvm = text_starts_with(file, "libjvm.so") || text_starts_with(file, "libjli.so");
        if (!is_jvm && frame->kind != CODE_KERNEL && strcmp(file, "java") != 0 &&
            !text_starts_with(file, "libc.so") && !text_starts_with(file, "libc-") &&
            !text_starts_with(file, "libpthread") && !text_starts_with(file, "ld-musl"))
            return false;
        is_own |= is_jvm;
    }
    return is_own;
}
