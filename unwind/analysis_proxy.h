/* Has code_analysis.h run by a proxy in a sandbox. A file that hangs, crashes libdw or unpacks to
 * gigabytes then costs only the callers of its own code. */
#pragma once

#include "symbolize/debug_files/debug_search.h"
#include "unwind/code_analysis.h"

struct analysis_proxy;

struct analysis_proxy *analysis_proxy_create(void);
void analysis_proxy_destroy(struct analysis_proxy *analysis);

/* Adds to the usual places in which a module's .debug_frame is looked for. Borrows `search`. */
void analysis_proxy_set_search(struct analysis_proxy *analysis, const struct debug_search *search);

enum analysis_result {
    ANALYSIS_ANSWERED,
    ANALYSIS_BLOCKED, /* ask again later */
    ANALYSIS_FAILED,  /* the module's file is not read any more */
};

/* The place's module must outlive `analysis`. */
enum analysis_result analysis_proxy_ask(struct analysis_proxy *analysis,
                                        struct code_question question, union code_answer *answer);
