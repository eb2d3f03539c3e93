/* An ELF core file as a container: the memory that it holds, and where its notes are. It may be
 * compressed or cut short, and is read only where it is asked. Its bytes are untrusted. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "target/core/zstd_reader.h"

struct core_segment {
    uint64_t start, end;   /* in memory */
    uint64_t offset, size; /* in the file; the rest of the segment was left out */
    bool is_code, is_writable;
};

struct core_file {
    int fd;
    struct stat status;
    struct zstd_reader *zstd;      /* NULL unless it is compressed */
    struct core_segment *segments; /* array, by address, with no overlaps */
    struct core_segment *notes;    /* array; only `offset` and `size` are set */
    uint64_t whole_size;           /* unpacked, going by its headers */
    bool is_by_debugger;           /* else by the kernel */
};

/* Whether `path` is a regular file that starts as a core does, or as compressed data. */
bool core_file_is_likely(const char *path);

/* Takes `fd`. */
struct core_file *core_file_open(int fd, struct error *error);
void core_file_destroy(struct core_file *file);
DECLARE_OWNED(core_file);

/* Both give how many bytes there were. */
size_t core_file_read(struct core_file *file, uint64_t offset, void *bytes, size_t size);
size_t core_file_read_memory(struct core_file *file, uint64_t address, void *bytes, size_t size);

/* NULL if there is none. gcore writes none for a mapping that it leaves out. */
const struct core_segment *core_file_segment(const struct core_file *file, uint64_t address);

/* Says that this memory will be read, which saves passes over a compressed file. */
void core_file_expect(struct core_file *file, uint64_t address, uint64_t size);

/* How much of `whole_size` is there. It takes a pass over a compressed file. */
uint64_t core_file_size(struct core_file *file);
