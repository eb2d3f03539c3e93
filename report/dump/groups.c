#include "report/dump/groups.h"

#include <string.h>

#include "base/array.h"
#include "report/dump/stack.h"
#include "report/dump/wait_text.h"

static void add_bytes(char **key, const void *bytes, size_t size)
{
    memcpy(arraddnptr(*key, size), bytes, size);
}

static void add_number(char **key, int64_t number)
{
    add_bytes(key, &number, sizeof number);
}

static void add_text(char **key, const char *text)
{
    add_bytes(key, text ? text : "", text ? strlen(text) + 1 : 1);
}

/* By what is shown: two threads at different instructions of one line are alike. */
static void add_frame(char **key, const struct dump_frame *frame, unsigned likeness)
{
    add_text(key, frame->function);
    add_text(key, frame->file ? frame->file : frame->module);
    add_number(key, frame->line);
    if (likeness & SAME_ARGUMENTS)
        array_each(argument, frame->arguments)
            add_text(key, argument->value);
}

static void add_wait(char **key, const struct dump_wait *wait)
{
    SCOPED(pointer_free) char *phrase = wait_text_phrase(wait);
    SCOPED(wait_text_details_free) char **details = wait_text_details(wait);
    add_text(key, phrase);
    add_number(key, wait->is_timed);
    array_each(detail, details)
        add_text(key, *detail);
    array_each(holder, wait->holders)
        add_number(key, holder->tid ? holder->tid : holder->pid);
}

static void add_thread(char **key, const struct dump_thread *thread, unsigned likeness)
{
    if (likeness & (SAME_STACK | SAME_WAIT)) {
        add_number(key, thread->state);
        add_number(key, thread->wait.kind);
    }
    if (likeness & SAME_STACK) {
        add_number(key, thread->walk_end);
        array_each(frame, thread->frames)
            add_frame(key, frame, likeness);
    }
    const struct dump_frame *place = likeness & SAME_PLACE ? stack_own_frame(thread) : NULL;
    if (place)
        add_frame(key, place, 0);
    if (likeness & SAME_WAIT)
        add_wait(key, &thread->wait);
    if (likeness & SAME_BUSY_FRAME)
        add_text(key, thread->activity.busy_under);
}

thread_list *groups_make(const struct dump *dump, thread_list threads, unsigned likeness)
{
    thread_list *groups = NULL;
    SCOPED(interner_clear) struct interner keys = {0};
    SCOPED(array_free) char *key = NULL;
    array_each(thread, threads) {
        struct dump_process *process = NULL;
        dump_find_thread(dump, (*thread)->tid, &process);
        array_clear(key);
        add_number(&key, process ? process->pid : 0);
        add_thread(&key, *thread, likeness);
        uint32_t id = interner_add(&keys, key, arrlenu(key));
        if (id >= arrlenu(groups))
            arrput(groups, NULL);
        arrput(groups[id], *thread);
    }
    return groups;
}

void groups_free(thread_list **groups)
{
    array_each(group, *groups)
        arrfree(*group);
    arrfree(*groups);
}
