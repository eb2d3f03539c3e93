/* A small program whose compressed unwind data would inflate to a huge size. */
#include <elf.h>
#include <endian.h>
#include <fcntl.h>
#include <zlib.h>

#include "base/scope.h"
#include "tests/harness/sick_host.h"

enum { CHUNK_SIZE = 1 << 20, CHUNKS = 800, BOMB_SIZE = CHUNKS * CHUNK_SIZE };

/* A zlib stream of zeros. One chunk is compressed and then repeated, which is quick. */
static void write_zeros(FILE *file)
{
    static Bytef zeros[CHUNK_SIZE], chunk[4096];
    z_stream stream = {
        .next_in = zeros, .avail_in = sizeof zeros, .next_out = chunk, .avail_out = sizeof chunk};
    ck_assert_int_eq(deflateInit2(&stream, 9, Z_DEFLATED, -MAX_WBITS, 9, Z_DEFAULT_STRATEGY), Z_OK);
    ck_assert(deflate(&stream, Z_FULL_FLUSH) == Z_OK && stream.avail_out > 0);
    deflateEnd(&stream);
    fwrite("\x78\xda", 1, 2, file);
    for (int i = 0; i < CHUNKS; i++)
        fwrite(chunk, 1, sizeof chunk - stream.avail_out, file);
    fwrite("\x03\x00", 1, 2, file); /* an empty last block */
    uint32_t checksum = htobe32((uint32_t)(BOMB_SIZE % 65521) << 16 | 1);
    fwrite(&checksum, sizeof checksum, 1, file);
}

/* objcopy has no name for this flag. */
static void mark_compressed(const char *path, size_t section_size)
{
    SCOPED(fd_close) int fd = open(path, O_RDWR | O_CLOEXEC);
    Elf64_Ehdr header;
    Elf64_Shdr section = {0};
    ck_assert(pread(fd, &header, sizeof header, 0) == sizeof header);
    off_t at = (off_t)header.e_shoff;
    while (section.sh_size != section_size)
        ck_assert(pread(fd, &section, sizeof section, at += sizeof section) == sizeof section);
    section.sh_flags |= SHF_COMPRESSED;
    ck_assert(pwrite(fd, &section, sizeof section, at) == sizeof section);
}

static void build_bomb(bool has_old_format)
{
    FILE *file = fopen("section", "we");
    if (has_old_format) {
        fputs("ZLIB", file);
        fwrite(&(uint64_t){htobe64(BOMB_SIZE)}, sizeof(uint64_t), 1, file);
    } else {
        fwrite(&(Elf64_Chdr){ELFCOMPRESS_ZLIB, 0, BOMB_SIZE, 1}, sizeof(Elf64_Chdr), 1, file);
    }
    write_zeros(file);
    size_t size = (size_t)ftell(file);
    ck_assert_int_eq(fclose(file), 0);
    /* With no .eh_frame for its own code, the unwinder has to look in .debug_frame. */
    run_ok("cc -O1 -D_GNU_SOURCE -pthread -fno-asynchronous-unwind-tables -o bomb '%s' && "
           "objcopy --add-section .%sdebug_frame=section bomb",
           test_source("tests/targets/blocked_memory.c"), has_old_format ? "z" : "");
    if (!has_old_format)
        mark_compressed("bomb", size);
}

LONELY_TEST_EACH(compressed_unwind_data_costs_neither_memory_nor_samples, 2)
{
    build_bomb(_i);
    struct sick_run run =
        sick_run_prepare((struct sick_way){.command = SICK_RECORD}, "./bomb idle");
    sick_run_start(&run);
    const char *folded = sick_run_finish(&run);
    ck_assert_int_lt(sick_run_await_helpers(), BOMB_SIZE / 4);
    ck_assert_double_ge(recording_stat("rate_achieved"), 0.9 * recording_stat("rate_asked"));
    ck_assert_int_ge(stacks_count(folded, "compute$"), 90);
}
