/* Allocation that cannot fail: running out of memory is the program's one fatal path.
 * Everything here is released with free(). */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include "base/error.h"

_Noreturn void memory_exhausted(void);

/* `count` zeroed elements. */
__attribute__((returns_nonnull)) void *memory_allocate(size_t count, size_t size);

/* Like realloc(): new bytes are not zeroed. */
__attribute__((returns_nonnull)) void *memory_resize(void *block, size_t size);

enum { MEMORY_HUGE_PAGE = 2 << 20 };

/* Not zeroed. For a block that will be filled: a large one asks for huge pages, which saves page
 * faults and TLB misses (`make bench ONLY=svg`). */
__attribute__((returns_nonnull)) void *memory_allocate_dense(size_t size);

__attribute__((returns_nonnull)) char *memory_copy_text(const char *text);
__attribute__((returns_nonnull)) PRINTF_LIKE(1) char *memory_format(const char *format, ...);

/* Lengthens `*text`, which may be NULL at first. */
PRINTF_LIKE(2) void memory_append(char **text, const char *format, ...);

/* open_memstream(), and the fclose() after which `bytes` and `size` hold all that was written. */
FILE *memory_open_stream(char **bytes, size_t *size);
void memory_close_stream(FILE *stream);

/* memory_format() of the calling function's own variable arguments, which follow `format`. */
#define MEMORY_FORMAT_REST(format)                           \
    ({                                                       \
        char *text_;                                         \
        va_list arguments_;                                  \
        va_start(arguments_, format);                        \
        int length_ = vasprintf(&text_, format, arguments_); \
        va_end(arguments_);                                  \
        if (length_ < 0)                                     \
            memory_exhausted();                              \
        text_;                                               \
    })

#define NEW(type) ((type *)memory_allocate(1, sizeof(type)))
