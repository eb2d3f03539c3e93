#include <inttypes.h>
#include <jansson.h>

#include "base/array.h"
#include "base/duration.h"
#include "profile/language.h"
#include "report/dump/crash.h"
#include "report/dump/findings.h"
#include "report/dump/goroutine_json.h"
#include "report/dump/wait_text.h"
#include "report/dump_report.h"

/* A JSON array of `convert(&element, ...)`. */
#define LIST_OF(array, convert, ...)                                        \
    ({                                                                      \
        json_t *list_ = json_array();                                       \
        array_each(element_, array)                                         \
            json_array_append_new(list_, convert(element_, ##__VA_ARGS__)); \
        list_;                                                              \
    })

static json_t *number_or_null(json_int_t number)
{
    return number ? json_integer(number) : json_null();
}

static json_t *tid_json(const pid_t *tid)
{
    return json_integer(*tid);
}

static json_t *detail_json(char *const *detail)
{
    return json_string(*detail);
}

static json_t *argument_json(const struct dump_argument *argument)
{
    return json_pack("{ss?ss?}", "name", argument->name, "value", argument->value);
}

static json_t *frame_json(const struct dump_frame *frame)
{
    json_t *arguments = LIST_OF(frame->arguments, argument_json);
    return json_pack("{ss?ss?soss?sosbsbss?so}", "function", frame->function, "module",
                     frame->module, "address", json_sprintf("0x%" PRIx64, frame->address), "file",
                     frame->file, "line", number_or_null(frame->line), "inlined", frame->is_inlined,
                     "kernel", frame->kind == CODE_KERNEL, "language", language_name(frame->kind),
                     "arguments", arguments);
}

static json_t *holder_json(const struct dump_holder *holder, const struct dump_thread *waiter)
{
    return json_pack("{sisosbso*}", "pid", holder->pid, "tid", number_or_null(holder->tid), "gone",
                     dump_holder_is_surely_gone(waiter, holder), "heir",
                     holder->heir ? json_integer(holder->heir) : NULL);
}

static json_t *mount_json(const struct wait_mount *mount)
{
    return json_pack("{sssssfsb}", "point", mount->point, "type", mount->type, "silent_seconds",
                     (double)mount->silence / (double)SECOND, "inferred", mount->is_inferred);
}

static json_t *wait_json(const struct dump_thread *thread, const struct dump *dump)
{
    const struct dump_wait *wait = &thread->wait;
    if (wait->kind == WAIT_NONE)
        return json_null();
    SCOPED(pointer_free) char *on = wait_text_object(wait);
    SCOPED(pointer_free) char *phrase = wait_text_phrase(wait);
    SCOPED(array_free_texts) char **details = wait_text_details(wait);
    json_t *object =
        json_pack("{ss?ssss?sbss?}", "call", wait->call, "kind", wait_kind_name(wait->kind), "on",
                  on, "timed", wait->is_timed, "phrase", phrase);
    json_object_set_new(object, "holders", LIST_OF(wait->holders, holder_json, thread));
    json_object_set_new(object, "details", LIST_OF(details, detail_json));
    json_object_set_new(object, "changes_hands", json_boolean(wait->changes_hands));
    int64_t waited = dump_thread_waited(dump, thread);
    json_object_set_new(object, "waited_seconds",
                        waited ? json_real((double)waited / (double)SECOND) : json_null());
    if (wait->mount.point)
        json_object_set_new(object, "hung_mount", mount_json(&wait->mount));
    return object;
}

static json_t *activity_json(const struct dump_activity *activity, const struct dump *dump)
{
    if (!activity->was_watched)
        return json_null();
    return json_pack("{sbsfsoss?}", "never_moved", activity->never_moved, "cpu_share",
                     activity->cpu_share, "queued_share",
                     dump->lacks_queued ? json_null() : json_real(activity->queued_share),
                     "busy_under", activity->busy_under);
}

static json_t *thread_json(const struct dump_thread *thread, const struct dump *dump)
{
    json_t *frames = LIST_OF(thread->frames, frame_json);
    return json_pack("{siss?ss?sbsbsssbsssososo}", "tid", thread->tid, "name", thread->name,
                     "runtime_name", thread->runtime_name, "blocks_event_loop",
                     thread->blocks_event_loop, "runtime_idle", thread->is_runtime_idle, "state",
                     dump_state_name(thread->state), "complete", thread->walk_end == WALK_ROOT,
                     "walk_end", walk_end_name(thread->walk_end), "wait", wait_json(thread, dump),
                     "watch", activity_json(&thread->activity, dump), "frames", frames);
}

static json_t *process_json(const struct dump_process *process, const struct dump *dump)
{
    json_t *strings = json_object(), *threads = LIST_OF(process->threads, thread_json, dump);
    json_t *problems = json_object();
    array_each(string, process->strings) {
        json_object_set_new(strings, string->symbol, json_pack("s?", string->value));
        if (!string->value)
            json_object_set_new(problems, string->symbol, json_string(string->problem));
    }
    return json_pack("{siss?ss?sbsbsbss?sososo}", "pid", process->pid, "command", process->command,
                     "frozen_by", process->frozen_by, "needs_signal", process->needs_signal,
                     "gc_pause", process->is_collecting, "target", process->is_target, "problem",
                     process->problem, "strings", strings, "string_problems", problems, "threads",
                     threads);
}

static json_t *cause_json(const struct dump_cause *cause, const struct findings *findings)
{
    static const char *const kinds[] = {[CAUSE_DEADLOCK] = "deadlock",
                                        [CAUSE_ABANDONED] = "abandoned",
                                        [CAUSE_CYCLE] = "cycle",
                                        [CAUSE_HOLDER] = "holder"};
    json_t *threads = LIST_OF(cause->threads, tid_json), *behind = LIST_OF(cause->behind, tid_json);
    return json_pack("{sssbsbsoso}", "kind", kinds[cause->kind], "ordinary",
                     !findings->is_trouble[cause - findings->dump->causes], "whole_process",
                     cause->is_whole_process, "threads", threads, "behind", behind);
}

static json_t *member_json(const struct dump_thread *const *thread)
{
    return json_integer((*thread)->tid);
}

static json_t *pile_json(const thread_list *group, const struct findings *findings)
{
    const struct dump_frame *telling = places_of(&findings->places, (*group)[0])->telling;
    return json_pack("{ss?so}", "function", telling ? telling->function : NULL, "threads",
                     LIST_OF(*group, member_json));
}

static json_t *ended_json(const struct dump *dump)
{
    if (!dump->watched)
        return json_null();
    return json_pack("{sIsfss?}", "count", (json_int_t)dump->ended.count, "cpu_share",
                     dump->ended.cpu_share, "busy_under", dump->ended.busy_under);
}

/* NULL if there is none. */
static json_t *stall_json(struct dump_stall stall)
{
    if (!stall.tid)
        return NULL;
    return json_pack("{sisf}", "tid", stall.tid, "waited_seconds",
                     (double)stall.waited / (double)SECOND);
}

static json_t *left_out_json(const struct dump_left_out *left_out)
{
    return json_pack("{sIsIss?sI}", "idle", (json_int_t)left_out->idle, "denied",
                     (json_int_t)left_out->denied, "denial", left_out->denial, "uninterruptible",
                     (json_int_t)left_out->blocked.count);
}

void dump_report_json(FILE *stream, const struct dump *dump)
{
    json_t *deadlocks = json_array();
    array_each(cause, dump->causes)
        if (cause->kind == CAUSE_DEADLOCK)
            json_array_append_new(deadlocks, LIST_OF(cause->threads, tid_json));
    SCOPED(findings_clear) struct findings findings = findings_make(dump);
    json_t *causes = LIST_OF(dump->causes, cause_json, &findings);
    json_t *processes = LIST_OF(dump->processes, process_json, dump);
    json_auto_t *object =
        json_pack("{so*sssoso}", "stall", stall_json(dump->stall), "verdict",
                  verdict_name(dump->verdict), "deadlocks", deadlocks, "causes", causes);
    json_object_set_new(object, "pile_up", LIST_OF(findings.pile_up, pile_json, &findings));
    json_object_set_new(object, "time", json_integer(dump->time / SECOND));
    json_object_set_new(object, "watched_seconds",
                        json_real((double)dump->watched / (double)SECOND));
    json_object_set_new(object, "ended_threads", ended_json(dump));
    json_object_set_new(object, "left_out", left_out_json(&dump->left_out));
    json_object_set_new(object, "processes", processes);
    crash_add_json(object, dump);
    goroutine_json_write_report(stream, object, JSON_INDENT(2) | JSON_REAL_PRECISION(6), dump);
    fputc('\n', stream);
}
