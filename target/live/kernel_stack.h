/* The kernel's own frames of a blocked thread, as /proc names them. */
#pragma once

#include "target/live/task.h"

/* The kernel shows at most 64 frames. */
enum { KERNEL_STACK_DEPTH = 64, KERNEL_STACK_TEXT_SIZE = 8192 };

struct kernel_stack {
    size_t depth;
    const char *names[KERNEL_STACK_DEPTH]; /* leaf first; they point into `text` */
    char text[KERNEL_STACK_TEXT_SIZE];
};

/* Whether we may read kernel stacks at all. */
bool kernel_stack_check(struct error *error);

/* Empty if it cannot be read. It means something only if the thread does not run meanwhile. */
void kernel_stack_read(struct kernel_stack *stack, const struct task *task);
