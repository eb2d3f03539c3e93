#include "unwind/analysis_proxy.h"

#include "base/array.h"
#include "base/duration.h"
#include "base/fd_passing.h"
#include "base/regular_file.h"
#include "base/sandbox.h"
#include "unwind/analysis_reply.h"
#include "unwind/frame_file.h"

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
    uint8_t wants_debug_file;
};

struct known_module {
    const struct module *module;
    bool is_open;            /* in the present proxy */
    bool has_searched;       /* likewise, for its debug file */
    bool has_bad_debug_file; /* which is not read again, so that its own tables still serve */
    int crashes;
    int64_t allowance;
};

struct analysis_proxy {
    struct proxy *proxy;               /* NULL after it has blocked or died */
    struct known_module *modules;      /* array, by number */
    const struct debug_search *search; /* or NULL */
};

/* In the sandbox: an array, by number. */
static struct open_module {
    struct module *module;
    struct cfi *cfi;
} * modules;

static bool enter_sandbox(void)
{
    return sandbox_enter(MEMORY_LIMIT);
}

/* In the sandbox. A module's file comes with the first question about it. */
static void answer_question(void *data, struct proxy_fds *fds)
{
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
    union code_answer answer = code_analysis_answer(open->cfi, question);
    exchange->wants_debug_file = question.kind == QUESTION_RULE && answer.rule.kind == RULE_NONE &&
                                 cfi_may_be_in_debug_file(open->cfi, question.place.address);
    analysis_reply_write(&exchange->reply, question.kind, answer);
}

/* In the sandbox, for the module of the last question. */
static void take_debug_file(void *data, struct proxy_fds *fds)
{
    const struct exchange *exchange = data;
    if (exchange->module < arrlenu(modules))
        cfi_add_debug_file(modules[exchange->module].cfi, fds->given[0]);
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

void analysis_proxy_set_search(struct analysis_proxy *analysis, const struct debug_search *search)
{
    analysis->search = search;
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

static bool send_file(struct analysis_proxy *analysis, int handle, struct blockage blockage)
{
    SCOPED(proxy_release) struct proxy *opener = proxy_acquire();
    struct proxy_fds fds = {{handle, proxy_socket(analysis->proxy)}, -1};
    return blockage_call(&opener, pass_file, &fds, blockage);
}

static bool open_module(struct analysis_proxy *analysis, struct known_module *known)
{
    return known->is_open = known->is_open || send_file(analysis, module_descriptor(known->module),
                                                        module_blockage(known->module));
}

static void drop_proxy(struct analysis_proxy *analysis)
{
    proxy_release(&analysis->proxy);
    array_each(known, analysis->modules)
        known->is_open = known->has_searched = false;
}

/* After an answer. Gives whether the question is worth asking again. */
static bool add_debug_file(struct analysis_proxy *analysis, struct known_module *known)
{
    const struct exchange *exchange = proxy_data(analysis->proxy);
    if (!exchange->wants_debug_file || known->has_searched || known->has_bad_debug_file)
        return false;
    known->has_searched = true;
    struct frame_file file = frame_file_find(known->module, analysis->search);
    SCOPED(fd_close) int handle = file.handle;
    if (handle < 0)
        return false;
    /* A file that is sent late must not be taken for the next module's. */
    if (!send_file(analysis, handle, file.blockage) ||
        !blockage_call(&analysis->proxy, take_debug_file, NULL, file.blockage)) {
        known->has_bad_debug_file = true;
        drop_proxy(analysis);
    }
    return true;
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
        if (ask(analysis, known, question, answer)) {
            if (question.kind == QUESTION_RULE && answer->rule.kind == RULE_NONE &&
                add_debug_file(analysis, known))
                continue;
            return ANALYSIS_ANSWERED;
        }
        known->has_bad_debug_file |= known->has_searched && failures == blockage_failures();
        drop_proxy(analysis);
        if (failures != blockage_failures())
            return ANALYSIS_BLOCKED;
        known->crashes++;
        known->allowance -= clock_now() - start;
    }
    return ANALYSIS_FAILED;
}
