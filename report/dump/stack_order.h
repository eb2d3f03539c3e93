/* The order in which the text report lists stacks: that of the summary, so that the stack behind
 * its first line comes first. */
#pragma once

#include "report/dump/findings.h"

/* One process, or several of one thread each that share a stack. */
struct stack_section {
    const struct dump_process **processes; /* array */
    thread_list threads;                   /* in order */
};

/* An array, with the targets first. Unless `may_merge`, each process has a section of its own. */
struct stack_section *stack_order_make(const struct findings *findings, bool may_merge);
void stack_order_free(struct stack_section **sections);
