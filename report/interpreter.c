#include "report/interpreter.h"

#include "base/array.h"
#include "profile/language.h"
#include "report/module_name.h"

#define LEAST_SHARE 0.5

/* A build with no symbols is known by its file. */
static const struct {
    const char *language, *loop, *files[3], *peer;
} interpreters[] = {
    {"Ruby", "vm_exec_core", {"ruby", "libruby"}, "rbspy"},
    {"PHP", "execute_ex", {"php", "php-fpm", "libphp"}, "phpspy"},
    {"Perl", "Perl_runops_standard", {"perl", "libperl"}, NULL},
    {"Lua", "luaV_execute", {"lua", "liblua", "luajit"}, NULL},
    {"Tcl", "TEBCresume", {"tclsh", "libtcl"}, NULL},
    {"R", "Rf_eval", {"libR.so"}, NULL},
    {"Python", "_PyEval_EvalFrameDefault", {"python2", "libpython2"}, "py-spy"},
    {"PyPy", NULL, {"libpypy"}, NULL},
    {"shell", "execute_command_internal", {"bash", "libzsh"}, NULL},
};

enum { NONE = COUNT_OF(interpreters) };

static size_t interpreter_at(const struct profile *profile, uint32_t location)
{
    const char *path =
        profile_string(profile, profile->mappings[profile->locations[location].mapping].path);
    struct profile_lines lines = profile_lines(profile, location);
    const char *function = profile_string(
        profile, lines.count ? profile->functions[lines.lines[lines.count - 1].function].name : 0);
    for (size_t i = 0; i < COUNT_OF(interpreters); i++) {
        bool is_its = interpreters[i].loop && strcmp(function, interpreters[i].loop) == 0;
        for (size_t j = 0; j < COUNT_OF(interpreters[i].files); j++)
            is_its |= module_name_is(path, interpreters[i].files[j]) &&
                      profile_is_unnamed(profile, location);
        if (is_its)
            return i;
    }
    return NONE;
}

/* The module of the innermost frame that is not the kernel's; or 0 if the stack has a language's.
 */
static uint32_t mapping_of_leaf(const struct profile *profile, struct profile_stack stack)
{
    uint32_t leaf = 0;
    for (size_t i = 0; i < stack.depth; i++) {
        uint32_t mapping = profile->locations[stack.locations[i]].mapping;
        if (language_name(profile->mappings[mapping].kind))
            return 0;
        leaf = leaf || profile->mappings[mapping].kind == CODE_KERNEL ? leaf : mapping;
    }
    return leaf;
}

struct interpreter interpreter_find(const struct profile *profile)
{
    SCOPED(pointer_free)
    double *weights = memory_allocate(arrlenu(profile->mappings), sizeof *weights);
    double total = 0;
    array_each(sample, profile->samples) {
        if (sample->labels.state == STATE_WAITING)
            continue;
        weights[mapping_of_leaf(profile, profile_stack(profile, sample->stack))] += sample->weight;
        total += sample->weight;
    }
    for (uint32_t id = 0; id < arrlenu(profile->locations); id++) {
        uint32_t mapping = profile->locations[id].mapping;
        size_t i =
            mapping && weights[mapping] > total * LEAST_SHARE ? interpreter_at(profile, id) : NONE;
        if (i != NONE)
            return (struct interpreter){mapping, interpreters[i].language, interpreters[i].peer,
                                        weights[mapping] / total};
    }
    return (struct interpreter){0};
}

char *interpreter_note(const struct profile *profile)
{
    struct interpreter found = interpreter_find(profile);
    if (!found.mapping)
        return NULL;
    char *note = memory_format("%.0f%% of the CPU time is in the %s interpreter, whose own frames "
                               "stacktap cannot read; no flag or debug package shows them",
                               100 * found.share, found.language);
    if (found.peer)
        memory_append(&note, ", but %s may", found.peer);
    return note;
}
