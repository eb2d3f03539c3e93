#include "report/slow/own_stacks.h"

#include "base/array.h"
#include "base/json.h"
#include "base/text.h"
#include "base/utf8.h"
#include "report/standard_library.h"

enum { LONGEST_NAME = 60 };

/* How a list is stored: its names follow. */
enum { LIST_CALL, LIST_NATIVE_CALL, LIST_IS_IN_LIBRARY, LIST_NAMES };

void own_stacks_clear(struct own_stacks *stacks)
{
    interner_clear(&stacks->lists);
    arrfree(stacks->ids);
    arrfree(stacks->sorts);
    arrfree(stacks->chosen);
}

bool own_stack_has(struct own_stack stack, string_id name)
{
    for (size_t i = 0; i < stack.depth; i++)
        if (stack.names[i] == name)
            return true;
    return false;
}

static uint32_t add_list(struct own_stacks *stacks, struct profile_stack stack)
{
    const struct profile *profile = stacks->profile;
    string_id list[LIST_NAMES + OWN_STACK_DEPTH] = {0}, names[OWN_STACK_DEPTH];
    struct own_stack found = {.names = names}; /* innermost first, for now */
    bool has_passed_language = false;
    if (!interner_count(&stacks->lists))
        stacks->sorts = language_sort_locations(profile);
    stack = language_choose(stacks->sorts, FRAMES_MIXED, stack, &stacks->chosen);
    for (size_t i = 0; i < stack.depth && found.depth < OWN_STACK_DEPTH; i++) {
        const struct profile_mapping *mapping =
            &profile->mappings[profile->locations[stack.locations[i]].mapping];
        struct profile_lines lines = profile_lines(profile, stack.locations[i]);
        for (size_t j = 0;
             mapping->kind != CODE_KERNEL && j < lines.count && found.depth < OWN_STACK_DEPTH;
             j++) {
            const struct profile_function *function = &profile->functions[lines.lines[j].function];
            bool is_own = !standard_library_has(profile_string(profile, function->name),
                                                profile_string(profile, mapping->path),
                                                profile_string(profile, function->file));
            if (!found.depth)
                list[is_own ? LIST_IS_IN_LIBRARY : LIST_CALL] =
                    is_own ? mapping->kind == CODE_LIBRARY : function->name;
            if (!found.depth && !is_own && !language_name(mapping->kind) && !has_passed_language)
                list[LIST_NATIVE_CALL] = function->name;
            has_passed_language |= language_name(mapping->kind) != NULL;
            if (is_own && !own_stack_has(found, function->name))
                names[found.depth++] = function->name;
        }
    }
    /* With nothing of the program's, the outermost frame is only where the thread began. */
    if (!found.depth)
        list[LIST_CALL] = list[LIST_NATIVE_CALL] = 0;
    for (size_t i = 0; i < found.depth; i++)
        list[LIST_NAMES + i] = names[found.depth - 1 - i];
    return interner_add(&stacks->lists, list, (LIST_NAMES + found.depth) * sizeof *list);
}

uint32_t own_stacks_id(struct own_stacks *stacks, uint32_t stack)
{
    while (arrlenu(stacks->ids) <= stack)
        arrput(stacks->ids, 0);
    if (!stacks->ids[stack])
        stacks->ids[stack] = 1 + add_list(stacks, profile_stack(stacks->profile, stack));
    return stacks->ids[stack] - 1;
}

struct own_stack own_stacks_get(struct own_stacks *stacks, uint32_t stack)
{
    uint32_t id = own_stacks_id(stacks, stack);
    struct interned entry = stacks->lists.entries[id];
    const string_id *list = entry.bytes;
    return (struct own_stack){list + LIST_NAMES, entry.size / sizeof *list - LIST_NAMES,
                              list[LIST_CALL], list[LIST_NATIVE_CALL], list[LIST_IS_IN_LIBRARY]};
}

bool own_stacks_awaits_work(struct own_stacks *stacks, uint32_t id, enum wait_kind kind)
{
    struct own_stack stack = own_stacks_get(stacks, id);
    /* In a static program, the library's functions may count as its own. */
    const char *call =
        profile_string(stacks->profile, stack.native_call ?: own_stack_innermost(stack));
    switch (kind) {
    case WAIT_POLL:
        /* A client library, or getaddrinfo(), polls for a reply. */
        return strstr(call, "epoll") || !*call ||
               (!stack.is_in_library && (strstr(call, "poll") || strstr(call, "select")));
    case WAIT_SOCKET:
        return strstr(call, "accept");
    case WAIT_PIPE:
        return !strstr(call, "write") && !strstr(call, "flush") && !strstr(call, "print") &&
               !strstr(call, "put");
    case WAIT_CONDITION:
    case WAIT_SEMAPHORE:
    case WAIT_FUTEX:
    case WAIT_JOIN:
    case WAIT_SIGNAL:
    case WAIT_TERMINAL:
    case WAIT_UNKNOWN:
        return true;
    default:
        return false;
    }
}

void own_stacks_append_name(char **text, const struct profile *profile, string_id name)
{
    SCOPED(pointer_free) char *clean = text_clean(profile_string(profile, name));
    const char *end = utf8_skip(clean, LONGEST_NAME);
    memory_append(text, "%.*s%s", (int)(end - clean), clean, *end ? "…" : "");
}

char *own_stacks_text(const struct profile *profile, struct own_stack stack, size_t first)
{
    char *text = memory_copy_text("");
    for (size_t i = first; i < stack.depth; i++) {
        if (i > first)
            memory_append(&text, " → ");
        own_stacks_append_name(&text, profile, stack.names[i]);
    }
    return text;
}

json_t *own_stacks_json(const struct profile *profile, struct own_stack stack)
{
    json_t *list = json_array();
    for (size_t i = 0; i < stack.depth; i++)
        json_array_append_new(list, json_clean_string(profile_string(profile, stack.names[i])));
    if (stack.call)
        json_array_append_new(list, json_clean_string(profile_string(profile, stack.call)));
    return list;
}

char *own_stacks_state_text(const struct profile *profile, const double *times, string_id call)
{
    if (times[STATE_WAITING] <= times[STATE_RUNNING] + times[STATE_QUEUED])
        return memory_copy_text(
            !profile->has_queued && profile->kernel_lacked_queued ? "on a CPU or queued"
            : times[STATE_QUEUED] > times[STATE_RUNNING]          ? "mostly queued for a CPU"
                                                                  : "on a CPU");
    char *text = memory_copy_text(call ? "waiting in " : "waiting");
    own_stacks_append_name(&text, profile, call);
    return text;
}
