#include "report/incident_summary.h"

#include "base/array.h"
#include "base/duration.h"
#include "report/dump/wait_text.h"

/* Such as `thread 12 "audit" waits for mutex ledger_lock, held by 11`. */
static void write_wait(FILE *stream, const struct dump *dump, pid_t tid)
{
    const struct dump_thread *thread = dump_find_thread(dump, tid, NULL);
    const struct dump_wait *wait = &thread->wait;
    SCOPED(pointer_free) char *phrase = wait_text_phrase(wait);
    fprintf(stream, "thread %d \"%s\" ", tid, dump_thread_name(thread));
    if (tid == dump->stall.tid)
        fprintf(stream, "has waited at least %s %s", duration_show(dump->stall.waited).text,
                phrase);
    else
        fprintf(stream, "waits %s", phrase);
    const struct dump_holder *holder = wait->holders;
    if (holder && holder->is_gone && !dump_holder_is_surely_gone(thread, holder)) {
        fputs(", whose holder is gone or has forked", stream);
    } else if (holder && holder->is_gone) {
        fputs(", whose holder is gone", stream);
    } else if (holder) {
        bool is_lock = wait->kind == WAIT_FILE_LOCK || (holder->tid && wait->kind != WAIT_JOIN);
        fprintf(stream, "%s %s%d%s", is_lock ? ", held by" : ":", holder->tid ? "" : "process ",
                holder->tid ?: holder->pid, arrlenu(wait->holders) > 1 ? " and others" : "");
    }
}

void incident_summary_line(FILE *stream, const struct dump *dump, const struct dump_cause *cause)
{
    bool is_deadlock = cause && cause->kind == CAUSE_DEADLOCK;
    const char *kind = is_deadlock ? "deadlock" : cause ? "abandoned lock" : "stall";
    fprintf(stream, "%s in process %d: ", kind, dump->processes->pid);
    write_wait(stream, dump, cause ? cause->threads[0] : dump->stall.tid);
    if (is_deadlock && cause->is_whole_process)
        fputs(", and no thread is left to unlock", stream);
    else if (is_deadlock && arrlenu(cause->threads) > 1)
        fprintf(stream, ", in a cycle of %zu threads", arrlenu(cause->threads));
}

void incident_summary_heading(FILE *stream, const struct dump *dump)
{
    if (!dump->stall.tid)
        return;
    fputs("STALL: ", stream);
    write_wait(stream, dump, dump->stall.tid);
    fputs("\n\n", stream);
}
