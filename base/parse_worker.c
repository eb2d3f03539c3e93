#include "base/parse_worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/array.h"
#include "base/blockage.h"
#include "base/duration.h"
#include "base/scope.h"
#include "base/text.h"

enum { MOST_WARNINGS = 64, MOST_TRIES = 16, READ_SIZE = 64 << 10 };

#define CHECKING_INTERVAL (25 * MILLISECOND)

/* A worker that sleeps for this long has hung. Once one has, or a proxy, we hurry, as more may
 * follow. */
#define LONGEST_SLEEP SECOND
#define LONGEST_SLEEP_IN_HURRY (250 * MILLISECOND)

/* For one that keeps waking, or that gets no CPU. */
#define LONGEST_WAIT (10 * MINUTE)

/* The waiting that is left after a signal. One that comes at another time ends the sampling, and
 * the samples then deserve their names. */
#define GRACE_WHILE_WAITING (1500 * MILLISECOND)
#define GRACE_AFTER_SIGTERM (10 * SECOND)

#define WARNING_INTERVAL (10 * MINUTE)

static _Atomic int64_t waiting_left = INT64_MAX, waited_at;

void parse_worker_note_signal(int number)
{
    bool is_waiting = clock_now() - waited_at < 8 * CHECKING_INTERVAL;
    if (is_waiting && (number == SIGINT || number == SIGTERM || number == SIGHUP))
        waiting_left = MIN(waiting_left, GRACE_WHILE_WAITING);
    else if (number == SIGTERM)
        waiting_left = MIN(waiting_left, GRACE_AFTER_SIGTERM);
}

/* For a command that blocks them, and reads them only between its other work. */
static void note_pending_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (sigismember(&pending, numbers[i]))
            parse_worker_note_signal(numbers[i]);
}

/* NULL if this kind of warning was given lately. */
static const struct warner *unless_repeated(const struct warner *warner, int64_t *warned_at)
{
    if (!warner || (*warned_at && clock_now() - *warned_at < WARNING_INTERVAL))
        return NULL;
    *warned_at = clock_now();
    return warner;
}

static bool must_end(const struct parse_job *job)
{
    static int64_t warned_at;
    if (waiting_left <= 0)
        warner_say(unless_repeated(job->warner, &warned_at),
                   "a signal cut the reading of files short, so some frames have offsets for "
                   "names; 'stacktap report --debug-dir DIR' can name a saved profile's");
    return waiting_left <= 0;
}

bool parse_worker_start(struct parse_worker *worker, const struct parse_job *job)
{
    static int64_t warned_at;
    if (worker->process.pid)
        return true;
    hung_places_update();
    if (hung_places_contain(job->place.id) || must_end(job))
        return false;
    if (worker_start(&worker->process, parse_child_run, (void *)job)) {
        arrput(worker->places, job->place);
        return true;
    }
    const char *cause = strerror(errno);
    warner_say(unless_repeated(job->warner, &warned_at),
               "cannot start a process to read files (%s), so frames have offsets for names; raise "
               "the limit on processes, descriptors or memory",
               cause);
    return false;
}

void parse_worker_stop(struct parse_worker *worker)
{
    worker_clear(&worker->process);
    arrfree(worker->places);
    *worker = (struct parse_worker){0};
}

/* From the sandbox it can only return to a place, so that it cannot have others left out. */
static bool take_visit(struct parse_worker *worker, const char *bytes)
{
    struct file_place place;
    memcpy(&place, bytes, sizeof place);
    place.name[sizeof place.name - 1] = '\0';
    size_t count = arrlenu(worker->places), at = 0;
    while (at < count && worker->places[at].id != place.id)
        at++;
    if (at == count && worker->is_sandboxed)
        return false;
    if (at == count)
        arrput(worker->places, place);
    worker->place = at;
    worker->sleep_allowed = 0;
    return true;
}

static void take_warning(struct parse_worker *worker, const struct parse_job *job,
                         const char *bytes, size_t size)
{
    SCOPED(pointer_free) char *raw = memory_format("%.*s", (int)size, bytes);
    SCOPED(pointer_free) char *text = text_clean(raw);
    if (worker->warning_count++ < MOST_WARNINGS)
        warner_say(job->warner, "%s", text);
}

static void take_sandboxed(struct parse_worker *worker, const struct parse_job *job,
                           bool has_filter)
{
    static int64_t warned_at;
    worker->is_sandboxed = true;
    worker->sleep_allowed = 0;
    if (!has_filter)
        warner_say(unless_repeated(job->warner, &warned_at),
                   "seccomp filters are refused here, so files are parsed with no capabilities but "
                   "with no filter; allow the seccomp system call");
}

static bool is_plausible(const struct parse_worker *worker, const struct parse_job *job,
                         struct parse_packet packet)
{
    switch (packet.type) {
    case PACKET_ANSWER:
        return worker->is_sandboxed && packet.size <= job->largest_answer;
    case PACKET_WARNING:
        return packet.size < sizeof(struct error);
    case PACKET_VISIT:
        return packet.size == sizeof(struct file_place);
    case PACKET_LEFT_OUT:
        return packet.size == 0;
    case PACKET_SLEEP:
        return !worker->is_sandboxed && packet.size == sizeof worker->sleep_allowed;
    case PACKET_SANDBOXED:
        return !worker->is_sandboxed && packet.size == 1;
    default:
        return false;
    }
}

enum progress { WAITING, ANSWERED, ENDED, HUNG, TOO_SLOW, INTERRUPTED };

static enum progress take_packets(struct parse_worker *worker, const struct parse_job *job)
{
    struct parse_packet packet;
    char *output = worker->process.output;
    while (output && arrlenu(output) - worker->used >= sizeof packet) {
        memcpy(&packet, output + worker->used, sizeof packet);
        if (!is_plausible(worker, job, packet))
            return ENDED;
        if (arrlenu(output) - worker->used - sizeof packet < packet.size)
            break;
        const char *bytes = output + worker->used + sizeof packet;
        worker->used += sizeof packet + packet.size;
        if (packet.type == PACKET_ANSWER) {
            worker->answer = (struct message){bytes, bytes + packet.size, false};
            return ANSWERED;
        }
        if (packet.type == PACKET_WARNING)
            take_warning(worker, job, bytes, packet.size);
        else if (packet.type == PACKET_LEFT_OUT)
            worker->is_partial = true;
        else if (packet.type == PACKET_SLEEP)
            memcpy(&worker->sleep_allowed, bytes, packet.size);
        else if (packet.type == PACKET_SANDBOXED)
            take_sandboxed(worker, job, *bytes);
        else if (!take_visit(worker, bytes))
            return ENDED;
    }
    return WAITING;
}

static enum progress receive(struct parse_worker *worker, const struct parse_job *job)
{
    char piece[READ_SIZE];
    ssize_t got = recv(worker->process.fd, piece, sizeof piece, MSG_DONTWAIT);
    if (got <= 0)
        return got < 0 && errno == EAGAIN ? WAITING : ENDED;
    if (worker->used)
        arrdeln(worker->process.output, 0, worker->used);
    worker->used = 0;
    memcpy(arraddnptr(worker->process.output, (size_t)got), piece, (size_t)got);
    return take_packets(worker, job);
}

/* Time is counted in steps, so that a spell in which we were suspended counts for little. */
static enum progress await(struct parse_worker *worker, const struct parse_job *job)
{
    bool is_in_hurry = hung_places_update() || blockage_limit(BLOCKAGE_MOUNT) < LONGEST_SLEEP;
    int64_t longest_sleep = is_in_hurry ? LONGEST_SLEEP_IN_HURRY : LONGEST_SLEEP;
    int64_t first_cpu_time = worker_cpu_time(&worker->process), cpu_time = first_cpu_time;
    for (int64_t waited = 0, slept = 0; waited < LONGEST_WAIT;) {
        int64_t start = clock_now();
        waited_at = start;
        struct pollfd input = {worker->process.fd, POLLIN, 0};
        bool has_input = poll(&input, 1, CHECKING_INTERVAL / MILLISECOND) > 0;
        enum progress progress = has_input ? receive(worker, job) : WAITING;
        int64_t step = MIN(clock_now() - start, 4 * CHECKING_INTERVAL), before = cpu_time;
        waited += step;
        waiting_left -= step;
        if (progress != WAITING)
            return progress;
        note_pending_signals();
        if (must_end(job))
            return INTERRUPTED;
        cpu_time = worker_cpu_time(&worker->process);
        if (cpu_time - first_cpu_time > WORKER_STEP_SECONDS * SECOND)
            break;
        bool is_alive = has_input || cpu_time != before || worker_is_runnable(&worker->process);
        slept = is_alive ? 0 : slept + step;
        if (slept - longest_sleep >= worker->sleep_allowed)
            return HUNG;
    }
    return TOO_SLOW;
}

static enum progress exchange(struct parse_worker *worker, const struct parse_job *job,
                              const void *question, size_t size)
{
    struct iovec parts[] = {{&size, sizeof size}, {(void *)question, size}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
    /* If it has ended, its last warnings are still to be read. */
    ssize_t sent = sendmsg(worker->process.fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
    bool is_heard = sent == (ssize_t)(sizeof size + size) || (sent < 0 && errno == EPIPE);
    return is_heard ? await(worker, job) : ENDED;
}

enum parse_result parse_worker_ask(struct parse_worker *worker, const struct parse_job *job,
                                   const void *question, size_t size)
{
    for (int try = 0; try < MOST_TRIES && parse_worker_start(worker, job); try++) {
        enum progress progress = exchange(worker, job, question, size);
        if (progress == ANSWERED)
            return PARSE_ANSWERED;
        if (progress == HUNG) {
            hung_places_add(&worker->places[worker->place],
                            fcntl(worker->process.fd, F_DUPFD_CLOEXEC, 0), job->warner);
            worker_abandon(&worker->process);
        }
        worker_stop(&worker->process);
        bool is_too_slow = progress == TOO_SLOW || worker->process.timed_out;
        parse_worker_stop(worker);
        if (is_too_slow || progress == ENDED)
            return is_too_slow ? PARSE_TIMED_OUT : PARSE_CRASHED;
    }
    return PARSE_UNAVAILABLE;
}
