#include "report/dump/stack_order.h"

#include "base/array.h"

enum priority { ROOT_CAUSE, PILED_UP, RUNNING, UNINTERRUPTIBLE, BEHIND_CAUSE, OTHER };

static enum priority priority_of(const struct findings *findings, const struct dump_thread *thread)
{
    bool is_in_trouble = findings_is_in_trouble(findings, thread);
    if (is_in_trouble && !thread->is_behind_cause)
        return ROOT_CAUSE;
    if (findings_is_piled_up(findings, thread))
        return PILED_UP;
    if (thread->state == DUMP_RUNNING)
        return RUNNING;
    if (thread->state == DUMP_UNINTERRUPTIBLE)
        return UNINTERRUPTIBLE;
    return is_in_trouble ? BEHIND_CAUSE : OTHER;
}

struct ordering {
    const struct findings *findings;
    bool may_merge;
    struct stack_section *sections; /* array */
    size_t *section_of;             /* by process: one more than its section's index, or 0 */
};

static size_t add_section(struct ordering *ordering)
{
    arrput(ordering->sections, (struct stack_section){0});
    return arrlenu(ordering->sections);
}

/* `group` shares a stack. */
static void add_group(struct ordering *ordering, thread_list group)
{
    const struct dump *dump = ordering->findings->dump;
    size_t merged = 0;
    array_each(thread, group) {
        struct dump_process *process = NULL;
        dump_find_thread(dump, (*thread)->tid, &process);
        size_t *section = &ordering->section_of[process - dump->processes];
        if (!ordering->sections || !*section) {
            bool merges = ordering->may_merge && arrlenu(process->threads) == 1;
            *section = merges && merged ? merged : add_section(ordering);
            merged = merges ? *section : merged;
            arrput(ordering->sections[*section - 1].processes, process);
        }
        arrput(ordering->sections[*section - 1].threads, *thread);
    }
}

static void add_processes(struct ordering *ordering, bool are_targets)
{
    const struct findings *findings = ordering->findings;
    const struct dump *dump = findings->dump;
    for (enum priority priority = ROOT_CAUSE; priority <= OTHER; priority++) {
        SCOPED(array_free) thread_list threads = NULL;
        array_each(process, dump->processes)
            array_each(thread, process->threads)
                if (process->is_target == are_targets && priority_of(findings, thread) == priority)
                    arrput(threads, thread);
        SCOPED(array_free_arrays)
        thread_list *groups = places_rank(&findings->places, dump, threads);
        array_each(group, groups)
            add_group(ordering, *group);
    }
    array_each(process, dump->processes)
        if (process->is_target == are_targets && !arrlenu(process->threads)) {
            size_t section = add_section(ordering);
            arrput(ordering->sections[section - 1].processes, process);
        }
}

struct stack_section *stack_order_make(const struct findings *findings, bool may_merge)
{
    SCOPED(pointer_free)
    size_t *section_of = memory_allocate(arrlenu(findings->dump->processes), sizeof(size_t));
    struct ordering ordering = {findings, may_merge, NULL, section_of};
    add_processes(&ordering, true);
    add_processes(&ordering, false);
    return ordering.sections;
}

void stack_order_free(struct stack_section **sections)
{
    array_each(section, *sections) {
        arrfree(section->processes);
        arrfree(section->threads);
    }
    arrfree(*sections);
}
