#include "report/unnamed.h"

#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "report/interpreter.h"
#include "report/module_name.h"

/* Some runtimes keep their generated code in shared memory, which maps like a file. */
static bool is_generated(const struct profile *profile, const struct profile_mapping *mapping)
{
    const char *path = profile_string(profile, mapping->path);
    bool is_memory = text_starts_with(path, "/memfd:") || strcmp(path, "/dev/zero") == 0;
    return mapping->kind == CODE_JIT || (is_memory && !mapping->limit);
}

static bool is_bare_jit(const struct profile *profile, uint32_t location)
{
    struct profile_lines lines = profile_lines(profile, location);
    return lines.count &&
           strcmp(profile_string(profile, profile->functions[lines.lines->function].name),
                  "[jit]") == 0;
}

static bool has_module(const struct profile *profile, const char *name)
{
    array_each(mapping, profile->mappings)
        if (module_name_is(profile_string(profile, mapping->path), name))
            return true;
    return false;
}

/* By the runtime's own file, which is in its stacks too. */
static const char *remedy_for_generated(const struct profile *profile)
{
    static const struct {
        const char *file, *remedy;
    } runtimes[] = {
        {"libjvm.so", "'jcmd PID Compiler.perfmap' writes a perf map, from JDK 17"},
        {"libj9vm", "start OpenJ9 with -Xjit:perfTool, for a perf map"},
        {"libnode.so", "start node with --perf-basic-prof, for a perf map"},
        {"node", "start node with --perf-basic-prof, for a perf map"},
        {"deno", "start deno with --v8-flags=--perf-basic-prof, for a perf map"},
        {"libcoreclr.so", "start .NET with DOTNET_PerfMapEnabled=1, for a perf map"},
        {"mono", "start mono with --jitmap, for a perf map"},
        {"beam.smp", "start erl with '+JPperf map', for a perf map"},
        {"libruby", "start ruby with --yjit-perf, from 3.3, for a perf map"},
        {"ruby", "start ruby with --yjit-perf, from 3.3, for a perf map"},
        {"php", "set opcache.jit_debug=0x10, for a perf map"},
        {"php-fpm", "set opcache.jit_debug=0x10, for a perf map"},
        {"wasmtime", "start wasmtime with --profile=perfmap"},
        {"libluajit", "none, unless LuaJIT is built with LUAJIT_USE_PERFTOOLS"},
        {"luajit", "none, unless LuaJIT is built with LUAJIT_USE_PERFTOOLS"},
    };
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (has_module(profile, runtimes[i].file))
            return runtimes[i].remedy;
    return "it was generated at run time, so none unless its runtime can write a perf map";
}

static const char *remedy_for(const struct profile *profile, const struct profile_mapping *mapping)
{
    if (is_generated(profile, mapping))
        return remedy_for_generated(profile);
    if (strcmp(profile_string(profile, mapping->path), "[vdso]") == 0)
        return "install the kernel's debug package";
    if (mapping->was_unopened)
        return "its file could not be opened; on a FUSE mount run as its owner, elsewhere as "
               "root, or put a copy in --debug-dir";
    if (mapping->build_id)
        return "install its debug package, or use --debug-dir or --debuginfod";
    if (!mapping->limit)
        return "its file could not be read; if it was deleted or is private, run as root";
    return "keep its symbols, or link it with --build-id and use --debug-dir";
}

static int by_falling_share(const void *left_module, const void *right_module)
{
    const struct unnamed_module *left = left_module, *right = right_module;
    return COMPARE(right->share, left->share) ?: strcmp(left->path, right->path);
}

struct module_weight {
    double weight;
    const struct profile_sample *last; /* so that a sample counts once */
};

struct unnamed_module *unnamed_find(const struct profile *profile, enum frames_choice frames)
{
    SCOPED(pointer_free) bool *unnamed = memory_allocate(arrlenu(profile->locations), sizeof(bool));
    for (uint32_t i = 0; i < arrlenu(profile->locations); i++)
        unnamed[i] = profile_is_unnamed(profile, i) || is_bare_jit(profile, i);

    SCOPED(pointer_free)
    struct module_weight *weights = memory_allocate(arrlenu(profile->mappings), sizeof *weights);
    SCOPED(array_free) enum frame_sort *sorts = language_sort_locations(profile);
    SCOPED(array_free) uint32_t *chosen = NULL;
    double total = 0;
    array_each(sample, profile->samples) {
        total += sample->weight;
        struct profile_stack stack =
            language_choose(sorts, frames, profile_stack(profile, sample->stack), &chosen);
        for (size_t i = 0; i < stack.depth; i++) {
            struct module_weight *module = &weights[profile->locations[stack.locations[i]].mapping];
            if (unnamed[stack.locations[i]] && module->last != sample)
                *module = (struct module_weight){module->weight + sample->weight, sample};
        }
    }

    /* Its own note says that a debug package would not help. */
    uint32_t interpreter = interpreter_find(profile).mapping;
    struct unnamed_module *found = NULL;
    for (size_t i = 1; i < arrlenu(profile->mappings); i++) {
        const struct profile_mapping *mapping = &profile->mappings[i];
        /* It has one frame, which only waits for the JVM. */
        bool is_launcher =
            sorts && strcmp(text_base_name(profile_string(profile, mapping->path)), "java") == 0;
        if (weights[i].weight > 0 && !is_launcher && i != interpreter)
            arrput(found, ((struct unnamed_module){profile_string(profile, mapping->path),
                                                   profile_string(profile, mapping->build_id),
                                                   remedy_for(profile, mapping),
                                                   weights[i].weight / total}));
    }
    array_sort(found, by_falling_share);
    return found;
}
