/* Takes a window of samples of some processes at each interval, and shows the last few. */
#pragma once

#include "cli/common/summary.h"
#include "cli/common/targets.h"
#include "cli/top/session.h"

struct sampled_view;

/* Fails if no target can be sampled. A `duration` of 0 is no limit. Its arguments must outlive it.
 */
struct sampled_view *sampled_view_create(struct session *session, struct targets *targets,
                                         int64_t duration, struct error *error);
void sampled_view_destroy(struct sampled_view *view);
DECLARE_OWNED(sampled_view);

/* Until the session, the duration or the targets end; or with `may_leave`, the user goes back. */
bool sampled_view_run(struct sampled_view *view, bool may_leave, struct error *error);

/* After the run: says so if the targets exited, and gives the figures, which it owns. */
const struct summary *sampled_view_finish(struct sampled_view *view);
