#include "report/dump/watch_text.h"

#include "base/array.h"
#include "base/duration.h"
#include "base/text.h"
#include "report/dump/place_text.h"
#include "report/dump/thread_selection.h"
#include "report/dump/thread_text.h"

enum { LISTED_ROWS = 6 };

static void write_shares(const struct dump_printer *printer, const char *heading, unsigned traits)
{
    SCOPED(array_free)
    thread_list threads =
        thread_selection_by_traits(printer->dump, traits, (TRAIT_BUSY | TRAIT_STARVED) & ~traits);
    if (threads)
        fprintf(printer->stream, "  %s:\n", heading);
    SCOPED(array_free_arrays)
    thread_list *groups = thread_groups_make(printer->dump, threads, SAME_BUSY_FRAME);
    size_t unlisted = arrlenu(threads);
    for (size_t i = 0; i < dump_printer_limit(printer, arrlenu(groups), LISTED_ROWS); i++) {
        double cpu = 0, queued = 0, count = (double)arrlenu(groups[i]);
        array_each(thread, groups[i]) {
            cpu += (*thread)->activity.cpu_share;
            queued += (*thread)->activity.queued_share;
        }
        SCOPED(pointer_free) char *label = thread_text_label(printer, groups[i]);
        const char *under = groups[i][0]->activity.busy_under;
        fprintf(printer->stream, "    %s: %.0f%% on a CPU", label, 100 * cpu / count);
        if (!printer->dump->lacks_queued)
            fprintf(printer->stream, ", %.0f%% queued for one", 100 * queued / count);
        fprintf(printer->stream, "%s%s%s\n", count > 1 ? " each" : "", under ? ", under " : "",
                under ? under : "");
        unlisted -= arrlenu(groups[i]);
    }
    if (unlisted)
        fprintf(printer->stream, "    and %zu more threads\n", unlisted);
}

static void write_ended(const struct dump_printer *printer)
{
    const struct dump_ended *ended = &printer->dump->ended;
    if (!ended->count && ended->cpu_share < BUSY_SHARE)
        return;
    fputs("  ended meanwhile:\n    ", printer->stream);
    if (ended->count)
        fprintf(printer->stream, "at least %zu thread%s", ended->count,
                text_plural((long long)ended->count));
    else
        fputs("threads too brief to be sampled", printer->stream);
    fprintf(printer->stream, ": %.0f%% of a CPU in all%s%s\n", 100 * ended->cpu_share,
            ended->busy_under ? ", under " : "", ended->busy_under ?: "");
}

static void write_busy_count(const struct dump_printer *printer, size_t busy)
{
    if (printer->dump->ended.cpu_share < BUSY_SHARE)
        fprintf(printer->stream, "%zu busy", busy);
    else if (busy)
        fprintf(printer->stream, "%zu busy besides short-lived ones", busy);
    else
        fputs("short-lived ones were busy", printer->stream);
}

void watch_text_write(const struct dump_printer *printer)
{
    SCOPED(array_free)
    thread_list watched = thread_selection_by_traits(printer->dump, TRAIT_WATCHED, 0);
    SCOPED(array_free)
    thread_list still =
        thread_selection_by_traits(printer->dump, TRAIT_WATCHED | TRAIT_NEVER_MOVED, 0);
    SCOPED(array_free) thread_list busy = thread_selection_by_traits(printer->dump, TRAIT_BUSY, 0);
    SCOPED(array_free)
    thread_list starved = thread_selection_by_traits(printer->dump, TRAIT_STARVED, 0);
    size_t count = arrlenu(watched) + printer->dump->ended.count;
    dump_printer_start_paragraph(printer);
    dump_printer_print(printer, EMPHASIS_BOLD, "Watched");
    fprintf(printer->stream, " %zu thread%s for %s: ", count, text_plural((long long)count),
            duration_show(printer->dump->watched).text);
    write_busy_count(printer, arrlenu(busy));
    bool lacks_queued = printer->dump->lacks_queued;
    if (!lacks_queued)
        fprintf(printer->stream, ", %zu starved of CPU", arrlenu(starved));
    fprintf(printer->stream, ", %zu never moved%s\n", arrlenu(still),
            lacks_queued ? "; this kernel does not count time queued for a CPU" : "");
    write_shares(printer, "busy", TRAIT_BUSY);
    write_shares(printer, "busy, and starved of CPU", TRAIT_BUSY | TRAIT_STARVED);
    write_shares(printer, "starved of CPU", TRAIT_STARVED);
    write_ended(printer);
    if (still)
        fputs("  never moved:\n", printer->stream);
    place_text_write(printer, 4, still, LISTED_ROWS);
}
