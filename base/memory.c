#include "base/memory.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void memory_exhausted(void)
{
    fputs("stacktap: out of memory\n", stderr);
    _exit(EXIT_FAILURE);
}

static void *checked(void *block)
{
    if (!block)
        memory_exhausted();
    return block;
}

void *memory_allocate(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

void *memory_resize(void *block, size_t size)
{
    return checked(realloc(block, size ? size : 1));
}

void *memory_allocate_dense(size_t size)
{
    if (size < MEMORY_HUGE_PAGE)
        return memory_resize(NULL, size);
    void *block = checked(memalign(MEMORY_HUGE_PAGE, size));
    madvise(block, size, MADV_HUGEPAGE);
    return block;
}

char *memory_copy_text(const char *text)
{
    return checked(strdup(text));
}

char *memory_format(const char *format, ...)
{
    return MEMORY_FORMAT_REST(format);
}

void memory_append(char **text, const char *format, ...)
{
    char *start = *text, *more = MEMORY_FORMAT_REST(format);
    *text = memory_format("%s%s", start ? start : "", more);
    free(start);
    free(more);
}

FILE *memory_open_stream(char **bytes, size_t *size)
{
    return checked(open_memstream(bytes, size));
}

void memory_close_stream(FILE *stream)
{
    if (ferror(stream) || fclose(stream) != 0)
        memory_exhausted();
}
