#include "report/dump/crash.h"

#include <inttypes.h>
#include <signal.h>

#include "base/array.h"
#include "base/size.h"
#include "report/dump/location_text.h"
#include "report/dump/program_frames.h"
#include "report/dump/stack_text.h"
#include "report/dump/thread_text.h"
#include "report/dump/verdict_text.h"
#include "report/fatal_signal_text.h"

enum { LISTED_FILES = 5, NULL_REACH = 4096, ANY_CODE = 0 };

/* See sigaction(2). The first row that fits counts. */
static const struct meaning {
    int number, code;
    const char *text;
} meanings[] = {
    {SIGSEGV, SEGV_MAPERR, "nothing is mapped there"},
    {SIGSEGV, SEGV_ACCERR, "the memory there does not allow that access"},
    {SIGSEGV, SI_KERNEL, "the kernel gives no address, as for a wild or misaligned pointer"},
    {SIGBUS, BUS_ADRALN, "a misaligned access"},
    {SIGBUS, BUS_ADRERR, "a mapped file is too short, or could not be read or written"},
    {SIGBUS, BUS_MCEERR_AR, "the hardware found an error in memory"},
    {SIGFPE, FPE_INTDIV, "an integer division by zero, or one that overflowed"},
    {SIGFPE, ANY_CODE, "an arithmetic error"},
    {SIGILL, ANY_CODE, "an illegal instruction, or a trap that the compiler put there"},
    {SIGTRAP, ANY_CODE, "a breakpoint, with no debugger"},
    {SIGSYS, ANY_CODE, "a system call that is not allowed"},
    {SIGXCPU, ANY_CODE, "it reached its limit of CPU time"},
};

/* NULL if there is nothing to add to its name. */
static char *explain(const struct dump_signal *signal)
{
    if (signal->number == SIGXFSZ) /* the kernel sends it in the process's own name */
        return memory_copy_text("a file reached the limit on its size");
    if (signal->is_own && dump_signal_is_fault(signal->number))
        return memory_copy_text("it was raised again, probably by a handler after a fault");
    if (signal->is_own && signal->handler_frames)
        return memory_copy_text("a signal handler raised it");
    if (signal->is_own)
        return memory_format("the process raised it itself%s",
                             signal->number == SIGABRT ? ", as abort() does" : "");
    if (signal->sender)
        return memory_format("process %d sent it", signal->sender);
    if (signal->code <= 0)
        return memory_copy_text("it was sent from outside");
    if (signal->is_overflow)
        return memory_copy_text("the stack overflowed");
    if (signal->is_jump)
        return memory_copy_text("a call or a jump went there, and it is not code");
    if (signal->number == SIGSEGV && signal->has_address && signal->address < NULL_REACH)
        return memory_copy_text("probably through a null pointer");
    for (const struct meaning *row = meanings; row < meanings + COUNT_OF(meanings); row++)
        if (row->number == signal->number && (row->code == ANY_CODE || row->code == signal->code))
            return memory_copy_text(row->text);
    return NULL;
}

static void write_signal(FILE *stream, const struct dump_signal *signal)
{
    SCOPED(pointer_free) char *name = fatal_signal_name(signal->number);
    SCOPED(pointer_free) char *why = explain(signal);
    fputs(name, stream);
    if (signal->has_address)
        fprintf(stream, " at address 0x%" PRIx64, signal->address);
    fprintf(stream, "%s%s\n", why ? ": " : "", why ?: "");
}

/* The function that the signal's frame called. NULL if it left by a tail call to the C library. */
static const struct dump_frame *find_handler(const struct dump_thread *thread,
                                             size_t handler_frames)
{
    for (size_t i = handler_frames - 1; i-- > 0;)
        if (program_frames_is_own_call(&thread->frames[i]))
            return &thread->frames[i];
    return NULL;
}

/* A handler that raises a signal only reports the trouble. One that faults is the trouble. */
static void append_location(char **text, const struct dump_thread *thread,
                            const struct dump_signal *signal)
{
    size_t skipped = signal->is_own ? signal->handler_frames : 0;
    SCOPED(array_free) struct dump_frame *frames = NULL;
    for (size_t i = skipped; i < arrlenu(thread->frames); i++)
        arrput(frames, thread->frames[i]);
    struct dump_thread interrupted = *thread;
    interrupted.frames = frames;
    const struct dump_frame *frame = program_frames_innermost(&interrupted);
    if (frame)
        location_text_append(text, " in ", frame);
    if (!skipped)
        return;
    const struct dump_frame *handler = find_handler(thread, skipped);
    if (handler)
        location_text_append(text, ", then its handler ", handler);
    else
        memory_append(text, ", then a signal handler");
}

void crash_write_verdict(const struct dump_printer *printer)
{
    const struct dump *dump = printer->dump;
    if (dump->verdict != VERDICT_CRASHED) {
        verdict_text_write_incomplete(printer);
        return;
    }
    dump_printer_start_paragraph(printer);
    dump_printer_print(printer, EMPHASIS_ALARM, "CRASHED");
    fputs(" with ", printer->stream);
    write_signal(printer->stream, &dump->signal);
    struct dump_process *process = NULL;
    const struct dump_thread *thread = dump_find_thread(dump, dump->signal.tid, &process);
    if (!thread)
        return;
    SCOPED(array_free) thread_list group = NULL;
    arrput(group, thread);
    SCOPED(pointer_free) char *label = thread_text_label(printer, group);
    append_location(&label, thread, &dump->signal);
    fprintf(printer->stream, "  %s\n", label);
    /* Otherwise its stack is the first of those that follow. */
    bool has_rivals = dump->causes || printer->findings->pile_up || thread->state != DUMP_RUNNING;
    array_each(other, process->threads)
        has_rivals |= other != thread && other->state == DUMP_RUNNING;
    if (has_rivals && arrlenu(process->threads) > 1)
        stack_text_write(printer, group);
}

static const struct {
    const char *name, *problem;
} file_states[] = {
    [DUMP_FILE_SAME] = {"same", NULL},
    [DUMP_FILE_MISSING] = {"missing", "is missing"},
    [DUMP_FILE_CHANGED] = {"changed", "has changed, so it is not used"},
    [DUMP_FILE_UNCHECKED] = {"unchecked", "is not used, as the core lacks its build id"},
    [DUMP_FILE_TRUSTED] =
        {"trusted",
         "is used unchecked, for lack of a build id; if it was rebuilt, names may be wrong"},
};

static void write_remedy(const struct dump_printer *printer, bool lacks_program, bool has_ids)
{
    if (has_ids)
        fprintf(printer->stream,
                "  Stacks may lack names or end early. Give %s--sysroot DIR with a copy of the\n"
                "  process's files, or --debuginfod.\n",
                lacks_program ? "--exe FILE, " : "");
    else
        fprintf(printer->stream,
                "  Stacks may lack names or end early. If you have the very same files, give\n"
                "  %s--sysroot DIR; '--sysroot /' trusts this machine's.\n",
                lacks_program ? "--exe FILE or " : "");
}

static void write_files(const struct dump_printer *printer)
{
    SCOPED(array_free) const struct dump_file **files = NULL;
    bool lacks_any = false, lacks_program = false, has_ids = false;
    array_each(file, printer->dump->core.files) {
        if (file->state == DUMP_FILE_SAME || (!file->is_needed && !printer->style.full))
            continue;
        arrput(files, file);
        lacks_any |= file->state != DUMP_FILE_TRUSTED;
        lacks_program |= file->is_program && file->state != DUMP_FILE_TRUSTED;
        has_ids |= file->state == DUMP_FILE_MISSING || file->state == DUMP_FILE_CHANGED;
    }
    if (!printer->dump->core.files) {
        dump_printer_start_paragraph(printer);
        fputs("The core names no files of code, so its stacks have no names. The kernel omits a "
              "list\nthat is larger than kernel.core_file_note_size_limit.\n",
              printer->stream);
    }
    size_t count = arrlenu(files), listed = dump_printer_limit(printer, count, LISTED_FILES);
    for (size_t i = 0; i < listed; i++) {
        if (!i)
            dump_printer_start_paragraph(printer);
        dump_printer_print(printer, EMPHASIS_BOLD, "%s", files[i]->path);
        fprintf(printer->stream, " %s", file_states[files[i]->state].problem);
        if (files[i]->build_id && files[i]->state != DUMP_FILE_TRUSTED)
            fprintf(printer->stream, " (the core needs build %s)", files[i]->build_id);
        fputc('\n', printer->stream);
    }
    if (listed < count)
        fprintf(printer->stream, "and %zu more files; --full lists them\n", count - listed);
    if (lacks_any)
        write_remedy(printer, lacks_program, has_ids);
}

void crash_write_notes(const struct dump_printer *printer)
{
    const struct dump *dump = printer->dump;
    const struct dump_core *core = &dump->core;
    if (!core->path)
        return;
    if (dump->signal.number && !dump->signal.is_crash) {
        dump_printer_start_paragraph(printer);
        fputs("The process was then ended by ", printer->stream);
        write_signal(printer->stream, &dump->signal);
    }
    if (core->size < core->whole_size) {
        dump_printer_start_paragraph(printer);
        dump_printer_print(printer, EMPHASIS_BOLD, "The core is cut short");
        fprintf(printer->stream,
                ": it has %s of %s, so stacks and values may be missing.\n"
                "  Check 'ulimit -c', the free space and systemd's coredump.conf.\n",
                size_show((int64_t)core->size).text, size_show((int64_t)core->whole_size).text);
    }
    if (core->damage) {
        dump_printer_start_paragraph(printer);
        fprintf(printer->stream, "The core is damaged, and may mislead. zstd says: %s\n",
                core->damage);
    }
    if (core->is_partly_read) {
        dump_printer_start_paragraph(printer);
        fputs("Some stacks or values are missing, for want of time, memory or descriptors.\n"
              "  Raise 'ulimit -n', and unpack the core with 'zstd -d' if it is compressed.\n",
              printer->stream);
    }
    write_files(printer);
}

static json_t *signal_json(const struct dump_signal *signal)
{
    if (!signal->number)
        return json_null();
    SCOPED(pointer_free) char *name = fatal_signal_name(signal->number);
    SCOPED(pointer_free) char *why = explain(signal);
    return json_pack("{sssisisisososbss?}", "name", name, "number", signal->number, "code",
                     signal->code, "tid", signal->tid, "address",
                     signal->has_address ? json_sprintf("0x%" PRIx64, signal->address)
                                         : json_null(),
                     "sender", signal->sender ? json_integer(signal->sender) : json_null(),
                     "stack_overflow", signal->is_overflow, "phrase", why);
}

void crash_add_json(json_t *object, const struct dump *dump)
{
    const struct dump_core *core = &dump->core;
    if (!core->path)
        return;
    json_t *files = json_array();
    array_each(file, core->files)
        json_array_append_new(
            files, json_pack("{ssss?sssb}", "path", file->path, "build_id", file->build_id, "state",
                             file_states[file->state].name, "needed", file->is_needed));
    json_object_set_new(object, "signal", signal_json(&dump->signal));
    json_object_set_new(
        object, "core",
        json_pack("{sssIsIsbss?sbso}", "path", core->path, "bytes", (json_int_t)core->size,
                  "whole_bytes", (json_int_t)core->whole_size, "cut", core->size < core->whole_size,
                  "damage", core->damage, "partly_read", core->is_partly_read, "files", files));
}
