#include "profile/pattern.h"

#include <ctype.h>
#include <regex.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"

enum { SUGGESTIONS = 3, COMPARED_LENGTH = 64, SHOWN_LENGTH = 200 };

struct pattern {
    const char *text; /* NULL unless it was compiled */
    regex_t regex;
};

struct candidate {
    const char *name;
    size_t distance;
};

static bool compile(struct pattern *pattern, const char *text, struct error *error)
{
    /* REG_NEWLINE lets ^ and $ anchor to each line of a list of aliases. */
    int failure = regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB | REG_NEWLINE);
    if (failure) {
        char cause[128];
        regerror(failure, &pattern->regex, cause, sizeof cause);
        return error_set(error, "'%s' is not a regex: %s; put \\ before a literal ( [ { * + or ?",
                         text, cause);
    }
    pattern->text = text;
    return true;
}

static void pattern_clear(struct pattern *pattern)
{
    if (pattern->text)
        regfree(&pattern->regex);
}

bool pattern_check(const char *text, struct error *error)
{
    SCOPED(pattern_clear) struct pattern pattern = {0};
    return compile(&pattern, text, error);
}

/* A name pasted from a report, such as libm.so.6+0x6ebb0, would not match itself as a regex. */
static bool matches(const struct pattern *pattern, const struct profile *profile, string_id text)
{
    const char *name = profile_string(profile, text);
    return text &&
           (strcmp(name, pattern->text) == 0 || regexec(&pattern->regex, name, 0, NULL, 0) == 0);
}

/* The fewest edits that make `wanted` a part of `name`, ignoring case. */
static size_t distance_within(const char *wanted, const char *name)
{
    size_t length = strnlen(wanted, COMPARED_LENGTH), best = length, edits[COMPARED_LENGTH + 1];
    for (size_t i = 0; i <= length; i++)
        edits[i] = i;
    for (; *name; name++) {
        size_t diagonal = 0;
        for (size_t i = 1; i <= length; i++) {
            bool differs = tolower((unsigned char)wanted[i - 1]) != tolower((unsigned char)*name);
            size_t replaced = diagonal + differs;
            diagonal = edits[i];
            edits[i] = MIN(replaced, MIN(edits[i], edits[i - 1]) + 1);
        }
        best = MIN(best, edits[length]);
    }
    return best;
}

static int compare_candidates(const void *left_item, const void *right_item)
{
    const struct candidate *left = left_item, *right = right_item;
    return COMPARE(left->distance, right->distance) ?: COMPARE(strlen(left->name), strlen(right->name)) ?: strcmp(left->name, right->name);
}

/* `offered` flags the strings that the user could have meant. */
static void fail_with_near_names(const struct pattern *pattern, const struct profile *profile,
                                 const bool *offered, const char *noun, struct error *error)
{
    SCOPED(array_free) struct candidate *candidates = NULL;
    for (string_id id = 1; id < interner_count(&profile->strings); id++) {
        const char *name = profile_string(profile, id);
        if (offered[id])
            arrput(candidates, ((struct candidate){name, distance_within(pattern->text, name)}));
    }
    array_sort(candidates, compare_candidates);

    char names[SUGGESTIONS * (SHOWN_LENGTH + 2) + 1] = "", *end = names;
    for (size_t i = 0; i < MIN(arrlenu(candidates), SUGGESTIONS); i++)
        end += sprintf(end, "%s%.*s", i ? ", " : "", SHOWN_LENGTH, candidates[i].name);
    error_format(error, "no %s matches '%s'; %s%s", noun, pattern->text,
                 *names ? "nearest: " : "the samples name none", names);
}

static bool *sampled_functions(const struct profile *profile)
{
    SCOPED(pointer_free) bool *locations = memory_allocate(arrlenu(profile->locations), 1);
    array_each(sample, profile->samples) {
        struct profile_stack stack = profile_stack(profile, sample->stack);
        for (size_t i = 0; i < stack.depth; i++)
            locations[stack.locations[i]] = true;
    }
    bool *functions = memory_allocate(arrlenu(profile->functions), 1);
    for (uint32_t id = 0; id < arrlenu(profile->locations); id++) {
        struct profile_lines lines = profile_lines(profile, id);
        for (size_t i = 0; locations[id] && i < lines.count; i++)
            functions[lines.lines[i].function] = true;
    }
    return functions;
}

bool *pattern_find_functions(const char *text, const struct profile *profile, struct error *error)
{
    SCOPED(pattern_clear) struct pattern pattern = {0};
    if (!compile(&pattern, text, error))
        return NULL;
    SCOPED(pointer_free) bool *found = sampled_functions(profile);
    SCOPED(pointer_free) bool *offered = memory_allocate(interner_count(&profile->strings), 1);
    bool any = false;
    for (size_t id = 0; id < arrlenu(profile->functions); id++) {
        const struct profile_function *function = &profile->functions[id];
        if (!found[id])
            continue;
        offered[function->name] = true;
        found[id] = matches(&pattern, profile, function->name) ||
                    matches(&pattern, profile, function->system_name) ||
                    matches(&pattern, profile, function->aliases);
        any |= found[id];
    }
    if (any)
        return TAKE(found);
    fail_with_near_names(&pattern, profile, offered, "function", error);
    return NULL;
}

bool *pattern_find_threads(const char *text, const struct profile *profile, struct error *error)
{
    SCOPED(pattern_clear) struct pattern pattern = {0};
    if (!compile(&pattern, text, error))
        return NULL;
    SCOPED(pointer_free) bool *found = memory_allocate(interner_count(&profile->strings), 1);
    SCOPED(pointer_free) bool *offered = memory_allocate(interner_count(&profile->strings), 1);
    bool any = false;
    array_each(sample, profile->samples) {
        string_id name = sample->labels.thread;
        if (!offered[name])
            found[name] = matches(&pattern, profile, name);
        offered[name] = true;
        any |= found[name];
    }
    if (any)
        return TAKE(found);
    fail_with_near_names(&pattern, profile, offered, "thread", error);
    return NULL;
}
