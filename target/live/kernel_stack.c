#include "target/live/kernel_stack.h"

#include <string.h>
#include <unistd.h>

bool kernel_stack_check(struct error *error)
{
    static const char own_stack[] = "/proc/self/stack";
    char text[KERNEL_STACK_TEXT_SIZE];
    if (access(own_stack, F_OK) != 0)
        return error_set(error,
                         "--kernel needs a kernel built with CONFIG_STACKTRACE; leave it out");
    return proc_read(AT_FDCWD, own_stack, text, sizeof text) ||
           error_set(error, "--kernel needs root with CAP_SYS_ADMIN on the host; run with sudo, or "
                            "leave it out");
}

/* A line is "[<0>] name+0x1f/0x90", and then perhaps " [module]". */
void kernel_stack_read(struct kernel_stack *stack, const struct task *task)
{
    stack->depth = 0;
    if (!proc_read(task->directory, task_path(task, "stack").text, stack->text, sizeof stack->text))
        return;
    for (char *rest = stack->text; stack->depth < KERNEL_STACK_DEPTH;) {
        char *name = strchr(strsep(&rest, "\n"), ' ');
        if (!rest)
            return;
        if (name++) {
            name[strcspn(name, "+ ")] = '\0';
            stack->names[stack->depth++] = name;
        }
    }
}
