#include "report/tree_report.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "profile/pattern.h"

#define TAIL_CALL_NOTE \
    "A function that ends in a tail call leaves no frame: its callee shows under its caller."

/* What compilers call in place of a library function, besides _FORTIFY_SOURCE's __NAME_chk. */
static const struct {
    const char *written, *called;
} rewrites[] = {
    {"printf", "puts"},   {"printf", "putchar"}, {"fprintf", "fwrite"}, {"fprintf", "fputs"},
    {"fprintf", "fputc"}, {"fputs", "fwrite"},   {"fputs", "fputc"},    {"sprintf", "strcpy"},
    {"strcpy", "memcpy"}, {"strcat", "strlen"},  {"malloc", "calloc"},  {"sin", "sincos"},
    {"cos", "sincos"},    {"sinf", "sincosf"},   {"cosf", "sincosf"},
};

/* Adds a note if `called` was sampled and the user's pattern missed it. */
static void note_replacement(char ***notes, const struct profile *profile, const bool *chosen,
                             const char *written, const char *called)
{
    struct error miss;
    SCOPED(pointer_free) char *exact = memory_format("^%s$", called);
    SCOPED(pointer_free) bool *found = pattern_find_functions(exact, profile, &miss);
    for (size_t i = 0; found && i < arrlenu(profile->functions); i++) {
        if (found[i] && !(chosen && chosen[i])) {
            arrput(*notes, memory_format("A compiler can turn %s into %s, which was sampled%s: "
                                         "try '%s'.",
                                         written, called, chosen ? " too" : "", exact));
            return;
        }
    }
}

static char **stand_in_notes(const struct profile *profile, const char *pattern, const bool *chosen)
{
    pattern += *pattern == '^';
    size_t length = strspn(pattern, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (!length || (pattern[length] && strcmp(pattern + length, "$") != 0))
        return NULL;
    SCOPED(pointer_free) char *name = memory_format("%.*s", (int)length, pattern);
    SCOPED(pointer_free) char *checked = memory_format("__%s_chk", name);
    char **notes = NULL;
    note_replacement(&notes, profile, chosen, name, checked);
    for (size_t i = 0; i < COUNT_OF(rewrites); i++)
        if (strcmp(name, rewrites[i].written) == 0)
            note_replacement(&notes, profile, chosen, name, rewrites[i].called);
    return notes;
}

static bool explain_miss(char *const *notes, struct error *error)
{
    for (size_t i = 0; i < MAX(arrlenu(notes), 1); i++) {
        struct error before = *error;
        error_format(error, "%s\n%s", before.message,
                     notes ? notes[i]
                           : "A function that ends in a tail call has no frame, nor has one that "
                             "was inlined without -g.");
    }
    return false;
}

bool tree_report_write(const struct printer *printer, enum call_tree_kind kind, const char *pattern,
                       size_t depth, struct error *error)
{
    const struct profile *profile = printer->view->profile;
    SCOPED(pointer_free) bool *chosen = NULL;
    SCOPED(array_free_texts) char **notes = NULL;
    if (pattern) {
        chosen = pattern_find_functions(pattern, profile, error);
        notes = stand_in_notes(profile, pattern, chosen);
        if (!chosen)
            return explain_miss(notes, error);
    }
    struct call_tree tree = call_tree_of(printer, (struct call_tree_options){kind, chosen, depth});
    if (pattern && !tree.nodes) {
        error_format(error,
                     "'%s' matches only frames that are not shown; leave out --no-inline, or give "
                     "--frames all",
                     pattern);
        return explain_miss(notes, error);
    }
    arrput(notes, memory_copy_text(TAIL_CALL_NOTE));
    call_tree_write(printer, &tree, notes);
    arrfree(tree.nodes);
    return true;
}
