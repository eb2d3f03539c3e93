/* Records a program into slow.pb.gz, and reads `stacktap report --json` of that. Values last until
 * the test ends. */
#pragma once

#include "tests/harness/dumping.h"

/* Gives the summary. */
const char *reporting_record(pid_t pid, const char *options);

json_t *reporting_json(const char *options);

/* The text of the finding of this kind; the test fails if there is none. */
const char *reporting_finding(json_t *report, const char *kind);

/* A busy machine can starve any program, so that finding is allowed. */
void reporting_assert_healthy(json_t *report);

/* The seconds that a mode keeps. */
double reporting_seconds(const char *mode);
