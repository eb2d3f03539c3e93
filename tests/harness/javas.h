/* Starts the scenes of tests/targets/java, in whichever JDK is first on PATH. */
#pragma once

#include "tests/harness/dumping.h"

/* Such as 17. */
int java_release(void);

/* The command for a scene. It compiles them first, once for each JDK. */
const char *java_command(const char *options, const char *scene);

struct child java_start(const char *options, const char *scene);

/* The compiler's options for jni.h. */
const char *java_includes(void);
