#include "cli/top/screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <wchar.h>

#include "base/array.h"
#include "cli/cli.h"

enum { HEADING_LINES = 5, ESCAPE_DELAY_MS = 25, ACCENT_PAIR = 1 };

static const char help[] =
    "q quit  t threads/functions  Enter open  Esc back  s sort  m mode  p pause";

struct screen {
    SCREEN *terminal;
    attr_t accent;
    size_t first_row, page;
};

bool screen_is_ours(void)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return foreground < 0 || foreground == getpgrp();
}

struct screen *screen_create(void)
{
    if (!cli_is_terminal(STDOUT_FILENO) || !isatty(STDIN_FILENO) || !screen_is_ours())
        return NULL;
    setlocale(LC_CTYPE, "");
    /* ncurses leaves SIGTSTP alone only if it finds it ignored. */
    sighandler_t suspend = signal(SIGTSTP, SIG_IGN);
    SCREEN *terminal = newterm(NULL, stdout, stdin);
    signal(SIGTSTP, suspend);
    if (!terminal) {
        warner_say(&cli_warner, "TERM names no known terminal, so the output is plain text");
        return NULL;
    }
    struct screen *screen = NEW(struct screen);
    *screen = (struct screen){.terminal = terminal, .accent = A_BOLD, .page = 1};
    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    if (cli_wants_colour(STDOUT_FILENO) && has_colors() && start_color() == OK &&
        use_default_colors() == OK && init_pair(ACCENT_PAIR, COLOR_CYAN, -1) == OK)
        screen->accent |= COLOR_PAIR(ACCENT_PAIR);
    return screen;
}

void screen_leave(void)
{
    if (!isendwin())
        endwin();
}

void screen_destroy(struct screen *screen)
{
    screen_leave();
    delscreen(screen->terminal);
    free(screen);
}

/* Cut at the margin. What the locale cannot show becomes a question mark. */
static void put_line(int line, attr_t look, const char *text)
{
    if (move(line, 0) == ERR)
        return;
    attrset(look);
    hline(' ' | look, COLS);
    for (int column = 0; *text;) {
        wchar_t letter = 0;
        int size = mbtowc(&letter, text, strnlen(text, MB_CUR_MAX));
        if (size < 1 || wcwidth(letter) < 0)
            letter = L'?';
        text += MAX(size, 1);
        column += wcwidth(letter);
        if (column > COLS)
            break;
        addnwstr(&letter, 1);
    }
}

static void draw_rows(struct screen *screen, const struct navigation *navigation, int top, int end)
{
    const struct table_row *rows = navigation->table.rows;
    size_t count = arrlenu(rows), page = screen->page = (size_t)MAX(1, end - top);
    size_t first = MIN(screen->first_row, MIN(navigation->cursor, count - MIN(count, page)));
    if (navigation->cursor >= first + page)
        first = navigation->cursor - page + 1;
    screen->first_row = first;
    for (size_t i = first; i < MIN(count, first + page); i++)
        put_line(top++, i == navigation->cursor ? A_REVERSE : A_NORMAL, rows[i].text);
    if (!count)
        put_line(top, A_NORMAL, arrlenu(navigation->query.path) ? "No callers" : "No samples");
}

static void follow_size(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0)
        return;
    /* With a single column, ncurses 6.4 draws stray characters. */
    int columns = size.ws_col == 1 ? 2 : size.ws_col;
    if (is_term_resized(size.ws_row, columns)) {
        resize_term(size.ws_row, columns);
        clearok(curscr, true);
    }
}

void screen_draw(struct screen *screen, const struct navigation *navigation, const char *title,
                 const char *message)
{
    follow_size();
    erase();
    int top = 0, end = LINES;
    /* A tiny terminal gets only rows. */
    if (LINES > HEADING_LINES + 2) {
        SCOPED(pointer_free) char *place = navigation_title(navigation);
        SCOPED(pointer_free)
        char *state = memory_format("%s%s", navigation->is_paused ? "PAUSED  " : "", title);
        put_line(top++, A_BOLD, state);
        put_line(top++, A_NORMAL, navigation->table.summary);
        put_line(top++, A_NORMAL, navigation->table.states);
        put_line(top++, A_NORMAL, place);
        put_line(top++, screen->accent, navigation->table.columns);
        put_line(--end, screen->accent, help);
        if (message)
            put_line(--end, A_BOLD, message);
    }
    draw_rows(screen, navigation, top, end);
    refresh();
}

void screen_read_keys(const struct screen *screen, struct navigation *navigation)
{
    for (int key; !navigation->wants_to_quit && (key = getch()) != ERR;)
        navigation_press(navigation, key, screen->page);
}
