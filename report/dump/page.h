/* What the parts of the text report share: the page, and the words for threads and their waits. */
#pragma once

#include "report/dump/groups.h"
#include "report/dump_report.h"

enum { PAGE_WIDTH = 100 };

struct page {
    FILE *stream;
    const struct dump *dump;
    struct dump_style style;
};

enum ink { INK_BOLD, INK_FAINT, INK_ALARM };

PRINTF_LIKE(3) void page_print(const struct page *page, enum ink ink, const char *format, ...);

/* How many of `count` things to list, when more than `limit` would be clutter. */
static inline size_t page_limit(const struct page *page, size_t count, size_t limit)
{
    return page->style.full || count <= limit + 1 ? count : limit;
}

/* The caller frees these two. */

/* `thread 412 "flush"` or `20 threads "worker" (414-433)`. */
char *page_who(const struct page *page, thread_list group);

/* `waits for mutex ledger_lock, held by 413` or `are running`, going by the first thread. */
char *page_doing(const struct page *page, thread_list group);

/* A line for each group of `threads` that waits alike, in one place: who, for what, and where. */
void page_write_waits(const struct page *page, int indent, thread_list threads, size_t limit);

/* The verdict, its causes and what --watch saw. */
void answer_write(const struct page *page);
