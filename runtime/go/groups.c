#include "runtime/go/groups.h"

#include "base/array.h"
#include "base/text.h"

/* The runtime's reasons, by how they start. The first that fits counts. */
static const struct {
    const char *start;
    enum goroutine_wait wait;
} reasons[] = {
    {"chan send (nil chan)", GOROUTINE_NIL_CHANNEL},
    {"chan receive (nil chan)", GOROUTINE_NIL_CHANNEL},
    {"chan send", GOROUTINE_SEND},
    {"chan receive", GOROUTINE_RECEIVE},
    {"select", GOROUTINE_SELECT},
    {"IO wait", GOROUTINE_IO},
    {"sleep", GOROUTINE_SLEEP},
    {"sync.Cond.Wait", GOROUTINE_CONDITION},
};

/* Older versions give all of these the reason "semacquire", so the function tells them apart. */
static const struct {
    const char *function;
    enum goroutine_wait wait;
} callers[] = {
    {"sync.(*Mutex).Lock", GOROUTINE_MUTEX},
    {"internal/sync.(*Mutex).Lock", GOROUTINE_MUTEX},
    {"sync.(*RWMutex).Lock", GOROUTINE_WRITE_LOCK},
    {"sync.(*RWMutex).RLock", GOROUTINE_READ_LOCK},
    {"sync.(*WaitGroup).Wait", GOROUTINE_WAIT_GROUP},
};

const char *go_groups_state(const struct go_goroutine_reader *reader, const struct go_group *group)
{
    static const char *const statuses[GO_LEAKED + 1] = {
        [GO_RUNNABLE] = "runnable", [GO_RUNNING] = "running",     [GO_SYSCALL] = "syscall",
        [GO_WAITING] = "waiting",   [GO_PREEMPTED] = "preempted", [GO_COPYING_STACK] = "copystack",
        [GO_LEAKED] = "leaked",
    };
    const char *reason = reader->program->wait_reasons[group->wait_reason];
    return *reason ? reason : statuses[group->status] ?: "unknown";
}

static bool is_in_sync_package(const char *function)
{
    return text_starts_with(function, "sync.") || text_starts_with(function, "internal/sync.");
}

/* The outermost call into package sync counts, since RWMutex.Lock takes a Mutex first. */
static enum goroutine_wait wait_by_caller(const struct go_goroutine_reader *reader,
                                          const struct go_group *group)
{
    enum goroutine_wait wait = GOROUTINE_OTHER;
    for (uint32_t depth = 0; depth < group->depth; depth++) {
        array_each(line, reader->locations.all[group->frames[depth]].lines) {
            if (!is_in_sync_package(line->function) &&
                !text_starts_with(line->function, "runtime."))
                return wait;
            for (size_t i = 0; i < COUNT_OF(callers); i++)
                if (strcmp(line->function, callers[i].function) == 0)
                    wait = callers[i].wait;
        }
    }
    return wait;
}

enum goroutine_wait go_groups_wait(const struct go_goroutine_reader *reader,
                                   const struct go_group *group)
{
    if (group->status == GO_RUNNING || group->status == GO_COPYING_STACK)
        return GOROUTINE_RUNNING;
    if (group->status == GO_RUNNABLE || group->status == GO_PREEMPTED)
        return GOROUTINE_RUNNABLE;
    if (group->status == GO_SYSCALL)
        return GOROUTINE_SYSTEM_CALL;
    const char *state = go_groups_state(reader, group);
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (text_starts_with(state, reasons[i].start))
            return reasons[i].wait;
    bool is_semaphore = strcmp(state, "semacquire") == 0 || text_starts_with(state, "sync.");
    return is_semaphore ? wait_by_caller(reader, group) : GOROUTINE_OTHER;
}

bool go_groups_is_runtime(const struct go_goroutine_reader *reader, const struct go_group *group)
{
    if (group->start == GO_NO_LOCATION)
        return false;
    const char *start = arrlast(reader->locations.all[group->start].lines).function;
    /* The last is the start of a goroutine that a thread of C's gets when it calls Go. */
    if (!text_starts_with(start, "runtime.") || strcmp(start, "runtime.main") == 0 ||
        strcmp(start, "runtime.corostart") == 0 || strcmp(start, "runtime.goexit") == 0)
        return false;
    for (uint32_t depth = 0; depth < group->depth; depth++) {
        const char *name = arrlast(reader->locations.all[group->frames[depth]].lines).function;
        if (!text_starts_with(name, "runtime.") && !text_starts_with(name, "internal/") &&
            !text_starts_with(name, "unique.runtime_"))
            return false;
    }
    return true;
}

/* A wrapper is shown if it panicked, or if the goroutine is in it. */
static bool is_hidden(const struct go_layout *layout, const struct go_line *line,
                      const struct go_line *callee)
{
    return line->role == layout->wrapper_role && callee &&
           strcmp(callee->function, "runtime.gopanic") != 0 &&
           strcmp(callee->function, "runtime.sigpanic") != 0 &&
           strcmp(callee->function, "runtime.panicwrap") != 0;
}

struct go_frame *go_groups_frames(const struct go_goroutine_reader *reader,
                                  const struct go_group *group)
{
    struct go_frame *frames = NULL;
    const struct go_line *callee = NULL;
    for (uint32_t depth = 0; depth < group->depth; depth++) {
        const struct go_line *lines = reader->locations.all[group->frames[depth]].lines;
        array_each(line, lines) {
            if (!is_hidden(reader->program->layout, line, callee))
                arrput(frames, ((struct go_frame){group->frames[depth], (uint32_t)(line - lines)}));
            callee = line;
        }
    }
    return frames;
}
