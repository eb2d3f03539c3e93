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
#include "base/scope.h"
#include "cli/cli.h"

enum { FEWEST_LINES = 8, ESCAPE_DELAY_MS = 25, ACCENT_PAIR = 1 };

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

static void draw_rows(struct screen *screen, const struct page *page, int top, int end)
{
    size_t count = page->rows, room = screen->page = (size_t)MAX(1, end - top);
    size_t first = MIN(screen->first_row, MIN(page->cursor, count - MIN(count, room)));
    if (page->cursor >= first + room)
        first = page->cursor - room + 1;
    screen->first_row = first = page->scrolls ? page->cursor : first;
    for (size_t i = first; i < MIN(count, first + room); i++) {
        SCOPED(pointer_free) char *text = page->row(page->context, i);
        put_line(top++, i == page->cursor && !page->scrolls ? A_REVERSE : A_NORMAL, text);
    }
    if (!count && page->if_empty)
        put_line(top, A_NORMAL, page->if_empty);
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

void screen_draw(struct screen *screen, const struct page *page, const char *message)
{
    follow_size();
    erase();
    int top = 0, end = LINES;
    /* A tiny terminal gets only rows. */
    if (LINES >= FEWEST_LINES) {
        for (; top < SCREEN_HEADING_LINES && page->heading[top]; top++)
            put_line(top, top ? A_NORMAL : A_BOLD, page->heading[top]);
        if (page->columns)
            put_line(top++, screen->accent, page->columns);
        put_line(--end, screen->accent, page->help);
        if (message)
            put_line(--end, A_BOLD, message);
    }
    draw_rows(screen, page, top, end);
    refresh();
}

int screen_next_key(void)
{
    int key;
    while ((key = getch()) == 0)
        continue;
    return key == ERR ? 0 : key;
}

size_t screen_page_rows(const struct screen *screen)
{
    return screen->page;
}

bool screen_move_cursor(int key, size_t *cursor, size_t rows, size_t page_rows)
{
    const struct {
        int key;
        ptrdiff_t step;
    } moves[] = {{KEY_UP, -1},
                 {'k', -1},
                 {KEY_DOWN, 1},
                 {'j', 1},
                 {KEY_PPAGE, -(ptrdiff_t)page_rows},
                 {KEY_NPAGE, (ptrdiff_t)page_rows},
                 {KEY_HOME, -(ptrdiff_t)rows},
                 {KEY_END, (ptrdiff_t)rows}};
    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        if (moves[i].key == key) {
            *cursor = (size_t)MAX(0, MIN((ptrdiff_t)rows - 1, (ptrdiff_t)*cursor + moves[i].step));
            return true;
        }
    }
    return false;
}

bool screen_key_enters(int key)
{
    return key == '\n' || key == KEY_ENTER || key == KEY_RIGHT;
}

bool screen_key_goes_back(int key)
{
    return key == SCREEN_ESCAPE || key == SCREEN_DELETE || key == KEY_BACKSPACE || key == KEY_LEFT;
}
