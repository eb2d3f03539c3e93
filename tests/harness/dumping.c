#include "tests/harness/dumping.h"

#include <stdlib.h>

#include "base/duration.h"

static json_t *all_dumps;

json_t *dumping_parse(const char *text)
{
    json_error_t error;
    json_t *dump = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    ck_assert_msg(dump, "%s in:\n%.3000s", error.text, text);
    all_dumps = all_dumps ?: json_array();
    json_array_append_new(all_dumps, dump);
    return dump;
}

json_t *dump_of(pid_t pid, const char *options)
{
    return dumping_parse(run_ok("stacktap dump %d --json %s", pid, options).out);
}

static bool has_text(json_t *value, const char *path, const char *wanted)
{
    const char *text = json_string_value(dumped_at(value, path));
    return text && strcmp(text, wanted) == 0;
}

static json_t *find_thread(json_t *dump, const char *name)
{
    size_t i, j;
    json_t *process, *thread;
    json_array_foreach(dumped_at(dump, "processes"), i, process)
    {
        json_t *threads = dumped_at(process, "threads");
        json_array_foreach(threads, j, thread)
        {
            if (has_text(thread, "name", name))
                return thread;
        }
    }
    return NULL;
}

json_t *dump_when_waiting(pid_t pid, const char *options, const char *name, const char *kind)
{
    for (int64_t end = clock_now() + 10 * SECOND;;) {
        json_t *dump = dump_of(pid, options), *thread = find_thread(dump, name);
        if (has_text(thread, "wait.kind", kind))
            return dump;
        ck_assert_msg(clock_now() < end, "%s has no wait of kind %s: %s", name, kind,
                      dumped_show(thread ?: dump));
    }
}

json_t *dumped_thread(json_t *dump, const char *name)
{
    json_t *thread = find_thread(dump, name);
    ck_assert_msg(thread, "no thread is called %s in %s", name, dumped_show(dump));
    return thread;
}

json_t *dumped_at(json_t *value, const char *path)
{
    for (char *rest = test_format("%s", path); rest;) {
        const char *step = strsep(&rest, ".");
        value = json_is_array(value) ? json_array_get(value, strtoul(step, NULL, 10))
                                     : json_object_get(value, step);
    }
    return value;
}

static json_t *typed_at(json_t *value, const char *path, json_type type)
{
    json_t *found = dumped_at(value, path);
    if (!found || json_typeof(found) != type)
        ck_abort_msg("%s is missing or of another type in %s", path, dumped_show(value));
    return found;
}

const char *dumped_text(json_t *value, const char *path)
{
    return json_string_value(typed_at(value, path, JSON_STRING));
}

long dumped_number(json_t *value, const char *path)
{
    return (long)json_integer_value(typed_at(value, path, JSON_INTEGER));
}

double dumped_real(json_t *value, const char *path)
{
    json_t *found = dumped_at(value, path);
    return json_number_value(json_is_integer(found) ? found : typed_at(value, path, JSON_REAL));
}

size_t dumped_count(json_t *value, const char *path)
{
    return json_array_size(typed_at(value, path, JSON_ARRAY));
}

const char *dumped_show(json_t *value)
{
    const char *text = test_keep(json_dumps(value, JSON_ENCODE_ANY));
    return test_format("%.3000s", text ?: "nothing");
}

json_t *dumped_runtime_thread(json_t *dump, const char *name)
{
    json_t *threads = dumped_at(dump, "processes.0.threads");
    for (size_t i = 0; i < json_array_size(threads); i++) {
        json_t *thread = json_array_get(threads, i);
        if (strcmp(json_string_value(dumped_at(thread, "runtime_name")) ?: "", name) == 0)
            return thread;
    }
    ck_abort_msg("no thread is called %s in %.4000s", name, dumped_show(threads));
}

const char *dumped_language_frames(json_t *thread)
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
