/* A profile's stacks as a person would tell them: the program's own functions, and the call that
 * the innermost of them made into a standard library. */
#pragma once

#include <jansson.h>

#include "profile/language.h"

/* Of a deeper stack, the innermost are kept. */
enum { OWN_STACK_DEPTH = 64 };

struct own_stack {
    const string_id *names; /* outermost first, and each only once */
    size_t depth;
    string_id call;        /* such as fsync, or 0 */
    string_id native_call; /* the same, or the one that a language's library made for it */
    bool is_in_library;    /* the innermost of `names` is a shared library's */
};

/* Set `profile`, and zero the rest. Stacks are worked out as they are asked for. */
struct own_stacks {
    const struct profile *profile;
    struct interner lists;
    uint32_t *ids; /* array, by stack: its list, from 1 */
    enum frame_sort *sorts;
    uint32_t *chosen; /* array, reused */
};

void own_stacks_clear(struct own_stacks *stacks);

/* Borrowed until the clear. Stacks that give the same have the same id. */
struct own_stack own_stacks_get(struct own_stacks *stacks, uint32_t stack);
uint32_t own_stacks_id(struct own_stacks *stacks, uint32_t stack);

static inline string_id own_stack_innermost(struct own_stack stack)
{
    return stack.depth ? stack.names[stack.depth - 1] : stack.call;
}

bool own_stack_has(struct own_stack stack, string_id name);

/* Whether a thread that waits there is probably idle, and will wake when there is work. */
bool own_stacks_awaits_work(struct own_stacks *stacks, uint32_t stack, enum wait_kind kind);

/* Appends a function's name, cleaned and cut to a length for sentences. */
void own_stacks_append_name(char **text, const struct profile *profile, string_id name);

/* The names from position `first` on, as "a → b". The caller frees it. */
char *own_stacks_text(const struct profile *profile, struct own_stack stack, size_t first);

/* A list of all its names, and then its call. */
json_t *own_stacks_json(const struct profile *profile, struct own_stack stack);

/* "on a CPU", "waiting in fsync" and so on, from the time in each state. The caller frees it. */
char *own_stacks_state_text(const struct profile *profile, const double *times, string_id call);
