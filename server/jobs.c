#include "server/jobs.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <sys/socket.h>

#include "base/array.h"
#include "server/scrape_cursor.h"
#include "server/timer.h"

enum { WORKERS_A_LANE = 2, MOST_JOBS_A_LANE = 64 };

struct job {
    struct jobs *all;
    struct order order;
    bool is_due;
    struct event *timer;  /* the delay, then the deadline */
    struct event *client; /* tells when it leaves */
    struct isolate_server worker;
    struct bufferevent *output; /* the worker's, once there is one */
};

static void order_clear(const struct order *order, char *paths)
{
    if (order->work.bookmark)
        bookmark_return(order->work.bookmark, paths, clock_read(CLOCK_REALTIME));
    else
        free(paths);
    query_destroy(order->work.query);
}

/* Takes `paths`. */
static void job_destroy(struct job *job, char *paths)
{
    struct job **lane = job->all->lanes[job->order.lane];
    for (size_t i = 0; i < arrlenu(lane); i++)
        if (lane[i] == job)
            arrdel(lane, i);
    event_free(job->timer);
    event_free(job->client);
    if (job->output) {
        bufferevent_disable(job->output, EV_READ | EV_WRITE); /* freeing it would be too late */
        bufferevent_free(job->output);
    }
    isolate_stop(&job->worker);
    order_clear(&job->order, paths);
    free(job);
}

static void job_refuse(struct job *job, enum status status, const char *message)
{
    connections_refuse(job->all->connections, job->order.request, status, "%s", message);
    job_destroy(job, NULL);
}

static void advance(struct jobs *jobs, enum lane lane);

static void on_worker_end(struct bufferevent *output, short what, void *context)
{
    (void)what;
    struct job *job = context;
    struct jobs *jobs = job->all;
    struct order order = job->order;
    struct evbuffer *body = bufferevent_get_input(output);
    SCOPED(pointer_free) char *paths = NULL;
    struct error error;
    enum status status = worker_result(body, &paths, &error);
    if (status != STATUS_OK)
        job_refuse(job, status, error.message);
    else if (connections_reply(jobs->connections, order.request, order.content, body))
        job_destroy(job, TAKE(paths));
    else
        job_destroy(job, NULL);
    advance(jobs, order.lane);
}

static void job_start(struct job *job)
{
    job->worker = worker_start(&job->order.work);
    if (!job->worker.pid) {
        job_refuse(job, STATUS_BUSY, "the server is out of processes or descriptors; try again");
        return;
    }
    evutil_make_socket_nonblocking(job->worker.fd);
    job->output = MADE(bufferevent_socket_new(job->all->base, job->worker.fd, 0));
    bufferevent_setcb(job->output, NULL, NULL, on_worker_end, job);
    bufferevent_enable(job->output, EV_READ);
}

static struct job *next_to_start(struct job **lane)
{
    struct job *next = NULL;
    int working = 0;
    array_each(job, lane) {
        working += (*job)->output != NULL;
        if (!next && (*job)->is_due && !(*job)->output)
            next = *job;
    }
    return working < WORKERS_A_LANE ? next : NULL;
}

static void advance(struct jobs *jobs, enum lane lane)
{
    for (struct job *job; (job = next_to_start(jobs->lanes[lane]));)
        job_start(job);
}

static void on_timer(int fd, short what, void *context)
{
    (void)fd, (void)what;
    struct job *job = context;
    struct jobs *jobs = job->all;
    enum lane lane = job->order.lane;
    if (job->is_due) {
        struct error error;
        error_format(&error, "no answer within %s; try a shorter range, or raise --timeout",
                     duration_show(jobs->time_limit).text);
        job_refuse(job, STATUS_BUSY, error.message);
    } else {
        job->is_due = true;
        timer_set(job->timer, jobs->time_limit);
    }
    advance(jobs, lane);
}

/* evhttp stops reading once it has a request, so we may drop whatever follows. */
static void on_client(int fd, short what, void *context)
{
    (void)what;
    struct job *job = context;
    struct jobs *jobs = job->all;
    enum lane lane = job->order.lane;
    char ignored[4096];
    ssize_t got = recv(fd, ignored, sizeof ignored, MSG_DONTWAIT);
    if (got > 0 || (got < 0 && errno == EAGAIN))
        return;
    job_refuse(job, STATUS_BAD_REQUEST, "the client closed its side before the answer was ready");
    advance(jobs, lane);
}

void jobs_add(struct jobs *jobs, const struct order *order)
{
    if (arrlenu(jobs->lanes[order->lane]) >= MOST_JOBS_A_LANE) {
        connections_refuse(jobs->connections, order->request, STATUS_BUSY,
                           "%d such requests are waiting already; try again shortly",
                           MOST_JOBS_A_LANE);
        order_clear(order, NULL);
        return;
    }
    int fd = bufferevent_getfd(
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(order->request)));
    struct job *job = NEW(struct job);
    job->all = jobs;
    job->order = *order;
    job->timer = MADE(evtimer_new(jobs->base, on_timer, job));
    job->client = MADE(event_new(jobs->base, fd, EV_READ | EV_PERSIST, on_client, job));
    event_add(job->client, NULL);
    timer_set(job->timer, order->delay);
    arrput(jobs->lanes[order->lane], job);
}

void jobs_clear(struct jobs *jobs)
{
    for (enum lane lane = 0; lane < LANE_COUNT; lane++) {
        while (arrlenu(jobs->lanes[lane]))
            job_refuse(jobs->lanes[lane][0], STATUS_BUSY, "the server is stopping");
        arrfree(jobs->lanes[lane]);
    }
}
