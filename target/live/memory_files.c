#include "target/live/memory_files.h"

#include <string.h>

#include "base/blockage.h"
#include "base/memory.h"
#include "base/scope.h"
#include "target/live/proc.h"

enum { LONGEST_COMMAND = 4096, PIECE_SIZE = 256 << 10 };

struct piece {
    const char *name; /* to open in the given directory; NULL if the file itself is given */
    size_t wanted;
    ssize_t size;
    char bytes[PIECE_SIZE];
};

/* Hands the file back if there may be more in it. */
static void read_piece(void *data, struct proxy_fds *fds)
{
    struct piece *piece = data;
    SCOPED(fd_close)
    int file = piece->name ? openat(fds->given[0], piece->name, O_RDONLY) : fd_take(&fds->given[0]);
    ssize_t got = 1;
    for (piece->size = 0; got > 0 && (size_t)piece->size < piece->wanted; piece->size += got)
        got = read(file, piece->bytes + piece->size, piece->wanted - (size_t)piece->size);
    if (got < 0)
        piece->size = -1;
    if (got > 0)
        fds->result = fd_take(&file);
}

/* `name` is a literal, which the proxy has at the same address. */
static char *read_file(int directory, const char *name, bool is_short, size_t *size)
{
    SCOPED(pointer_free) char *status = proc_read_all(directory, "status", NULL);
    if (!status)
        return NULL;
    struct blockage lock = {BLOCKAGE_MAP_LOCK, .id = strtoul(proc_field(status, "Tgid"), NULL, 10)};
    SCOPED(proxy_release) struct proxy *proxy = proxy_acquire();
    SCOPED(pointer_free) char *text = NULL;
    SCOPED(fd_close) int file = -1;
    *size = 0;
    do {
        struct piece *piece = proxy ? proxy_data(proxy) : NULL;
        if (!piece)
            return NULL;
        piece->name = file < 0 ? name : NULL;
        piece->wanted = is_short ? LONGEST_COMMAND : PIECE_SIZE;
        struct proxy_fds fds = {{file < 0 ? directory : file, -1}, -1};
        if (!blockage_call(&proxy, read_piece, &fds, lock) || piece->size < 0)
            return NULL;
        fd_close(&file);
        file = fds.result;
        text = memory_resize(text, *size + (size_t)piece->size + 1);
        memcpy(text + *size, piece->bytes, (size_t)piece->size);
        *size += (size_t)piece->size;
    } while (file >= 0 && !is_short);
    text[*size] = '\0';
    return TAKE(text);
}

char *memory_files_read_maps(int directory)
{
    return read_file(directory, "maps", false, &(size_t){0});
}

char *memory_files_read_cmdline(int directory, size_t *size)
{
    char *words = read_file(directory, "cmdline", true, size);
    if (!words)
        *size = 0;
    return words;
}

char *memory_files_command(int directory)
{
    size_t length = 0;
    SCOPED(pointer_free) char *words = memory_files_read_cmdline(directory, &length);
    /* Servers that rewrite their title pad it. */
    while (length > 0 && (words[length - 1] == '\0' || words[length - 1] == ' '))
        length--;
    for (size_t i = 0; i < length; i++)
        if (words[i] == '\0')
            words[i] = ' ';
    if (length > 0)
        return memory_format("%.*s", (int)length, words);
    struct proc_stat stat;
    return memory_copy_text(proc_read_stat(directory, "stat", &stat) ? stat.name : "");
}
