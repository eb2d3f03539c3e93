#include "tests/harness/reporting.h"

const char *reporting_record(pid_t pid, const char *options)
{
    const char *said =
        run_ok("stacktap record %d -o slow.pb.gz --stats stats.json %s", pid, options).err;
    assert_contains(said, "Sampling ");
    return strchr(strstr(said, "Sampling "), '\n') + 1;
}

json_t *reporting_json(const char *options)
{
    return dumping_parse(run_ok("stacktap report slow.pb.gz --json %s", options).out);
}

const char *reporting_finding(json_t *report, const char *kind)
{
    json_t *findings = dumped_at(report, "findings"), *finding;
    size_t i;
    json_array_foreach(findings, i, finding) if (strcmp(dumped_text(finding, "kind"), kind) ==
                                                 0) return dumped_text(finding, "text");
    ck_abort_msg("no finding of kind %s in %s", kind, dumped_show(findings));
}

void reporting_assert_healthy(json_t *report)
{
    json_t *findings = dumped_at(report, "findings"), *finding;
    size_t i;
    ck_assert(json_is_array(findings));
    json_array_foreach(findings, i, finding) ck_assert_msg(
        strcmp(dumped_text(finding, "kind"), "starved") == 0, "%s", dumped_text(finding, "text"));
}

double reporting_seconds(const char *mode)
{
    json_t *report = reporting_json(test_format("--mode %s", mode));
    return dumped_real(report, "samples") / dumped_real(report, "rate");
}
