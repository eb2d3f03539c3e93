#include "report/dump/program_frames.h"

#include "base/array.h"
#include "profile/language.h"
#include "report/standard_library.h"

bool program_frames_is_standard_library(const struct dump_frame *frame)
{
    return standard_library_has(frame->function, frame->module, frame->file);
}

bool program_frames_is_own(const struct dump_frame *frame)
{
    return frame->kind != CODE_KERNEL && !program_frames_is_standard_library(frame);
}

bool program_frames_is_own_call(const struct dump_frame *frame)
{
    return !frame->is_inlined && program_frames_is_own(frame);
}

bool program_frames_has_name(const struct dump_frame *frame)
{
    return !frame->is_unnamed && frame->function[0] != '[';
}

bool program_frames_is_in_library(const struct dump_frame *frame)
{
    return frame->kind == CODE_LIBRARY ||
           (language_name(frame->kind) && language_is_package_file(frame->file));
}

const struct dump_frame *program_frames_more_telling(const struct dump_frame *inner,
                                                     const struct dump_frame *outer)
{
    return !inner || (language_name(outer->kind) && !language_name(inner->kind)) ? outer : inner;
}

/* A blocked thread that made its call from the program's own file has its C library linked in. That
 * has names such as fwrite, but usually no lines. */
static const struct dump_frame *find_above_static_library(const struct dump_thread *thread)
{
    const struct dump_frame *leaf = NULL, *first = NULL;
    array_each(frame, thread->frames) {
        if (frame->kind == CODE_KERNEL)
            continue;
        leaf = leaf ?: frame;
        if (leaf->kind != CODE_PROGRAM || thread->state == DUMP_RUNNING)
            return NULL;
        if (program_frames_is_standard_library(frame))
            continue;
        if (frame->line)
            return frame;
        if (!first && frame != leaf)
            first = frame;
    }
    return first;
}

enum code_kind program_frames_language(const struct dump_thread *thread)
{
    enum code_kind language = CODE_UNKNOWN;
    array_each(frame, thread->frames)
        language = language_name(frame->kind) ? frame->kind : language;
    return language;
}

bool program_frames_is_runtime(enum code_kind language, const struct dump_frame *frame)
{
    struct native_code code = {frame->module, frame->function, frame->is_unnamed, true};
    return language && !language_name(frame->kind) &&
           (language_is_plumbing(language, code) || language_is_runtime(language, frame->module));
}

const struct dump_frame *program_frames_innermost(const struct dump_thread *thread)
{
    enum code_kind language = program_frames_language(thread);
    const struct dump_frame *own = language ? NULL : find_above_static_library(thread);
    if (own)
        return own;
    const struct dump_frame *leaf = NULL, *in_library = NULL;
    array_each(frame, thread->frames) {
        if (frame->kind == CODE_KERNEL)
            continue;
        leaf = program_frames_more_telling(leaf, frame);
        if (program_frames_is_standard_library(frame) || program_frames_is_runtime(language, frame))
            continue;
        if (frame->kind != CODE_UNKNOWN && !program_frames_is_in_library(frame))
            return frame;
        in_library = program_frames_more_telling(in_library, frame);
    }
    return in_library ? in_library : leaf;
}
