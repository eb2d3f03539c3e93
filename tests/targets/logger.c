/* Serves requests and logs them with printf from many places, one of which prints far too much.
 * Its log goes to /dev/null, or with the argument `slow` down a pipe that is drained slowly. */
#include <fcntl.h>
#include <poll.h>

#include "target.h"

enum { FIELDS = 200 };

/* A quarter of score_request()'s work. */
FRAME void is_urgent(void)
{
    burn(20000);
}

FRAME void score_request(void)
{
    is_urgent();
    burn(60000);
}

FRAME void accept_request(long id)
{
    printf("request %ld accepted\n", id);
}

FRAME void parse_request(long id)
{
    printf("request %ld has %d fields\n", id, FIELDS);
    for (int field = 0; field < FIELDS; field++)
        printf("request %ld: field %d weighs %f\n", id, field, field * 0.37); /* guilty */
}

FRAME void answer_request(long id)
{
    printf("request %ld scored %f\n", id, (double)id / 7);
    printf("request %ld answered\n", id);
}

/* Gives the pipe's write end. The reader ends when that is closed. */
static int start_slow_reader(void)
{
    int ends[2];
    if (pipe(ends) != 0)
        abort();
    if (fork() == 0) {
        char bytes[16384];
        close(ends[1]);
        close(STDOUT_FILENO);
        while (read(ends[0], bytes, sizeof bytes) > 0)
            usleep(10000);
        _exit(0);
    }
    close(ends[0]);
    return ends[1];
}

int main(int argc, char **argv)
{
    int slow = argc > 1 && strcmp(argv[1], "slow") == 0;
    int log = slow ? start_slow_reader() : open("/dev/null", O_WRONLY);
    say_ready();
    if (log < 0 || dup2(log, STDOUT_FILENO) < 0)
        abort();
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    for (long id = 0; poll(&input, 1, 0) <= 0 || await_line(); id++) {
        accept_request(id);
        parse_request(id);
        score_request();
        answer_request(id);
    }
    return 0;
}
