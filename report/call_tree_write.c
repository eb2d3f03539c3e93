#include <inttypes.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"
#include "base/utf8.h"
#include "report/call_tree.h"

enum { INDENT = 3, MOST_INDENTS = 12, REMARK_COLUMN = 40 };

/* A row's indentation. Only a node with siblings is indented, so a long chain fits the page. */
struct indentation {
    size_t forks; /* above it and at it */
    bool is_fork;
};

struct drawing {
    const struct printer *printer;
    const struct call_tree *tree;
    struct indentation *indentations; /* by node */
    bool *goes_on;                    /* by fork: whether it has more branches below this row */
    int column;
};

/* The caller frees these four. */
static char *file_of(const struct profile *profile, struct call_step call)
{
    return text_clean(call.line ? profile_string(profile, profile->functions[call.function].file)
                                : "");
}

static char *offset_of(const struct profile *profile, struct call_step call)
{
    if (!call.site || call.line)
        return memory_copy_text("");
    const struct profile_location *location = &profile->locations[call.location];
    const char *path = profile_string(profile, profile->mappings[location->mapping].path);
    SCOPED(pointer_free) char *module = text_clean(text_base_name(path));
    return memory_format("%s%s0x%" PRIx64, module, *module ? "+" : "", location->address);
}

static char *site_of(const struct profile *profile, const struct call_node *node)
{
    if (!node->call.line)
        return node->has_same_frame_sibling ? offset_of(profile, node->call) : memory_copy_text("");
    SCOPED(pointer_free) char *file = file_of(profile, node->call);
    return memory_format("%s:%" PRIu32, text_base_name(file), node->call.line);
}

static char *remark_of(const struct profile *profile, const struct call_node *node)
{
    SCOPED(pointer_free) char *site = site_of(profile, node);
    return memory_format("%s%s%s%s%s", site, *site && node->inlined ? ", " : "",
                         node->inlined ? "inlined" : "",
                         (*site || node->inlined) && node->recursive ? ", " : "",
                         node->recursive ? "recursive" : "");
}

static int indent_of(const struct drawing *drawing, size_t index)
{
    struct indentation indentation = drawing->indentations[index];
    bool has_arrow = !indentation.is_fork && drawing->tree->nodes[index].depth > 0;
    return INDENT * (int)MIN(indentation.forks, MOST_INDENTS) + (has_arrow ? 2 : 0);
}

static void lay_out(struct drawing *drawing)
{
    const struct call_node *nodes = drawing->tree->nodes;
    for (size_t i = 0; i < arrlenu(nodes); i++) {
        if (nodes[i].depth > 0) {
            bool is_fork = nodes[nodes[i].parent].children > 1;
            drawing->indentations[i] = (struct indentation){
                drawing->indentations[nodes[i].parent].forks + is_fork, is_fork};
        }
        if (nodes[i].left_out)
            continue;
        int end = indent_of(drawing, i) +
                  utf8_length(drawing->printer->view->frames[nodes[i].frame].name);
        drawing->column = MAX(drawing->column, MIN(end, REMARK_COLUMN));
    }
}

/* Past MOST_INDENTS, the number of forks takes the place of the outermost lines. */
static void write_indentation(const struct drawing *drawing, size_t index)
{
    const struct printer *printer = drawing->printer;
    const struct call_node *node = &drawing->tree->nodes[index];
    struct indentation indentation = drawing->indentations[index];
    if (indentation.is_fork)
        drawing->goes_on[indentation.forks - 1] = !node->is_last;
    size_t fork = 0;
    if (indentation.forks > MOST_INDENTS) {
        printer_printf(printer, PRINTER_FAINT, "%-*zu", 2 * INDENT, indentation.forks);
        fork = indentation.forks - MOST_INDENTS + 2;
    }
    for (; fork + indentation.is_fork < indentation.forks; fork++)
        printer_printf(printer, PRINTER_FAINT, "%s", drawing->goes_on[fork] ? "│  " : "   ");
    if (indentation.is_fork)
        printer_printf(printer, PRINTER_FAINT, "%s", node->is_last ? "└─ " : "├─ ");
    else if (node->depth > 0)
        printer_printf(printer, PRINTER_FAINT, "%s",
                       drawing->tree->kind == CALL_TREE_CALLERS ? "← " : "→ ");
}

static void write_row(const struct drawing *drawing, size_t index)
{
    const struct printer *printer = drawing->printer;
    const struct call_node *node = &drawing->tree->nodes[index];
    bool is_callers = drawing->tree->kind == CALL_TREE_CALLERS;
    int indent = indent_of(drawing, index), width = printer_write_share(printer, node->total);
    if (node->left_out && (!is_callers || node->depth == 0))
        printer_write_title(printer, "");
    else
        printer_write_share(printer, is_callers ? node->part : node->self);
    write_indentation(drawing, index);
    if (node->left_out) {
        printer_printf(printer, PRINTER_FAINT, "%zu more under %.2g%%", node->left_out,
                       100 * drawing->tree->min);
        fputc('\n', printer->stream);
        return;
    }
    SCOPED(pointer_free) char *remark = remark_of(printer->view->profile, node);
    printer_write_name(printer, node->depth ? PRINTER_PLAIN : PRINTER_BOLD,
                       printer->view->frames[node->frame].name, remark, drawing->column - indent,
                       PRINTER_WIDTH - 2 * width - indent);
}

static void write_text(const struct printer *printer, const struct call_tree *tree,
                       char *const *notes)
{
    static const char *const titles[] = {
        [CALL_TREE_WHOLE] = "function, then its callees",
        [CALL_TREE_CALLERS] = "function, then its callers and where they call",
        [CALL_TREE_CALLEES] = "function, then its callees and where they are called",
    };
    size_t count = arrlenu(tree->nodes);
    SCOPED(pointer_free)
    struct indentation *indentations = memory_allocate(count, sizeof *indentations);
    SCOPED(pointer_free) bool *goes_on = memory_allocate(count, sizeof *goes_on);
    struct drawing drawing = {printer, tree, indentations, goes_on, 0};
    lay_out(&drawing);

    printer_write_heading(printer);
    printer_write_title(printer, "total");
    printer_write_title(printer, tree->kind == CALL_TREE_CALLERS ? "part" : "self");
    printer_write_name(printer, PRINTER_FAINT, titles[tree->kind], "", 0, PRINTER_WIDTH);
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && tree->nodes[i].depth == 0)
            fputc('\n', printer->stream);
        write_row(&drawing, i);
    }
    printer_write_footer(printer);
    array_each(note, notes)
        printer_write_note(printer, "%s", *note);
}

static json_t *function_json(const struct printer *printer, const struct call_node *node)
{
    SCOPED(pointer_free) char *file = file_of(printer->view->profile, node->call);
    SCOPED(pointer_free) char *offset = offset_of(printer->view->profile, node->call);
    return json_pack(
        "{ssss?so?ss?sbsb}", "name", printer->view->frames[node->frame].name, "file",
        *file ? file : NULL, "line", node->call.line ? json_integer(node->call.line) : NULL,
        "offset", *offset ? offset : NULL, "inlined", node->inlined, "recursive", node->recursive);
}

static json_t *node_json(const struct printer *printer, const struct call_tree *tree,
                         const struct call_node *node)
{
    json_t *row = node->left_out
                      ? json_pack("{snsI}", "name", "left_out", (json_int_t)node->left_out)
                      : function_json(printer, node);
    json_object_set_new(row, "parent",
                        node->depth ? json_integer((json_int_t)node->parent) : json_null());
    json_object_set_new(row, "depth", json_integer((json_int_t)node->depth));
    json_object_set_new(row, "total", printer_json_samples(printer, node->total));
    json_object_set_new(row, "total_error", printer_json_error(printer, node->total));
    if (!node->left_out && tree->kind != CALL_TREE_CALLERS) {
        json_object_set_new(row, "self", printer_json_samples(printer, node->self));
        json_object_set_new(row, "self_error", printer_json_error(printer, node->self));
    }
    return row;
}

/* A list, not nested objects: most parsers give up long before the depth of a real stack. */
static void write_json(const struct printer *printer, const struct call_tree *tree,
                       char *const *notes)
{
    json_t *list = json_array();
    array_each(note, notes)
        json_array_append_new(list, json_string(*note));
    printer_json_begin(printer, json_pack("{so}", "notes", list), "nodes");
    for (size_t i = 0; i < arrlenu(tree->nodes); i++)
        printer_json_row(printer, i, node_json(printer, tree, &tree->nodes[i]));
    printer_json_end(printer);
}

void call_tree_write(const struct printer *printer, const struct call_tree *tree,
                     char *const *notes)
{
    if (printer->options.json)
        write_json(printer, tree, notes);
    else
        write_text(printer, tree, notes);
}
