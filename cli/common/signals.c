#include "cli/common/signals.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/signalfd.h>

#include "base/memory.h"
#include "base/parse_worker.h"
#include "base/proxy.h"

struct relay {
    pthread_t thread;
    sigset_t caught;
    int ends[2], signal_fd;
    _Atomic bool is_over;
};

struct signals signals_catch(void)
{
    struct signals signals = {0};
    sigemptyset(&signals.caught);
    sigaddset(&signals.caught, SIGINT);
    sigaddset(&signals.caught, SIGTERM);
    sigaddset(&signals.caught, SIGTSTP);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&signals.caught, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals.caught, NULL);
    signals.fd = signalfd(-1, &signals.caught, SFD_CLOEXEC | SFD_NONBLOCK);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGTTOU, SIG_IGN);
    return signals;
}

void signals_add(struct signals *signals, int number)
{
    sigaddset(&signals->caught, number);
    pthread_sigmask(SIG_BLOCK, &signals->caught, NULL);
    signalfd(signals->fd, &signals->caught, 0);
}

static void *pass_on(void *argument)
{
    struct relay *relay = argument;
    for (siginfo_t cause; !relay->is_over;) {
        if (sigwaitinfo(&relay->caught, &cause) < 0)
            continue;
        parse_worker_note_signal(cause.si_signo);
        struct signalfd_siginfo report = {.ssi_signo = (uint32_t)cause.si_signo,
                                          .ssi_code = cause.si_code};
        if (write(relay->ends[1], &report, sizeof report) < 0)
            continue; /* hundreds are waiting already */
    }
    return NULL;
}

static void relay_destroy(struct relay *relay)
{
    fd_close(&relay->ends[0]);
    fd_close(&relay->ends[1]);
    free(relay);
}

void signals_relay(struct signals *signals)
{
    struct relay *relay = NEW(struct relay);
    *relay = (struct relay){.caught = signals->caught, .ends = {-1, -1}, .signal_fd = signals->fd};
    if (pipe2(relay->ends, O_CLOEXEC | O_NONBLOCK) != 0 ||
        pthread_create(&relay->thread, NULL, pass_on, relay) != 0) {
        relay_destroy(relay);
        return;
    }
    signals->relay = relay;
    signals->fd = relay->ends[0];
}

void signals_release(struct signals *signals)
{
    if (signals->fd < 0)
        return;
    if (signals->relay) {
        signals->relay->is_over = true;
        pthread_kill(signals->relay->thread, SIGINT);
        pthread_join(signals->relay->thread, NULL);
        while (signals_next(signals, 0))
            continue;
        signals->fd = signals->relay->signal_fd;
        relay_destroy(TAKE(signals->relay));
    }
    while (signals_next(signals, 0))
        continue;
    fd_close(&signals->fd);
    pthread_sigmask(SIG_UNBLOCK, &signals->caught, NULL);
}

int signals_next(struct signals *signals, pid_t child)
{
    struct signalfd_siginfo report;
    if (read(signals->fd, &report, sizeof report) != sizeof report)
        return 0;
    int number = (int)report.ssi_signo;
    signals->was_interrupted |= number == SIGINT && report.ssi_code != SI_TKILL;
    if (child && number != SIGTSTP && report.ssi_code != SI_KERNEL)
        kill(child, number);
    return number;
}

bool signals_suspend(struct sampler *sampler, struct error *error)
{
    if (sampler) {
        sampler_stop(sampler);
        sampler_end_streams(sampler);
    }
    sigset_t suspend;
    sigemptyset(&suspend);
    sigaddset(&suspend, SIGTSTP);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &suspend, NULL);
    pthread_sigmask(SIG_BLOCK, &suspend, NULL);
    return !sampler || sampler_start(sampler, error);
}

void signals_await(struct signals *signals, struct sampler *sampler)
{
    struct pollfd fds[] = {{sampler_finished_fd(sampler), POLLIN, 0}, {signals->fd, POLLIN, 0}};
    struct error error;
    while (poll(fds, 2, -1) < 0 ||
           (signals_next(signals, 0) == SIGTSTP && signals_suspend(sampler, &error)))
        continue;
    sampler_stop(sampler);
}

void signals_die_interrupted(void)
{
    /* What exit() would do. */
    fflush(NULL);
    proxy_end_idle();
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    signal(SIGINT, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &interrupt, NULL);
    raise(SIGINT);
}
