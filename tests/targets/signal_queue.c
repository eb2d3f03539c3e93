/* Queues numbered real-time signals to its own busy thread. Answers each line with how many have
 * arrived, and says at the end how many were lost or out of order. */
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "target.h"

enum { BURST = 32, MOST_QUEUED = 512 };

static atomic_int sent, received, expected, misplaced;
static atomic_bool is_over, has_sent_all;

static void on_signal(int number, siginfo_t *signal, void *context)
{
    (void)number, (void)context;
    misplaced += signal->si_value.sival_int != expected;
    expected = signal->si_value.sival_int + 1;
    received++;
}

static void mask(int how)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGRTMIN);
    pthread_sigmask(how, &set, NULL);
}

static void *receive(void *unused)
{
    mask(SIG_UNBLOCK);
    while (!has_sent_all)
        burn(1000);
    mask(SIG_BLOCK);
    mask(SIG_UNBLOCK); /* delivers all that are still queued */
    return unused;
}

static void *send_all(void *unused)
{
    for (; !is_over; usleep(100))
        for (int i = 0; i < BURST && sent - expected < MOST_QUEUED; i++)
            sent += sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = sent}) == 0;
    has_sent_all = true;
    return unused;
}

int main(void)
{
    mask(SIG_BLOCK);
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO},
              NULL);
    pthread_t receiver = start_thread("receiver", receive);
    start_thread("sender", send_all);
    say_ready();
    while (await_line()) {
        printf("%d\n", received);
        fflush(stdout);
    }
    is_over = true;
    pthread_join(receiver, NULL);
    printf("%d lost, %d out of order\n", sent - received, misplaced);
    return 0;
}
