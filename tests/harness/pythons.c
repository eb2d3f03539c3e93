#include "tests/harness/pythons.h"

#include "base/memory.h"
#include "tests/harness/require.h"

const char *python_program(void)
{
    const char *program = getenv("STACKTAP_TEST_PYTHON") ?: "/usr/bin/python3";
    require_tool(program);
    return program;
}

struct child python_start(const char *scene)
{
    return target_start(
        test_format("%s %s %s", python_program(), test_source("tests/targets/scenes.py"), scene));
}

void python_require_gil(void)
{
    if (run("%s -VV | grep free-threading", python_program()).status == 0)
        test_skip("this build has no GIL");
}

json_t *python_thread(json_t *dump, const char *name)
{
    json_t *threads = dumped_at(dump, "processes.0.threads");
    for (size_t i = 0; i < json_array_size(threads); i++) {
        json_t *thread = json_array_get(threads, i);
        if (strcmp(json_string_value(dumped_at(thread, "runtime_name")) ?: "", name) == 0)
            return thread;
    }
    ck_abort_msg("no thread is called %s in %.4000s", name, dumped_show(threads));
}

const char *python_frames(json_t *thread)
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    for (size_t i = 0; i < dumped_count(thread, "frames"); i++) {
        json_t *frame = json_array_get(dumped_at(thread, "frames"), i);
        if (json_is_string(dumped_at(frame, "language")))
            fprintf(stream, "%s %s:%lld\n", dumped_text(frame, "function"),
                    json_string_value(dumped_at(frame, "file")) ?: "",
                    json_integer_value(dumped_at(frame, "line")));
    }
    fclose(stream);
    return test_keep(text);
}
