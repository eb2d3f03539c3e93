/* The frames of HotSpot's generated code: how to find each one's caller, and which Java calls it
 * stands for. This is all that depends on the processor. */
#pragma once

#include "runtime/jvm/blobs.h"
#include "runtime/jvm/methods.h"
#include "runtime/language_stack.h"
#include "unwind/generated_code.h"

struct jvm_frames {
    struct generated_code stepper; /* first; jvm_frames_step() */
    struct jvm_memory memory;
    struct jvm_blobs *blobs;
    struct jvm_methods *methods;
};

#if defined(__x86_64__)

enum { JVM_FRAMES_ARE_KNOWN = 1 };

generated_step jvm_frames_step;

/* Adds the calls in one frame of the last walk to the array `named`, innermost first. False if
 * some could not be read. */
bool jvm_frames_name(struct jvm_frames *frames, const struct snapshot *snapshot,
                     const struct walk *walk, size_t position, struct language_frame **named);

/* Whether that frame is of a method with no bytecodes. */
bool jvm_frames_is_native(struct jvm_frames *frames, const struct snapshot *snapshot,
                          const struct walk *walk, size_t position);

#else

/* No JVM is detected then, so nothing calls these. */
enum { JVM_FRAMES_ARE_KNOWN = 0 };
#define jvm_frames_step NULL
#define jvm_frames_name(frames, snapshot, ...) ((void)(frames), (void)(snapshot), false)
#define jvm_frames_is_native(frames, ...) ((void)(frames), false)

#endif
