#include "target/live/maps.h"

#include <string.h>
#include <sys/sysmacros.h>

#include "base/array.h"

static char *skip_word(char *text)
{
    text += strcspn(text, " ");
    return text + strspn(text, " ");
}

/* A line is "START-END rwxp OFFSET DEVICE INODE NAME". There are two for each thread, so this
 * avoids sscanf(). */
static bool parse_line(char *line, struct map_entry *entry, const char **permissions)
{
    entry->start = strtoull(line, &line, 16);
    if (*line != '-')
        return false;
    entry->end = strtoull(line + 1, &line, 16);
    line = skip_word(line);
    *permissions = line;
    if (strcspn(line, " ") < strlen("rwx"))
        return false;
    entry->file_offset = strtoull(skip_word(line), &line, 16);
    unsigned major = (unsigned)strtoul(skip_word(line), &line, 16);
    entry->device = makedev(major, (unsigned)strtoul(line + (*line == ':'), &line, 16));
    entry->inode = strtoull(skip_word(line), &line, 10);
    entry->name = skip_word(line);
    return true;
}

struct map_entry *maps_parse_code(char *text)
{
    struct map_entry *code = NULL;
    struct map_entry header = {0};
    while (text) {
        struct map_entry entry = {0};
        const char *permissions;
        if (!parse_line(strsep(&text, "\n"), &entry, &permissions))
            continue;
        /* lld and mold may start the code in the first page, which is then mapped twice. */
        bool repeats_header =
            permissions[2] == 'x' && entry.inode == header.inode && entry.start == header.end;
        if (entry.inode && entry.file_offset == 0 && strncmp(permissions, "r-", 2) == 0 &&
            !repeats_header)
            header = entry;
        if (permissions[2] != 'x')
            continue;
        if (entry.inode == header.inode)
            entry.header_address = header.start;
        arrput(code, entry);
    }
    return code;
}

uint64_t *maps_parse_devices(char *text)
{
    uint64_t *devices = NULL;
    while (text) {
        struct map_entry entry;
        const char *permissions;
        if (parse_line(strsep(&text, "\n"), &entry, &permissions) && entry.inode &&
            (!devices || arrlast(devices) != entry.device))
            arrput(devices, entry.device);
    }
    return devices;
}

size_t maps_length_without_deleted(const char *path)
{
    static const char mark[] = " (deleted)";
    size_t length = strlen(path), shorter = length - strlen(mark);
    return length > strlen(mark) && strcmp(path + shorter, mark) == 0 ? shorter : length;
}
