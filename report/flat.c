#include "report/flat.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"
#include "base/utf8.h"

enum { WIDEST_NAME_COLUMN = 40 };

/* Any running thread is queued now and then. */
#define NOTABLE_QUEUED_SHARE 0.05

struct row {
    const struct view_frame *frame;
    struct estimate self, total;
    /* Parts of its own weight. */
    double inlined, queued, waiting;
    enum wait_kind wait; /* WAIT_UNKNOWN if there are several kinds */
};

struct table {
    struct row *rows; /* array */
    size_t left_out;
    struct estimate left_out_self;
};

static int heaviest_first(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return COMPARE(b->self.value, a->self.value) ?: COMPARE(b->total.value, a->total.value) ?: strcmp(a->frame->name, b->frame->name);
}

static void row_add_own_sample(struct row *row, const struct profile_sample *sample, uint32_t entry)
{
    if (entry & VIEW_INLINED)
        row->inlined += sample->weight;
    if (sample->labels.state == STATE_QUEUED)
        row->queued += sample->weight;
    if (sample->labels.state != STATE_WAITING)
        return;
    row->wait =
        row->waiting > 0 && row->wait != sample->labels.wait ? WAIT_UNKNOWN : sample->labels.wait;
    row->waiting += sample->weight;
}

static struct table table_of(const struct printer *printer, double min)
{
    const struct view *view = printer->view;
    SCOPED(array_free) struct frame_share *shares = shares_of_frames(view, &printer->blocks);
    SCOPED(pointer_free) struct row *rows = memory_allocate(arrlenu(shares), sizeof *rows);
    for (size_t i = 0; i < arrlenu(shares); i++)
        rows[i] = (struct row){
            .frame = &view->frames[i], .self = shares[i].self, .total = shares[i].total};

    double rest[MOST_JOINED_BLOCKS] = {0};
    for (size_t i = 0; i < arrlenu(view->profile->samples); i++) {
        const struct profile_sample *sample = &view->profile->samples[i];
        struct view_stack stack = view_stack(view, view->sample_stacks[i]);
        uint32_t leaf = stack.entries[stack.depth - 1];
        struct row *row = &rows[view_entry_frame(leaf)];
        row_add_own_sample(row, sample, leaf);
        if (printer_is_under(row->total.value, min))
            rest[blocks_index(&printer->blocks, sample)] += sample->weight;
    }

    struct table table = {.left_out_self = blocks_share(&printer->blocks, rest)};
    for (size_t i = 0; i < arrlenu(shares); i++) {
        if (printer_is_under(rows[i].total.value, min))
            table.left_out++;
        else
            arrput(table.rows, rows[i]);
    }
    array_sort(table.rows, heaviest_first);
    return table;
}

/* The caller frees these two. */
static char *module_of(const struct printer *printer, const struct view_frame *frame)
{
    const struct profile *profile = printer->view->profile;
    uint32_t mapping = view_frame_mapping(printer->view, frame);
    return text_clean(text_base_name(profile_string(profile, profile->mappings[mapping].path)));
}

static char *remark_of(const struct printer *printer, const struct row *row)
{
    double self = row->self.value * printer->blocks.total;
    SCOPED(pointer_free) char *module = module_of(printer, row->frame);
    SCOPED(pointer_free)
    char *parts = memory_format("%s%s%s", *module ? ", " : "", module,
                                row->inlined > self / 2 ? ", inlined" : "");
    if (self > 0 && row->queued >= NOTABLE_QUEUED_SHARE * self)
        memory_append(&parts, ", %.0f%% queued", 100 * row->queued / self);
    /* A blamed sample has its holder's stack, but its waiter's state. */
    double percent =
        self > 0 && printer->view->options.mode != VIEW_BLAME ? 100 * row->waiting / self : 0;
    if (percent >= 1)
        memory_append(&parts, ", %.0f%% waiting", percent);
    if (percent >= 1 && row->wait != WAIT_NONE && row->wait != WAIT_UNKNOWN)
        memory_append(&parts, " (%s)", wait_kind_name(row->wait));
    return memory_copy_text(parts + strspn(parts, ", "));
}

static void write_text(const struct printer *printer, const struct table *table, double min)
{
    int column = 0;
    array_each(row, table->rows)
        column = MAX(column, MIN(utf8_length(row->frame->name), WIDEST_NAME_COLUMN));
    printer_write_heading(printer);
    int room = PRINTER_WIDTH - printer_write_title(printer, "self");
    int share_width = printer_write_title(printer, "total");
    room -= share_width;
    printer_write_name(printer, PRINTER_FAINT, "function", "", column, room);
    array_each(row, table->rows) {
        SCOPED(pointer_free) char *remark = remark_of(printer, row);
        printer_write_share(printer, row->self);
        printer_write_share(printer, row->total);
        printer_write_name(printer, row == table->rows ? PRINTER_BOLD : PRINTER_PLAIN,
                           row->frame->name, remark, column, room);
    }
    if (table->left_out) {
        printer_write_share(printer, table->left_out_self);
        printer_printf(printer, PRINTER_FAINT, "%*s%zu more function%s under %.3g%%", share_width,
                       "", table->left_out, text_plural((long long)table->left_out), 100 * min);
        fputc('\n', printer->stream);
    }
    printer_write_footer(printer);
}

static json_t *row_json(const struct printer *printer, const struct row *row)
{
    SCOPED(pointer_free) char *module = module_of(printer, row->frame);
    struct estimate waiting = {.value = row->waiting / printer->blocks.total};
    struct estimate queued = {.value = row->queued / printer->blocks.total};
    return json_pack("{sssososososososs?}", "name", row->frame->name, "self",
                     printer_json_samples(printer, row->self), "total",
                     printer_json_samples(printer, row->total), "self_error",
                     printer_json_error(printer, row->self), "total_error",
                     printer_json_error(printer, row->total), "self_waiting",
                     printer_json_samples(printer, waiting), "self_queued",
                     printer->view->profile->has_queued ? printer_json_samples(printer, queued)
                                                        : json_null(),
                     "module", *module ? module : NULL);
}

static void write_json(const struct printer *printer, const struct table *table)
{
    printer_json_begin(printer,
                       json_pack("{s{sIso}}", "left_out", "functions", (json_int_t)table->left_out,
                                 "self", printer_json_samples(printer, table->left_out_self)),
                       "functions");
    for (size_t i = 0; i < arrlenu(table->rows); i++)
        printer_json_row(printer, i, row_json(printer, &table->rows[i]));
    printer_json_end(printer);
}

void flat_write(const struct printer *printer)
{
    double min = printer_min(printer, 1);
    struct table table = table_of(printer, min);
    if (printer->options.json)
        write_json(printer, &table);
    else
        write_text(printer, &table, min);
    arrfree(table.rows);
}
