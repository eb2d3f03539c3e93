#include "profile/language.h"

#include "base/array.h"
#include "base/text.h"

bool language_parse_choice(const char *text, enum frames_choice *choice)
{
    static const char *const names[] = {[FRAMES_MIXED] = "mixed",
                                        [FRAMES_NATIVE] = "native",
                                        [FRAMES_LANGUAGE] = "language",
                                        [FRAMES_ALL] = "all"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(text, names[i]) == 0) {
            *choice = (enum frames_choice)i;
            return true;
        }
    }
    return false;
}

const char *language_name(enum code_kind kind)
{
    return kind == CODE_PYTHON ? "python" : NULL;
}

const char *language_module(enum code_kind kind)
{
    return kind == CODE_PYTHON ? "[python]" : NULL;
}

bool language_is_package_file(const char *file)
{
    if (!file)
        return false;
    /* Such as the one that starts gunicorn. */
    bool is_launcher = strstr(file, "/bin/") && !strchr(text_base_name(file), '.');
    return is_launcher || strstr(file, "/site-packages/") || strstr(file, "/dist-packages/");
}

bool language_is_standard_file(const char *file)
{
    return file && !language_is_package_file(file) &&
           (strstr(file, "/lib/python3") || strstr(file, "/lib64/python3") ||
            text_starts_with(file, "<frozen "));
}

bool language_is_plumbing(const char *module, const char *function, bool is_unnamed)
{
    /* No line of the program shows a garbage collection. */
    static const char *const collectors[] = {"gc_collect_main", "_PyGC_Collect", "collect"};
    /* Where Python is linked into another program, the rest of that file is the program's own. */
    static const char *const prefixes[] = {
        "Py",    "_Py",     "pymain_",    "pyrun_",    "pythread_", "thread_run", "run_",
        "slot_", "method_", "cfunction_", "function_", "type_call", "gen_",       "builtin_"};
    for (size_t i = 0; i < COUNT_OF(collectors); i++)
        if (strcmp(function, collectors[i]) == 0)
            return false;
    const char *file = text_base_name(module);
    bool is_plumbing =
        is_unnamed || text_starts_with(file, "python") || text_starts_with(file, "libpython");
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        is_plumbing |= text_starts_with(function, prefixes[i]);
    return is_plumbing;
}

bool language_shows(enum frames_choice choice, enum frame_sort sort)
{
    switch (choice) {
    case FRAMES_MIXED:
        return sort != SORT_PLUMBING;
    case FRAMES_NATIVE:
        return sort != SORT_LANGUAGE;
    case FRAMES_LANGUAGE:
        return sort == SORT_LANGUAGE;
    default:
        return true;
    }
}

static bool is_language(const struct profile *profile, uint32_t location)
{
    return language_name(profile->mappings[profile->locations[location].mapping].kind);
}

/* Flags by mapping: those that run a language's frames. */
static bool *find_interpreters(const struct profile *profile)
{
    bool *flags = memory_allocate(arrlenu(profile->mappings), sizeof *flags);
    for (uint32_t id = 0; id < interner_count(&profile->stacks); id++) {
        struct profile_stack stack = profile_stack(profile, id);
        for (size_t i = 1; i < stack.depth; i++)
            if (is_language(profile, stack.locations[i - 1]))
                flags[profile->locations[stack.locations[i]].mapping] = true;
    }
    return flags;
}

static enum frame_sort sort_in_interpreter(const struct profile *profile, uint32_t location)
{
    struct profile_lines lines = profile_lines(profile, location);
    string_id name =
        lines.count ? profile->functions[lines.lines[lines.count - 1].function].name : 0;
    string_id module = profile->mappings[profile->locations[location].mapping].path;
    return language_is_plumbing(profile_string(profile, module), profile_string(profile, name),
                                profile_is_unnamed(profile, location))
               ? SORT_PLUMBING
               : SORT_NATIVE;
}

enum frame_sort *language_sort_locations(const struct profile *profile)
{
    bool has_any = false;
    array_each(mapping, profile->mappings)
        has_any |= language_name(mapping->kind) != NULL;
    if (!has_any)
        return NULL;
    SCOPED(pointer_free) bool *is_interpreter = find_interpreters(profile);
    enum frame_sort *sorts = NULL;
    for (uint32_t id = 0; id < arrlenu(profile->locations); id++)
        arrput(sorts, is_language(profile, id) ? SORT_LANGUAGE
                      : is_interpreter[profile->locations[id].mapping]
                          ? sort_in_interpreter(profile, id)
                          : SORT_NATIVE);
    return sorts;
}

struct profile_stack language_choose(const enum frame_sort *sorts, enum frames_choice choice,
                                     struct profile_stack stack, uint32_t **scratch)
{
    bool has_language = false;
    for (size_t i = 0; sorts && !has_language && i < stack.depth; i++)
        has_language = sorts[stack.locations[i]] == SORT_LANGUAGE;
    if (!has_language)
        return stack;
    array_clear(*scratch);
    for (size_t i = 0; i < stack.depth; i++)
        if (language_shows(choice, sorts[stack.locations[i]]))
            arrput(*scratch, stack.locations[i]);
    return (struct profile_stack){*scratch, arrlenu(*scratch)};
}
