/* The history as sorted rows of functions, callers or threads, for the screen and for plain text.
 */
#pragma once

#include "report/top/history.h"

enum table_order {
    ORDER_FIRST_COLUMN,
    ORDER_QUEUED, /* only threads have that column */
    ORDER_TOTAL,
    ORDER_NAME,
    ORDER_COUNT
};

struct table_query {
    bool lists_threads;
    enum view_mode mode;
    enum table_order order;
    int32_t tid; /* only this thread's functions; or 0 */
    char **path; /* array: a function and then its callers, outwards; the rows are the next ones */
};

/* Texts are clean, and belong to the table. */
struct table_row {
    const char *name;
    int32_t tid;   /* 0 for a function */
    double first;  /* a function's self share, or how much of its time a thread runs */
    double queued; /* how much of its time a thread is queued */
    double total;  /* a function's or thread's total share */
    char *text;
};

struct table {
    char *summary; /* what the shares are of */
    char *states;  /* the mean number of threads in each state, whatever the mode */
    char *columns;
    struct table_row *rows; /* array */
    struct interner names;
};

struct table table_build(const struct history *history, const struct table_query *query);
void table_clear(struct table *table);
