/* The layouts are inlinedCall and _func in Go's runtime/symtabinl.go and runtime2.go. */
#include "symbolize/elf/go_lines.h"

#include "base/array.h"
#include "base/scope.h"

/* PCDATA_InlTreeIndex and FUNCDATA_InlTree. */
enum { INLINED_INDEX_TABLE = 2, INLINED_CALLS_DATA = 3 };

enum { MOST_INLINED = 64 };

struct inlined_call {
    uint8_t role, padding[3];
    uint32_t name, caller; /* the latter is an offset in the function that has the call's line */
    int32_t start_line;
};

struct inlined_call_before_1_20 {
    int16_t parent;
    uint8_t role, padding;
    int32_t file, line;
    uint32_t name, caller;
};

/* UINT32_MAX, which is also Go's mark for none, if it cannot be read. */
static uint32_t read_offset(const struct go_table *table, uint64_t array, uint64_t index)
{
    uint32_t offset;
    struct file_address place = {array + index * sizeof offset};
    return module_read_all(table->module, place, &offset, sizeof offset) ? offset : UINT32_MAX;
}

static char *read_text(const struct go_table *table, uint64_t address)
{
    char text[GO_LONGEST_NAME];
    text[module_read(table->module, (struct file_address){address}, text, sizeof text - 1)] = '\0';
    return memory_copy_text(text);
}

/* A generic function's name lists the shapes of its types, which Go's tracebacks leave out. */
static char *shorten(const char *name)
{
    const char *open = strchr(name, '['), *close = strrchr(name, ']');
    return open && close > open ? memory_format("%.*s[...%s", (int)(open - name), name, close)
                                : memory_copy_text(name);
}

static struct go_line line_at(const struct go_table *table, const struct go_function *function,
                              struct file_address address, const char *name, uint8_t role)
{
    struct go_line line = {shorten(name), .role = role};
    int32_t file, number;
    if (!go_table_value(table, function, function->files, address, &file) || file < 0 ||
        !go_table_value(table, function, function->lines, address, &number) || number < 0)
        return line;
    uint32_t offset = read_offset(table, table->units, (uint64_t)function->unit + (uint32_t)file);
    line.file = offset == UINT32_MAX ? NULL : read_text(table, table->files + offset);
    line.line = (uint32_t)number;
    return line;
}

static bool find_inlined(const struct go_table *table, struct file_address function_data,
                         const struct go_function *function, struct file_address address,
                         struct inlined_call *call)
{
    if (function->table_count <= INLINED_INDEX_TABLE || function->data_count <= INLINED_CALLS_DATA)
        return false;
    uint32_t indices = read_offset(table, function->extras, INLINED_INDEX_TABLE);
    uint32_t calls =
        read_offset(table, function->extras, (uint64_t)function->table_count + INLINED_CALLS_DATA);
    int32_t index;
    if (calls == UINT32_MAX || !go_table_value(table, function, indices, address, &index) ||
        index < 0)
        return false;
    struct inlined_call_before_1_20 old;
    size_t size = table->is_before_1_20 ? sizeof old : sizeof *call;
    struct file_address place = {function_data.value + calls + (uint32_t)index * size};
    if (!table->is_before_1_20)
        return module_read_all(table->module, place, call, size);
    if (!module_read_all(table->module, place, &old, size))
        return false;
    *call = (struct inlined_call){old.role, .name = old.name, .caller = old.caller};
    return true;
}

struct go_line *go_lines_find(const struct go_table *table, struct file_address function_data,
                              const struct go_function *function, struct file_address address)
{
    struct go_line *lines = NULL;
    struct inlined_call call;
    while (arrlenu(lines) < MOST_INLINED &&
           find_inlined(table, function_data, function, address, &call)) {
        SCOPED(pointer_free) char *name = read_text(table, table->names + call.name);
        arrput(lines, line_at(table, function, address, name, call.role));
        address.value = function->start.value + call.caller;
    }
    arrput(lines, line_at(table, function, address, function->name, function->role));
    return lines;
}

void go_lines_free(struct go_line **lines)
{
    array_each(line, *lines) {
        free(line->function);
        free(line->file);
    }
    arrfree(*lines);
}
