#include "report/interpreter.h"

#include "base/array.h"
#include "base/text.h"
#include "profile/language.h"

#define LEAST_SHARE 0.5

/* A build with no symbols is known by its file. */
static const struct {
    const char *language, *loop, *files[2], *peer;
} interpreters[] = {
    {"Ruby", "vm_exec_core", {"ruby", "libruby"}, "rbspy"},
    {"PHP", "execute_ex", {"php", "libphp"}, "phpspy"},
    {"Perl", "Perl_runops_standard", {"perl", "libperl"}, NULL},
    {"Lua", "luaV_execute", {"lua5", "luajit"}, NULL},
    {"Tcl", "TEBCresume", {"tclsh", "libtcl"}, NULL},
    {"R", "Rf_eval", {"libR.so"}, NULL},
    {"Python", "_PyEval_EvalFrameDefault", {"python2", "libpython2"}, "py-spy"},
    {"PyPy", NULL, {"libpypy"}, NULL},
    {"shell", "execute_command_internal", {"bash", "libzsh"}, NULL},
};

enum { NONE = COUNT_OF(interpreters), READ_LANGUAGE };

static size_t interpreter_at(const struct profile *profile, uint32_t location)
{
    const struct profile_mapping *mapping =
        &profile->mappings[profile->locations[location].mapping];
    const char *file = text_base_name(profile_string(profile, mapping->path));
    struct profile_lines lines = profile_lines(profile, location);
    const char *function = profile_string(
        profile, lines.count ? profile->functions[lines.lines[lines.count - 1].function].name : 0);
    if (language_name(mapping->kind))
        return READ_LANGUAGE;
    for (size_t i = 0; i < COUNT_OF(interpreters); i++) {
        const char *const *files = interpreters[i].files;
        if ((interpreters[i].loop && strcmp(function, interpreters[i].loop) == 0) ||
            (profile_is_unnamed(profile, location) &&
             (text_starts_with(file, files[0]) || (files[1] && text_starts_with(file, files[1])))))
            return i;
    }
    return NONE;
}

/* The innermost, unless the stack has a language's own frames. */
static size_t interpreter_in(struct profile_stack stack, const unsigned char *at)
{
    size_t found = NONE;
    for (size_t i = 0; i < stack.depth && found != READ_LANGUAGE; i++)
        if (found == NONE || at[stack.locations[i]] == READ_LANGUAGE)
            found = at[stack.locations[i]];
    return found;
}

char *interpreter_note(const struct profile *profile)
{
    SCOPED(pointer_free) unsigned char *at = memory_allocate(arrlenu(profile->locations), 1);
    for (uint32_t id = 0; id < arrlenu(profile->locations); id++)
        at[id] = (unsigned char)interpreter_at(profile, id);
    double weights[READ_LANGUAGE + 1] = {0}, total = 0;
    array_each(sample, profile->samples) {
        if (sample->labels.state == STATE_WAITING)
            continue;
        weights[interpreter_in(profile_stack(profile, sample->stack), at)] += sample->weight;
        total += sample->weight;
    }
    for (size_t i = 0; i < COUNT_OF(interpreters); i++) {
        if (weights[i] <= total * LEAST_SHARE)
            continue;
        char *note =
            memory_format("%.0f%% of the CPU time is in the %s interpreter, whose own frames "
                          "stacktap cannot read; no flag or debug package shows them",
                          100 * weights[i] / total, interpreters[i].language);
        if (interpreters[i].peer)
            memory_append(&note, ", but %s may", interpreters[i].peer);
        return note;
    }
    return NULL;
}
