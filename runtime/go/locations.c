#include "runtime/go/locations.h"

#include "base/array.h"

enum { LARGEST_SIZE = 32 << 20, LINE_OVERHEAD = 128 };

void go_locations_clear(struct go_locations *locations)
{
    array_each(location, locations->all)
        go_lines_free(&location->lines);
    arrfree(locations->all);
    id_index_clear(&locations->index);
}

bool go_locations_are_full(const struct go_locations *locations)
{
    return locations->size >= LARGEST_SIZE;
}

static bool is_named(const struct go_function *function, const char *name)
{
    return strcmp(function->name, name) == 0;
}

/* As the runtime's own unwinder does it (runtime/traceback.go). */
static bool look_up(const struct go_program *program, struct go_location *location)
{
    struct file_address address = address_in_file(location->pc, program->bias);
    struct go_function function;
    if (!go_table_find(&program->table, address, &function))
        return false;
    location->function_start = address_in_process(function.start, program->bias);
    location->has_frame_size =
        go_table_frame_size(&program->table, &function, address, &location->frame_size);
    location->is_top = function.is_top;
    /* cgocallback gives itself a frame of the same size on the goroutine's stack. */
    location->leaves_go = function.writes_sp && !is_named(&function, "runtime.cgocallback");
    location->is_injected =
        is_named(&function, "runtime.asyncPreempt") || is_named(&function, "runtime.sigpanic");
    location->waits_on_argument =
        is_named(&function, "runtime.semacquire1") || is_named(&function, "runtime.chansend");
    address.value -= location->is_caller && address.value > function.start.value;
    location->lines = go_lines_find(&program->table, program->function_data, &function, address);
    return true;
}

bool go_locations_find(struct go_locations *locations, uint64_t pc, bool is_caller,
                       uint32_t *number)
{
    struct id_probe probe = id_index_probe(&locations->index, hash_pair(pc, is_caller));
    while (id_index_next(&locations->index, &probe, number))
        if (locations->all[*number].pc == pc && locations->all[*number].is_caller == is_caller)
            return true;
    struct go_location location = {.pc = pc, .is_caller = is_caller};
    if (go_locations_are_full(locations) || !look_up(locations->program, &location))
        return false;
    array_each(line, location.lines)
        locations->size += LINE_OVERHEAD + strlen(line->function) + strlen(line->file ?: "");
    *number = (uint32_t)arrlenu(locations->all);
    arrput(locations->all, location);
    id_index_insert(&locations->index, &probe, *number);
    return true;
}
