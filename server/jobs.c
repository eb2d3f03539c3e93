#include "server/jobs.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <sys/socket.h>

#include "base/array.h"
#include "server/scrape_cursor.h"
#include "server/timer.h"

enum { MOST_JOBS_PER_QUEUE = 64 };

/* Each answer of /metrics builds on the one before, so that no client sees a counter fall. */
static const int most_workers[QUEUE_COUNT] = {
    [QUEUE_QUICK] = 2, [QUEUE_HEAVY] = 2, [QUEUE_SCRAPE] = 2, [QUEUE_METRICS] = 1};

struct job {
    struct jobs *all;
    struct job_spec spec;
    bool is_due;
    struct event *timer;  /* the delay, then the deadline */
    struct event *client; /* tells when it leaves */
    struct worker worker;
    struct bufferevent *output; /* the worker's, once there is one */
};

static void job_spec_clear(const struct job_spec *spec, char *memo)
{
    struct memo *kept = spec->work.memo;
    if (kept && memo) {
        free(kept->text);
        kept->text = memo;
    } else {
        free(memo);
    }
    if (kept && spec->queue == QUEUE_SCRAPE)
        scrape_cursor_release(kept, clock_read(CLOCK_REALTIME));
    query_destroy(spec->work.query);
}

/* Takes `memo`, which is NULL if the client got no response. */
static void job_destroy(struct job *job, char *memo)
{
    struct job **queue = job->all->queues[job->spec.queue];
    for (size_t i = 0; i < arrlenu(queue); i++)
        if (queue[i] == job)
            arrdel(queue, i);
    event_free(job->timer);
    event_free(job->client);
    if (job->output) {
        bufferevent_disable(job->output, EV_READ | EV_WRITE); /* freeing it would be too late */
        bufferevent_free(job->output);
    }
    worker_stop(&job->worker);
    job_spec_clear(&job->spec, memo);
    free(job);
}

static void job_refuse(struct job *job, enum status status, const char *message)
{
    connections_refuse(job->all->connections, job->spec.request, status, "%s", message);
    job_destroy(job, NULL);
}

static void advance(struct jobs *jobs);

static void on_worker_end(struct bufferevent *output, short what, void *context)
{
    (void)what;
    struct job *job = context;
    struct jobs *jobs = job->all;
    struct evbuffer *body = bufferevent_get_input(output);
    SCOPED(pointer_free) char *memo = NULL;
    struct error error;
    enum status status = request_worker_result(body, &memo, &error);
    if (status != STATUS_OK)
        job_refuse(job, status, error.message);
    else if (connections_reply(jobs->connections, job->spec.request, job->spec.content, body))
        job_destroy(job, TAKE(memo));
    else
        job_destroy(job, NULL);
    advance(jobs);
}

static void job_start(struct job *job)
{
    if (!request_worker_start(&job->worker, &job->spec.work)) {
        job_refuse(job, STATUS_BUSY, "the server is out of processes or descriptors; try again");
        return;
    }
    evutil_make_socket_nonblocking(job->worker.fd);
    job->output = ALLOCATED(bufferevent_socket_new(job->all->base, job->worker.fd, 0));
    bufferevent_setcb(job->output, NULL, NULL, on_worker_end, job);
    bufferevent_enable(job->output, EV_READ);
}

static struct job *next_to_start(struct job **queue, int most)
{
    struct job *next = NULL;
    int working = 0;
    array_each(job, queue) {
        working += (*job)->output != NULL;
        if (!next && (*job)->is_due && !(*job)->output)
            next = *job;
    }
    return working < most ? next : NULL;
}

static void advance(struct jobs *jobs)
{
    for (enum job_queue queue = 0; queue < QUEUE_COUNT; queue++)
        for (struct job *job; (job = next_to_start(jobs->queues[queue], most_workers[queue]));)
            job_start(job);
}

static void on_timer(int fd, short what, void *context)
{
    (void)fd, (void)what;
    struct job *job = context;
    struct jobs *jobs = job->all;
    if (job->is_due) {
        struct error error;
        error_format(&error, "no answer within %s; try a shorter range, or raise --timeout",
                     duration_show(jobs->time_limit).text);
        job_refuse(job, STATUS_BUSY, error.message);
    } else {
        job->is_due = true;
        timer_set(job->timer, jobs->time_limit);
    }
    advance(jobs);
}

/* evhttp stops reading once it has a request, so we may drop whatever follows. */
static void on_client(int fd, short what, void *context)
{
    (void)what;
    struct job *job = context;
    struct jobs *jobs = job->all;
    char ignored[4096];
    ssize_t got = recv(fd, ignored, sizeof ignored, MSG_DONTWAIT);
    if (got > 0 || (got < 0 && errno == EAGAIN))
        return;
    job_refuse(job, STATUS_BAD_REQUEST, "the client closed its side before the answer was ready");
    advance(jobs);
}

void jobs_add(struct jobs *jobs, const struct job_spec *spec)
{
    if (arrlenu(jobs->queues[spec->queue]) >= MOST_JOBS_PER_QUEUE) {
        connections_refuse(jobs->connections, spec->request, STATUS_BUSY,
                           "%d such requests are waiting already; try again shortly",
                           MOST_JOBS_PER_QUEUE);
        job_spec_clear(spec, NULL);
        return;
    }
    int fd = bufferevent_getfd(
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(spec->request)));
    struct job *job = NEW(struct job);
    job->all = jobs;
    job->spec = *spec;
    job->timer = ALLOCATED(evtimer_new(jobs->base, on_timer, job));
    job->client = ALLOCATED(event_new(jobs->base, fd, EV_READ | EV_PERSIST, on_client, job));
    event_add(job->client, NULL);
    timer_set(job->timer, spec->delay);
    arrput(jobs->queues[spec->queue], job);
}

void jobs_clear(struct jobs *jobs)
{
    for (enum job_queue queue = 0; queue < QUEUE_COUNT; queue++) {
        while (arrlenu(jobs->queues[queue]))
            job_refuse(jobs->queues[queue][0], STATUS_BUSY, "the server is stopping");
        arrfree(jobs->queues[queue]);
    }
}
