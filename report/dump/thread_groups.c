#include "report/dump/thread_groups.h"

#include <string.h>

#include "base/array.h"
#include "base/id_index.h"
#include "report/dump/program_frames.h"
#include "report/dump/wait_text.h"

static void add_number(char **key, int64_t number)
{
    memcpy(arraddnptr(*key, sizeof number), &number, sizeof number);
}

static void add_text(char **key, const char *text)
{
    text = text ?: "";
    strcpy(arraddnptr(*key, strlen(text) + 1), text);
}

/* For texts that a deep stack repeats, since they may be long. */
static void add_hash(char **key, const char *text)
{
    text = text ?: "";
    add_number(key, (int64_t)hash_bytes(text, strlen(text)));
}

/* Keys hold only what is printed, so threads at different instructions of one line are grouped. */
static void add_frame(char **key, const struct dump_frame *frame, unsigned group_by)
{
    add_hash(key, frame->function);
    add_hash(key, frame->file ? frame->file : frame->module);
    add_number(key, frame->line);
    if (group_by & SAME_ARGUMENTS)
        array_each(argument, frame->arguments)
            add_text(key, argument->value);
}

static void add_wait(char **key, const struct dump_thread *thread)
{
    const struct dump_wait *wait = &thread->wait;
    SCOPED(pointer_free) char *phrase = wait_text_phrase(wait);
    SCOPED(array_free_texts) char **details = wait_text_details(wait);
    add_text(key, phrase);
    add_number(key, wait->is_timed);
    add_number(key, wait->changes_hands);
    array_each(detail, details)
        add_text(key, *detail);
    array_each(holder, wait->holders) {
        add_number(key, holder->tid ? holder->tid : holder->pid);
        add_number(key, holder->tid == thread->tid);
    }
}

static void add_thread(char **key, const struct dump_thread *thread, unsigned group_by)
{
    if (group_by & (SAME_STACK | SAME_WAIT)) {
        add_number(key, thread->state);
        add_number(key, thread->wait.kind);
    }
    if (group_by & SAME_STACK) {
        add_number(key, thread->walk_end);
        array_each(frame, thread->frames)
            add_frame(key, frame, group_by);
    }
    const struct dump_frame *location =
        group_by & SAME_LOCATION ? program_frames_innermost(thread) : NULL;
    if (location)
        add_frame(key, location, 0);
    if (group_by & SAME_WAIT)
        add_wait(key, thread);
    if (group_by & SAME_BUSY_FRAME)
        add_text(key, thread->activity.busy_under);
}

thread_list *thread_groups_make(const struct dump *dump, thread_list threads, unsigned group_by)
{
    thread_list *groups = NULL;
    SCOPED(interner_clear) struct interner keys = {0};
    SCOPED(array_free) char *key = NULL;
    array_each(thread, threads) {
        struct dump_process *process = NULL;
        if (!(group_by & ANY_PROCESS))
            dump_find_thread(dump, (*thread)->tid, &process);
        array_clear(key);
        add_number(&key, process ? process->pid : 0);
        add_thread(&key, *thread, group_by);
        uint32_t id = interner_add(&keys, key, arrlenu(key));
        if (id >= arrlenu(groups))
            arrput(groups, NULL);
        arrput(groups[id], *thread);
    }
    return groups;
}
