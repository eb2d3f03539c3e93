/* Waits on System V semaphores, and on System V and POSIX message queues. */
#include <sys/syscall.h>

#include "inspect/waits/waiter.h"

void ipc_wait_describe(const struct waiter *waiter, struct dump_wait *wait)
{
    static const struct {
        long number;
        enum wait_operation operation;
        enum wait_object_type type; /* of the first argument */
        int timeout_argument;       /* 0 if there is none */
    } calls[] = {
        {SYS_semop, OPERATION_SEMOP, OBJECT_SEMAPHORE_SET, 0},
        {SYS_semtimedop, OPERATION_SEMOP, OBJECT_SEMAPHORE_SET, 3},
        {SYS_msgrcv, OPERATION_DEQUEUE, OBJECT_MESSAGE_QUEUE, 0},
        {SYS_msgsnd, OPERATION_ENQUEUE, OBJECT_MESSAGE_QUEUE, 0},
        {SYS_mq_timedreceive, OPERATION_DEQUEUE, OBJECT_FILE, 4},
        {SYS_mq_timedsend, OPERATION_ENQUEUE, OBJECT_FILE, 4},
    };
    const uint64_t *arguments = waiter->call.arguments;
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (calls[i].number != waiter->call.number)
            continue;
        wait->operation = calls[i].operation;
        wait->on = calls[i].type == OBJECT_FILE
                       ? waiter_descriptor_object(waiter, (int)arguments[0])
                       : (struct wait_object){calls[i].type, .number = (uint32_t)arguments[0]};
        wait->is_timed = calls[i].timeout_argument && arguments[calls[i].timeout_argument];
    }
}
