/* An error is a sentence for the user: the cause, then the remedy. Functions that can fail take
 * one last, fill it, and return false or NULL. Callers add context on the way up. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

struct error {
    char message[2048];
};

PRINTF_LIKE(2) void error_format(struct error *error, const char *format, ...);

/* Puts "context: " before the message. */
PRINTF_LIKE(2) void error_prefix(struct error *error, const char *format, ...);

/* The same as expressions that are false, for `return error_set(error, ...)`. They are macros so
 * that compilers and analysers see the value. */
#define error_set(...) (error_format(__VA_ARGS__), error_result())
#define error_wrap(...) (error_prefix(__VA_ARGS__), error_result())

static inline bool error_result(void)
{
    return false;
}

/* A callback for warnings: problems that the user should know of, but that stop nothing. */
struct warner {
    void (*say)(void *context, const char *message);
    void *context;
};

/* Does nothing if `warner` or its `say` is NULL. */
PRINTF_LIKE(2) void warner_say(const struct warner *warner, const char *format, ...);
