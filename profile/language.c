#include "profile/language.h"

#include "base/array.h"
#include "base/text.h"

static const char *const choice_names[] = {[FRAMES_MIXED] = "mixed",
                                           [FRAMES_NATIVE] = "native",
                                           [FRAMES_LANGUAGE] = "language",
                                           [FRAMES_ALL] = "all"};

const char *language_choice_name(enum frames_choice choice)
{
    return choice_names[choice];
}

bool language_parse_choice(const char *text, enum frames_choice *choice)
{
    for (size_t i = 0; i < COUNT_OF(choice_names); i++) {
        if (strcmp(text, choice_names[i]) == 0) {
            *choice = (enum frames_choice)i;
            return true;
        }
    }
    return false;
}

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct language {
    const char *name, *module;
    const char *const *runtime_files; /* each of these lists has the starts of names */
    const char *const *plumbing;
} languages[CODE_KIND_COUNT] = {
    /* Where Python is linked into another program, the rest of that file is the program's own. */
    [CODE_PYTHON] = {"python", "[python]", LIST("python", "libpython"),
                     LIST("Py", "_Py", "pymain_", "pyrun_", "pythread_", "thread_run", "run_",
                          "slot_", "method_", "cfunction_", "function_", "type_call", "gen_",
                          "builtin_")},
    [CODE_JAVA] = {"java", "[java]", LIST("libjvm.so", "libjli.so", "[jit]"),
                   LIST("JavaCalls::", "JavaThread::run", "JavaThread::thread_main_inner",
                        "Thread::call_run", "thread_entry", "thread_native_entry", "java_start",
                        "jni_invoke_", "jni_Call", "JavaMain", "ThreadJavaMain", "invoke",
                        "Reflection::invoke", "JVM_InvokeMethod", "JVM_DoPrivileged")},
    [CODE_JAVASCRIPT] = {"javascript", "[javascript]", LIST("node", "libnode.so", "[jit]"),
                         LIST("Builtins_JSEntry", "Builtins_JSRunMicrotasksEntry",
                              "Builtins_JSConstruct", "Builtins_Interpreter", "Builtins_Baseline",
                              "Builtins_CEntry", "Builtins_CallApi", "Builtins_Construct",
                              "v8::Function::Call", "v8::Function::NewInstance",
                              "v8::internal::Execution::", "v8::internal::Invoke",
                              "v8::internal::(anonymous namespace)::Invoke",
                              "v8::internal::(anonymous namespace)::HandleApiCall",
                              "v8::internal::Builtin_HandleApiCall")},
};

const char *language_name(enum code_kind kind)
{
    return languages[kind].name;
}

const char *language_module(enum code_kind kind)
{
    return languages[kind].module;
}

enum code_kind language_of_module(const char *module)
{
    for (enum code_kind kind = 0; module && kind < CODE_KIND_COUNT; kind++)
        if (languages[kind].module && strcmp(module, languages[kind].module) == 0)
            return kind;
    return CODE_UNKNOWN;
}

static bool starts_with_any(const char *text, const char *const *starts)
{
    while (*starts && !text_starts_with(text, *starts))
        starts++;
    return *starts;
}

bool language_is_package_file(const char *file)
{
    if (!file)
        return false;
    /* Such as the one that starts gunicorn. */
    bool is_launcher = strstr(file, "/bin/") && !strchr(text_base_name(file), '.');
    return is_launcher || strstr(file, "/site-packages/") || strstr(file, "/dist-packages/") ||
           strstr(file, "/node_modules/") || text_starts_with(file, "/usr/share/nodejs/");
}

bool language_is_standard(enum code_kind kind, const char *function, const char *file)
{
    if (*function == '[')
        return true;
    if (kind == CODE_JAVA)
        return starts_with_any(function, LIST("java.", "jdk.", "sun.", "com.sun.")) ||
               strstr(function, "$$Lambda");
    if (kind == CODE_JAVASCRIPT)
        return !file || !*file || text_starts_with(file, "node:");
    return file && !language_is_package_file(file) &&
           (strstr(file, "/lib/python3") || strstr(file, "/lib64/python3") ||
            text_starts_with(file, "<frozen "));
}

bool language_is_runtime(enum code_kind kind, const char *module)
{
    return starts_with_any(text_base_name(module), languages[kind].runtime_files);
}

bool language_is_plumbing(enum code_kind kind, struct native_code code)
{
    const struct language *language = &languages[kind];
    bool is_in_runtime = language_is_runtime(kind, code.module);
    if (kind == CODE_PYTHON) {
        /* No line of the program shows a garbage collection. */
        bool is_collector =
            strcmp(code.function, "collect") == 0 ||
            starts_with_any(code.function, LIST("gc_collect_main", "_PyGC_Collect"));
        return code.is_in_interpreter && !is_collector &&
               (code.is_unnamed || is_in_runtime ||
                starts_with_any(code.function, language->plumbing));
    }
    /* What matters among a JVM's stubs has a frame of its own. */
    if (text_starts_with(code.module, "[jit]"))
        return kind == CODE_JAVA || text_starts_with(code.function, "[jit]");
    /* V8 has a function for each bytecode. */
    bool is_bytecode =
        text_starts_with(code.function, "Builtins_") && strstr(code.function, "Handler");
    return (is_in_runtime || code.is_in_interpreter) &&
           (code.is_unnamed || is_bytecode || starts_with_any(code.function, language->plumbing));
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

/* Marks the locations that run a language's frame, and gives flags for their mappings. */
static bool *find_interpreters(const struct profile *profile, enum frame_sort *sorts)
{
    bool *flags = memory_allocate(arrlenu(profile->mappings), sizeof *flags);
    for (uint32_t id = 0; id < interner_count(&profile->stacks); id++) {
        struct profile_stack stack = profile_stack(profile, id);
        for (size_t i = 1; i < stack.depth; i++) {
            uint32_t location = stack.locations[i];
            if (sorts[stack.locations[i - 1]] == SORT_LANGUAGE &&
                sorts[location] != SORT_LANGUAGE) {
                sorts[location] = SORT_PLUMBING;
                flags[profile->locations[location].mapping] = true;
            }
        }
    }
    return flags;
}

static struct native_code code_at(const struct profile *profile, uint32_t location,
                                  const bool *is_interpreter)
{
    struct profile_lines lines = profile_lines(profile, location);
    string_id name =
        lines.count ? profile->functions[lines.lines[lines.count - 1].function].name : 0;
    uint32_t mapping = profile->locations[location].mapping;
    return (struct native_code){profile_string(profile, profile->mappings[mapping].path),
                                profile_string(profile, name),
                                profile_is_unnamed(profile, location), is_interpreter[mapping]};
}

enum frame_sort *language_sort_locations(const struct profile *profile)
{
    unsigned kinds = 0;
    array_each(mapping, profile->mappings)
        kinds |= (unsigned)(language_name(mapping->kind) != NULL) << mapping->kind;
    if (!kinds)
        return NULL;
    enum frame_sort *sorts = NULL;
    for (uint32_t id = 0; id < arrlenu(profile->locations); id++)
        arrput(sorts, is_language(profile, id) ? SORT_LANGUAGE : SORT_NATIVE);
    SCOPED(pointer_free) bool *is_interpreter = sorts ? find_interpreters(profile, sorts) : NULL;
    for (uint32_t id = 0; id < arrlenu(sorts); id++)
        for (enum code_kind kind = 0; sorts[id] == SORT_NATIVE && kind < CODE_KIND_COUNT; kind++)
            if (kinds >> kind & 1 &&
                language_is_plumbing(kind, code_at(profile, id, is_interpreter)))
                sorts[id] = SORT_PLUMBING;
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
