#include "cli/top/navigation.h"

#include <curses.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "cli/top/screen.h"

static void select_row(struct navigation *navigation, const char *name, int32_t tid)
{
    array_each(row, navigation->table.rows) {
        if (row->tid == tid && (tid || strcmp(row->name, name) == 0)) {
            navigation->cursor = (size_t)(row - navigation->table.rows);
            navigation->follows_row = true;
        }
    }
}

static const struct table_row *selected_row(const struct navigation *navigation)
{
    const struct table_row *rows = navigation->table.rows;
    return navigation->cursor < arrlenu(rows) ? &rows[navigation->cursor] : NULL;
}

void navigation_refresh(struct navigation *navigation)
{
    const struct table_row *selected = selected_row(navigation);
    struct table old = navigation->table;
    navigation->table = table_build(navigation->history, &navigation->query);
    navigation->cursor = 0;
    if (selected && navigation->follows_row)
        select_row(navigation, selected->name, selected->tid);
    table_clear(&old);
}

static void start_over(struct navigation *navigation)
{
    if (navigation->query.order == ORDER_QUEUED && !navigation->query.lists_threads)
        navigation->query.order = ORDER_TOTAL; /* the next column that functions have */
    navigation->follows_row = false;
    navigation_refresh(navigation);
}

static void enter(struct navigation *navigation)
{
    const struct table_row *row = selected_row(navigation);
    if (!row)
        return;
    if (navigation->query.lists_threads)
        navigation->query.tid = row->tid;
    else
        arrput(navigation->query.path, memory_copy_text(row->name));
    navigation->query.lists_threads = false;
    start_over(navigation);
}

static void go_back(struct navigation *navigation)
{
    struct table_query *query = &navigation->query;
    if (arrlenu(query->path)) {
        SCOPED(pointer_free) char *name = arrpop(query->path);
        start_over(navigation);
        select_row(navigation, name, 0);
    } else if (query->tid) {
        int32_t tid = query->tid;
        query->tid = 0;
        query->lists_threads = true;
        start_over(navigation);
        select_row(navigation, "", tid);
    } else {
        navigation->wants_to_leave = true;
    }
}

static void switch_table(struct navigation *navigation)
{
    array_free_texts(&navigation->query.path);
    navigation->query.tid = 0;
    navigation->query.lists_threads = !navigation->query.lists_threads;
    start_over(navigation);
}

void navigation_press(struct navigation *navigation, int key, size_t page)
{
    if (screen_key_enters(key))
        enter(navigation);
    else if (screen_key_goes_back(key))
        go_back(navigation);
    else if (screen_move_cursor(key, &navigation->cursor, arrlenu(navigation->table.rows), page))
        navigation->follows_row = true;
    switch (key) {
    case KEY_HOME:
        start_over(navigation);
        break;
    case 't':
    case '\t':
        switch_table(navigation);
        break;
    case 's':
        navigation->query.order = (navigation->query.order + 1) % ORDER_COUNT;
        start_over(navigation);
        break;
    case 'm':
    case 'M':
        navigation->query.mode =
            (navigation->query.mode + (key == 'm' ? 1 : VIEW_MODE_COUNT - 1)) % VIEW_MODE_COUNT;
        navigation_refresh(navigation);
        break;
    case 'p':
    case ' ':
        navigation->is_paused = !navigation->is_paused;
        break;
    default:
        break;
    }
}

char *navigation_title(const struct navigation *navigation)
{
    const struct table_query *query = &navigation->query;
    const char *subject = arrlenu(query->path) ? "Callers of" : "Functions";
    char *place = query->tid ? memory_format("Thread %d: %s", query->tid, subject)
                             : memory_copy_text(query->lists_threads ? "Threads" : subject);
    array_each(name, query->path)
        memory_append(&place, " %s%s", name == query->path ? "" : "< ", *name);
    return place;
}

void navigation_clear(struct navigation *navigation)
{
    array_free_texts(&navigation->query.path);
    table_clear(&navigation->table);
}
