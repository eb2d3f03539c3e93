#include "cli/top/session.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "cli/cli.h"

#define FIRST_DRAWING (250 * MILLISECOND)

struct session session_create(const struct top_options *options)
{
    struct session session = {options, signals_catch(), NULL, {0}, false};
    signals_add(&session.signals, SIGWINCH);
    signals_add(&session.signals, SIGCONT);
    return session;
}

void session_open(struct session *session)
{
    session->screen = screen_create();
    session->stderr_buffer = stderr_buffer_start();
}

void session_close(struct session *session)
{
    if (session->screen)
        screen_destroy(TAKE(session->screen));
    stderr_buffer_restore(&session->stderr_buffer);
}

int64_t session_first_interval(const struct session *session)
{
    return MIN(session->options->interval, FIRST_DRAWING);
}

static bool is_shown(const struct session *session)
{
    return session->screen && screen_is_ours();
}

void session_draw(struct session *session, const struct page *page)
{
    if (is_shown(session))
        screen_draw(session->screen, page, stderr_buffer_latest(&session->stderr_buffer));
}

struct session_event session_wait(struct session *session, const struct page *page, int fd,
                                  int64_t deadline)
{
    session_draw(session, page);
    enum { GIVEN, OUTPUT, KEYS, SIGNALS };
    struct pollfd fds[] = {[GIVEN] = {fd, POLLIN, 0},
                           [OUTPUT] = {STDOUT_FILENO, 0, 0}, /* to see the reader exit */
                           [KEYS] = {is_shown(session) ? STDIN_FILENO : -1, POLLIN, 0},
                           [SIGNALS] = {session->signals.fd, POLLIN, 0}};
    /* Wake every second, since `fg` on a running job sends it no signal. */
    struct timespec timeout = duration_to_timespec(MIN(deadline - clock_now(), SECOND));
    ppoll(fds, COUNT_OF(fds), &timeout, NULL);
    int number = signals_next(&session->signals, 0);
    session->has_ended |= fds[OUTPUT].revents || (fds[KEYS].revents & ~POLLIN) ||
                          number == SIGINT || number == SIGTERM || number == SIGHUP;
    if (number == SIGTSTP && session->screen)
        screen_leave();
    return (struct session_event){
        fds[GIVEN].revents, fds[KEYS].revents == POLLIN && number != SIGTSTP, number == SIGTSTP};
}

int session_next_key(struct session *session)
{
    int key = session->has_ended ? 0 : screen_next_key();
    session->has_ended |= key == 'q';
    return session->has_ended ? 0 : key;
}

bool session_start_text(struct session *session, const char *title)
{
    stderr_buffer_print(&session->stderr_buffer);
    /* While blocked on a full output, we could not handle signals. */
    if (!cli_has_room(STDOUT_FILENO))
        return false;
    char time_text[16];
    strftime(time_text, sizeof time_text, "%T",
             localtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    printf("%s  %s\n", time_text, title);
    return true;
}

bool session_end_text(struct session *session, struct error *error)
{
    bool has_lost_reader = fflush(stdout) != 0 && errno == EPIPE;
    session->has_ended |= has_lost_reader;
    return has_lost_reader || cli_flush_output(error);
}
