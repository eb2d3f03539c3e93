#include "report/dump/summary.h"

#include "base/array.h"
#include "report/dump/cause_text.h"
#include "report/dump/crash.h"
#include "report/dump/event_loop_text.h"
#include "report/dump/goroutine_text.h"
#include "report/dump/jvm_text.h"
#include "report/dump/machine_text.h"
#include "report/dump/mount_text.h"
#include "report/dump/pile_up_text.h"
#include "report/dump/verdict_text.h"
#include "report/dump/watch_text.h"

static void write_strings(const struct dump_printer *printer)
{
    const struct dump *dump = printer->dump;
    const char *gap = "\n";
    array_each(process, dump->processes)
        array_each(string, process->strings) {
            fputs(gap, printer->stream);
            gap = "";
            dump_printer_print(printer, EMPHASIS_BOLD, "%s", string->symbol);
            if (arrlenu(dump->processes) > 1)
                fprintf(printer->stream, " in process %d", process->pid);
            if (string->value)
                fprintf(printer->stream, " = \"%s\"\n", string->value);
            else
                fprintf(printer->stream, " is unavailable: %s\n", string->problem);
        }
}

/* Whether it holds up more threads than any known cause does. */
static bool does_pile_up_lead(const struct findings *findings)
{
    size_t piled = 0;
    array_each(group, findings->pile_up)
        piled += arrlenu(*group);
    array_each(cause, findings->dump->causes)
        if (findings->is_trouble[cause - findings->dump->causes] &&
            (cause->kind != CAUSE_HOLDER || arrlenu(cause->behind) >= piled))
            return false;
    return piled > 0 && findings->dump->verdict != VERDICT_STOPPED;
}

static void write_stuck(const struct dump_printer *printer)
{
    cause_text_write_trouble(printer);
    mount_text_write(printer);
    verdict_text_write_frozen(printer);
    pile_up_text_write(printer);
    goroutine_text_write_headline(printer);
}

static void write_not_stuck(const struct dump_printer *printer)
{
    const struct dump *dump = printer->dump;
    const struct findings *findings = printer->findings;
    bool pile_up_leads = does_pile_up_lead(findings);
    mount_text_write(printer);
    verdict_text_write_frozen(printer);
    event_loop_text_write(printer);
    jvm_text_write_pauses(printer);
    if (dump->verdict != VERDICT_STOPPED)
        goroutine_text_write_headline(printer);
    if (pile_up_leads)
        pile_up_text_write(printer);
    if (dump->verdict == VERDICT_RUNNING)
        verdict_text_write_running(printer);
    else if (dump->verdict == VERDICT_STOPPED)
        verdict_text_write_stopped(printer);
    else if (dump->verdict == VERDICT_WAITING)
        verdict_text_write_waiting(printer);
    if (dump->verdict == VERDICT_STOPPED)
        goroutine_text_write_headline(printer);
    cause_text_write_trouble(printer);
    if (!pile_up_leads)
        pile_up_text_write(printer);
    bool has_listed_waits = dump->verdict == VERDICT_WAITING && !findings_has_trouble(findings);
    if (!has_listed_waits && !findings->pile_up && !dump->watched && !dump->signal.is_crash)
        pile_up_text_write_crowds(printer);
}

/* Something is nearly always running, so that comes last. */
static void write_machine(const struct dump_printer *printer)
{
    cause_text_write_stuck(printer);
    mount_text_write(printer);
    machine_text_write_blocked(printer);
    cause_text_write_not_stuck(printer);
    verdict_text_write_frozen(printer);
    event_loop_text_write(printer);
    jvm_text_write_pauses(printer);
    pile_up_text_write(printer);
    if (goroutine_text_has_trouble(printer))
        goroutine_text_write_headline(printer);
    verdict_text_write_stopped(printer);
    verdict_text_write_running(printer);
    machine_text_write_idle(printer);
}

/* Each part writes whole paragraphs, and none if it has nothing to say. */
void summary_write(const struct dump_printer *printer)
{
    crash_write_verdict(printer);
    if (printer->dump->is_whole_machine)
        write_machine(printer);
    else if (dump_is_stuck(printer->dump))
        write_stuck(printer);
    else
        write_not_stuck(printer);
    goroutine_text_write_notes(printer);
    verdict_text_write_needing_signal(printer);
    cause_text_write_ordinary(printer);
    if (printer->dump->watched)
        watch_text_write(printer);
    crash_write_notes(printer);
    machine_text_write_left_out(printer);
    write_strings(printer);
}
