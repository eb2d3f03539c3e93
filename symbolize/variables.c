#include "symbolize/variables.h"

#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "symbolize/module_worker.h"

struct variables {
    struct module *module;
    const struct debug_search *search;
    struct parse_worker worker;
    bool has_failed;

    /* In the worker. */
    struct debug_files *files;
    struct variable_table *table;
};

/* By name, unless that is empty. It is sent up to the name's NUL. */
struct question {
    struct file_address address;
    char name[PARSE_LARGEST_QUESTION - sizeof(struct file_address)];
};

struct variables *variables_create(struct module *module, const struct debug_search *search)
{
    struct variables *variables = NEW(struct variables);
    variables->module = module_retain(module);
    variables->search = search;
    return variables;
}

void variables_stop_worker(struct variables *variables)
{
    parse_worker_stop(&variables->worker);
}

void variables_destroy(struct variables *variables)
{
    variables_stop_worker(variables);
    module_release(variables->module);
    free(variables);
}

static void open_files(void *context)
{
    struct variables *variables = context;
    variables->files = debug_files_open(variables->module, variables->search, DEBUG_NEED_SYMBOLS);
}

static void prepare(void *context)
{
    struct variables *variables = context;
    variables->table = variable_table_create(variables->module, variables->files);
}

static bool answer(void *context, const void *bytes, size_t size, FILE *out)
{
    const struct variable_table *table = ((struct variables *)context)->table;
    struct question question = {0};
    memcpy(&question, bytes, size);
    if (!*question.name) {
        SCOPED(pointer_free) char *name = variable_table_name_at(table, question.address);
        message_put_text(out, name);
        return true;
    }
    struct variable found = {0};
    message_put_number(out, variable_table_find(table, question.name, &found));
    message_put_number(out, found.start.value);
    message_put_number(out, found.size);
    message_put_number(out, found.is_local);
    message_put_number(out, found.is_thread_local);
    return true;
}

/* A malformed message if there is no answer. */
static struct message ask(struct variables *variables, struct file_address address,
                          const char *name)
{
    struct question question = {.address = address};
    snprintf(question.name, sizeof question.name, "%s", name);
    struct parse_job job = {open_files, prepare, answer, variables,
                            .largest_answer = 2 * (size_t)MESSAGE_LONGEST_TEXT};
    enum parse_result result = PARSE_UNAVAILABLE;
    if (!variables->has_failed && module_is_readable(variables->module))
        result = module_worker_ask(&variables->worker, job, variables->module, variables->search,
                                   &question, sizeof address + strlen(question.name));
    if (result == PARSE_CRASHED || result == PARSE_TIMED_OUT)
        warner_say(variables->search ? variables->search->warner : NULL,
                   "%s or its debug file seems to be corrupt, and its variables have no names; "
                   "reinstall it, or check it with 'readelf -aw'",
                   module_path(variables->module));
    variables->has_failed = result != PARSE_ANSWERED;
    return variables->has_failed ? (struct message){.is_malformed = true}
                                 : variables->worker.answer;
}

char *variables_name_at(struct variables *variables, struct file_address address)
{
    if (!module_is_writable(variables->module, address))
        return NULL;
    struct message message = ask(variables, address, "");
    const char *name = message_optional_text(&message);
    return name && message_is_done(&message) ? memory_copy_text(name) : NULL;
}

size_t variables_find(struct variables *variables, const char *name, struct variable *found)
{
    struct message message = ask(variables, (struct file_address){0}, name);
    size_t count = message_number(&message, UINT32_MAX);
    struct variable variable;
    variable.start.value = message_number(&message, UINT64_MAX);
    variable.size = message_number(&message, UINT64_MAX);
    variable.is_local = message_number(&message, true);
    variable.is_thread_local = message_number(&message, true);
    if (!count || !message_is_done(&message))
        return 0;
    *found = variable;
    return count;
}

bool variables_are_unreadable(const struct variables *variables)
{
    return variables->has_failed && module_is_readable(variables->module);
}
