#include "sampler/capture/thread_capture.h"

#include "base/duration.h"

bool thread_capture_open(struct thread_capture *capture, struct task task,
                         struct address_space *space)
{
    *capture = (struct thread_capture){.task = task, .space = space, .first_seen_at = clock_now()};
    return thread_capture_refresh(capture, 0);
}

bool thread_capture_refresh(struct thread_capture *capture, int64_t age)
{
    int64_t now = clock_now();
    if (now - capture->stat_read_at < age)
        return true;
    if (!task_read_stat(&capture->task, &capture->stat, capture->was_running) ||
        capture->stat.is_exiting)
        return false;
    capture->stat_read_at = now;
    return true;
}
