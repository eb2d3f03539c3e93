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

/* The mappings so far of one load of one file. */
struct load {
    struct map_entry header;
    bool has_code, has_data;
};

/* lld and mold pack segments, so the first page of a small file may be mapped once for each. */
static bool starts_load(const struct load *load, const struct map_entry *entry,
                        const char *permissions)
{
    if (!entry->inode || entry->file_offset || strncmp(permissions, "r-", 2) != 0)
        return false;
    if (entry->inode != load->header.inode || load->has_data)
        return true;
    return !load->has_code && permissions[2] != 'x';
}

struct code_entry *maps_parse_code(char *text)
{
    struct code_entry *code = NULL;
    struct load load = {0}, earlier = {0};
    for (size_t lacking_file = 0; text;) {
        struct map_entry entry = {0};
        const char *permissions;
        if (!parse_line(strsep(&text, "\n"), &entry, &permissions))
            continue;
        if (starts_load(&load, &entry, permissions)) {
            earlier = entry.inode == load.header.inode ? earlier : load;
            load = (struct load){.header = entry};
            load.header.header_address = entry.start;
        }
        /* A file goes on after a hugetlbfs file that has taken the place of its code. */
        if (entry.inode && entry.inode == earlier.header.inode && entry.file_offset)
            load = earlier;
        bool is_of_load = entry.inode == load.header.inode;
        entry.header_address = is_of_load ? load.header.start : 0;
        load.has_code |= is_of_load && permissions[2] == 'x';
        load.has_data |= is_of_load && permissions[1] == 'w';
        for (; entry.inode && lacking_file < arrlenu(code) &&
               code[lacking_file].own.inode != entry.inode;
             lacking_file++)
            code[lacking_file].file_above = entry;
        if (permissions[2] == 'x')
            arrput(code, ((struct code_entry){entry, (is_of_load ? earlier : load).header, {0}}));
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
