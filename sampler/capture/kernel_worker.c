#include "sampler/capture/kernel_worker.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"

/* By how the thread's name starts. A new one still has its maker's, and gets the last row. */
static const struct {
    const char *prefix, *frame;
} kinds[] = {
    {"iou-sqp-", "[io_uring poller]"},
    {"iou-wrk-", "[io_uring worker]"},
    {"vhost-", "[vhost worker]"},
    {"", "[kernel worker]"},
};

static const char *frame_of(const char *name)
{
    size_t i = 0;
    while (i + 1 < COUNT_OF(kinds) && !text_starts_with(name, kinds[i].prefix))
        i++;
    return kinds[i].frame;
}

void kernel_worker_read(struct reader *reader, struct thread_capture *capture)
{
    struct kernel_stack kernel;
    kernel.depth = 0;
    if (reader->options.kernel && capture->was_blocked)
        kernel_stack_read(&kernel, &capture->task);
    kernel.depth = MIN(kernel.depth, (size_t)KERNEL_STACK_DEPTH - 1);
    kernel.names[kernel.depth++] = frame_of(capture->stat.name);
    reader_state_deliver(reader, capture,
                         (struct reading){.walk.end = WALK_ROOT, .kernel = &kernel});
}
