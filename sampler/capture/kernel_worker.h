/* The threads that io_uring and vhost add to a process. They run only in the kernel, so they have
 * no stack of the program's, and are never stopped. Each gets one frame that says what it is. */
#pragma once

#include "sampler/capture/reader_state.h"

/* Delivers that, with the kernel's own frames if they are wanted and it is blocked. */
void kernel_worker_read(struct reader *reader, struct thread_capture *capture);
