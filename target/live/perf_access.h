/* Why the kernel refused a perf event, and what mends it. */
#pragma once

#include "base/error.h"

/* What the kernel's decision depends on. */
struct perf_access {
    int paranoia; /* kernel.perf_event_paranoid, or 0 if it is unknown */
    bool is_root;
    bool has_perfmon, has_sys_admin;
    bool has_seccomp_filter;
};

struct perf_access perf_access_read(void);

/* The message for a refusal with the errno `code` under these facts. */
void perf_access_explain(const struct perf_access *facts, int code, struct error *error);
