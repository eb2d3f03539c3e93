/* Variables that release what they hold when their scope ends:
 *
 *     SCOPED(fd_close) int fd = open(...);
 *     OWNED(profile) *profile = profile_create();     calls profile_destroy()
 *     return TAKE(profile);                           hands it on instead
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SCOPED(release) __attribute__((cleanup(release)))

/* Follows the declaration of `void NAME_destroy(struct NAME *)`, to allow OWNED(NAME). */
#define DECLARE_OWNED(name)                                                           \
    __attribute__((unused)) static inline void name##_release(struct name **variable) \
    {                                                                                 \
        if (*variable)                                                                \
            name##_destroy(*variable);                                                \
    }                                                                                 \
    struct name

#define OWNED(name) SCOPED(name##_release) struct name

#define TAKE(pointer)                           \
    ({                                          \
        __typeof__(pointer) taken_ = (pointer); \
        (pointer) = NULL;                       \
        taken_;                                 \
    })

/* For SCOPED(pointer_free), on a pointer of any type that came from malloc(). */
static inline void pointer_free(void *variable)
{
    free(*(void **)variable);
}

static inline void fd_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static inline int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

static inline void stream_close(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}
