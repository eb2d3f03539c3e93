#include "unwind/analysis_proxy.h"

#include "base/array.h"
#include "base/duration.h"
#include "base/fd_passing.h"
#include "base/regular_file.h"
#include "base/sandbox.h"
#include "unwind/analysis_reply.h"

/* For the tables of all modules. Chromium's take a tenth of it. */
enum { MEMORY_LIMIT = 512 << 20 };

/* The first may have been another module's doing, or the OOM killer's. */
enum { MOST_CRASHES = 2 };

/* The CPU time that a module may take: so much at first, and so much more for each question. An
 * ordinary answer takes microseconds. */
#define FIRST_ALLOWANCE SECOND
#define ALLOWANCE (2 * MILLISECOND)

struct exchange {
    size_t module; /* its number */
    bool is_callee_in_module;
    struct code_question question;
    struct analysis_reply reply;
};

struct known_module {
    const struct module *module;
    bool is_open; /* in the present proxy */
    int crashes;
    int64_t allowance;
};

struct analysis_proxy {
    struct proxy *proxy;          /* NULL after it has blocked or died */
    struct known_module *modules; /* array, by number */
};

static bool enter_sandbox(void)
{
    return sandbox_enter(MEMORY_LIMIT);
}

/* In the sandbox. A module's file comes with the first question about it. */
static void answer_question(void *data, struct proxy_fds *fds)
{
    static struct open_module {
        struct module *module;
        struct cfi *cfi;
    } * modules;
    struct exchange *exchange = data;
    while (arrlenu(modules) <= exchange->module)
        arrput(modules, (struct open_module){0});
    struct open_module *open = &modules[exchange->module];
    if (!open->module) {
        open->module = module_create(fd_take(&fds->given[0]), "");
        open->cfi = cfi_create(open->module);
    }
    struct code_question question = exchange->question;
    question.place.module = open->module;
    question.callee.module = exchange->is_callee_in_module ? open->module : NULL;
    analysis_reply_write(&exchange->reply, question.kind,
                         code_analysis_answer(open->cfi, question));
}

/* In an ordinary proxy, since the sandbox may not open a file, and we may not close one. */
static void pass_file(void *data, struct proxy_fds *fds)
{
    (void)data;
    SCOPED(fd_close) int file = regular_file_reopen(fds->given[0]);
    if (file >= 0)
        fd_passing_send(fds->given[1], (int[]){file, -1});
}

struct analysis_proxy *analysis_proxy_create(void)
{
    struct analysis_proxy *analysis = NEW(struct analysis_proxy);
    analysis->proxy = proxy_create_private(enter_sandbox);
    return analysis;
}

void analysis_proxy_destroy(struct analysis_proxy *analysis)
{
    proxy_stop(&analysis->proxy);
    arrfree(analysis->modules);
    free(analysis);
}

static struct known_module *find_module(struct analysis_proxy *analysis,
                                        const struct module *module)
{
    array_each(known, analysis->modules)
        if (known->module == module)
            return known;
    arrput(analysis->modules, ((struct known_module){module, .allowance = FIRST_ALLOWANCE}));
    return &arrlast(analysis->modules);
}

static bool open_module(struct analysis_proxy *analysis, struct known_module *known)
{
    if (known->is_open)
        return true;
    SCOPED(proxy_release) struct proxy *opener = proxy_acquire();
    struct proxy_fds fds = {{module_descriptor(known->module), proxy_socket(analysis->proxy)}, -1};
    return known->is_open = blockage_call(&opener, pass_file, &fds, module_blockage(known->module));
}

static bool ask(struct analysis_proxy *analysis, struct known_module *known,
                struct code_question question, union code_answer *answer)
{
    if (!analysis->proxy)
        analysis->proxy = proxy_create_private(enter_sandbox);
    if (!analysis->proxy) {
        blockage_count_failure();
        return false;
    }
    if (!open_module(analysis, known))
        return false;
    struct exchange *exchange = proxy_data(analysis->proxy);
    exchange->module = (size_t)(known - analysis->modules);
    exchange->is_callee_in_module = question.callee.module == question.place.module;
    exchange->question = question;
    int64_t cpu_time = proxy_own_cpu_time(analysis->proxy);
    if (!blockage_call(&analysis->proxy, answer_question, NULL, module_blockage(known->module)))
        return false;
    known->allowance += ALLOWANCE - (proxy_own_cpu_time(analysis->proxy) - cpu_time);
    return analysis_reply_read(&exchange->reply, question.kind, answer);
}

enum analysis_result analysis_proxy_ask(struct analysis_proxy *analysis,
                                        struct code_question question, union code_answer *answer)
{
    struct known_module *known = find_module(analysis, question.place.module);
    while (known->crashes < MOST_CRASHES && known->allowance > 0) {
        if (blockage_exists(BLOCKAGE_MOUNT, module_blockage(known->module).id)) {
            blockage_count_failure();
            return ANALYSIS_BLOCKED;
        }
        uint64_t failures = blockage_failures();
        int64_t start = clock_now();
        if (ask(analysis, known, question, answer))
            return ANALYSIS_ANSWERED;
        proxy_release(&analysis->proxy);
        array_each(other, analysis->modules)
            other->is_open = false;
        if (failures != blockage_failures())
            return ANALYSIS_BLOCKED;
        known->crashes++;
        known->allowance -= clock_now() - start;
    }
    return ANALYSIS_FAILED;
}
