#include "cli/top/browser.h"

#include <curses.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"

enum { ESCAPE = 27, DELETE = 127 };

static void select_row(struct browser *browser, const char *name, int32_t tid)
{
    array_each(row, browser->table.rows) {
        if (row->tid == tid && (tid || strcmp(row->name, name) == 0)) {
            browser->cursor = (size_t)(row - browser->table.rows);
            browser->follows_row = true;
        }
    }
}

static const struct table_row *selected_row(const struct browser *browser)
{
    const struct table_row *rows = browser->table.rows;
    return browser->cursor < arrlenu(rows) ? &rows[browser->cursor] : NULL;
}

void browser_refresh(struct browser *browser)
{
    const struct table_row *selected = selected_row(browser);
    struct table old = browser->table;
    browser->table = table_build(browser->history, &browser->query);
    browser->cursor = 0;
    if (selected && browser->follows_row)
        select_row(browser, selected->name, selected->tid);
    table_clear(&old);
}

static void start_over(struct browser *browser)
{
    browser->follows_row = false;
    browser_refresh(browser);
}

static void move_cursor(struct browser *browser, ptrdiff_t rows)
{
    ptrdiff_t last = arrlen(browser->table.rows) - 1;
    browser->cursor = (size_t)MAX(0, MIN(last, (ptrdiff_t)browser->cursor + rows));
    browser->follows_row = true;
}

static void enter(struct browser *browser)
{
    const struct table_row *row = selected_row(browser);
    if (!row)
        return;
    if (browser->query.lists_threads)
        browser->query.tid = row->tid;
    else
        arrput(browser->query.path, memory_copy_text(row->name));
    browser->query.lists_threads = false;
    start_over(browser);
}

static void go_back(struct browser *browser)
{
    struct table_query *query = &browser->query;
    if (arrlenu(query->path)) {
        SCOPED(pointer_free) char *name = arrpop(query->path);
        start_over(browser);
        select_row(browser, name, 0);
    } else if (query->tid) {
        int32_t tid = query->tid;
        query->tid = 0;
        query->lists_threads = true;
        start_over(browser);
        select_row(browser, "", tid);
    }
}

static void clear_path(struct table_query *query)
{
    array_each(name, query->path)
        free(*name);
    arrfree(query->path);
}

static void switch_table(struct browser *browser)
{
    clear_path(&browser->query);
    browser->query.tid = 0;
    browser->query.lists_threads = !browser->query.lists_threads;
    start_over(browser);
}

void browser_press(struct browser *browser, int key, size_t page)
{
    switch (key) {
    case KEY_UP:
    case 'k':
        move_cursor(browser, -1);
        break;
    case KEY_DOWN:
    case 'j':
        move_cursor(browser, 1);
        break;
    case KEY_PPAGE:
        move_cursor(browser, -(ptrdiff_t)page);
        break;
    case KEY_NPAGE:
        move_cursor(browser, (ptrdiff_t)page);
        break;
    case KEY_HOME:
        start_over(browser);
        break;
    case KEY_END:
        move_cursor(browser, arrlen(browser->table.rows));
        break;
    case '\n':
    case KEY_ENTER:
    case KEY_RIGHT:
        enter(browser);
        break;
    case ESCAPE:
    case DELETE:
    case KEY_BACKSPACE:
    case KEY_LEFT:
        go_back(browser);
        break;
    case 't':
    case '\t':
        switch_table(browser);
        break;
    case 's':
        browser->query.order = (browser->query.order + 1) % ORDER_COUNT;
        start_over(browser);
        break;
    case 'm':
        browser->query.mode = (browser->query.mode + 1) % (VIEW_WAIT + 1);
        browser_refresh(browser);
        break;
    case 'p':
    case ' ':
        browser->is_paused = !browser->is_paused;
        break;
    case 'q':
        browser->wants_to_quit = true;
        break;
    default:
        break;
    }
}

char *browser_place(const struct browser *browser)
{
    const struct table_query *query = &browser->query;
    const char *capture = arrlenu(query->path) ? "Callers of" : "Functions";
    char *place = query->tid ? memory_format("Thread %d: %s", query->tid, capture)
                             : memory_copy_text(query->lists_threads ? "Threads" : capture);
    array_each(name, query->path)
        memory_append(&place, " %s%s", name == query->path ? "" : "< ", *name);
    return place;
}

void browser_clear(struct browser *browser)
{
    clear_path(&browser->query);
    table_clear(&browser->table);
}
