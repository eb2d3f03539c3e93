#include "target/core/zstd_reader.h"

#include <limits.h>
#include <sys/param.h>
#include <zstd.h>

#include "base/id_index.h"
#include "base/sorted.h"

enum { PAGE = 4096, CHUNK = 128 << 10, MOST_PASSES = 8 };

/* Pages of zeros take only a bit each, up to this offset. */
#define LAST_NOTED_ZERO ((uint64_t)1 << 40)

enum { SPARE_PAGES = (64 << 20) / PAGE, MOST_PAGES = (320 << 20) / PAGE };

struct range {
    uint64_t start, end;
};

DEFINE_ORDER(by_start, struct range, start)

struct page {
    uint64_t number;
    unsigned char bytes[PAGE];
};

struct zstd_reader {
    int fd;
    ZSTD_DStream *stream;
    ZSTD_inBuffer input;
    off_t input_offset;
    struct range chunk; /* what `output` holds */
    uint64_t end;       /* UINT64_MAX until it is met */
    uint64_t furthest, unpacked;
    const char *damage;
    bool gave_up;

    struct range *expected; /* array */
    bool is_sorted;
    struct page **pages;   /* array */
    struct id_index index; /* of those, by number */
    unsigned char *zeros;  /* array: a bit for each page */
    unsigned char packed[CHUNK], output[CHUNK];
};

static const unsigned char zero_page[PAGE];

struct zstd_reader *zstd_reader_create(int fd)
{
    struct zstd_reader *reader = NEW(struct zstd_reader);
    reader->fd = fd;
    reader->end = UINT64_MAX;
    reader->stream = ZSTD_createDStream(); /* refuses a window of over 128 MiB */
    if (!reader->stream)
        memory_exhausted();
    return reader;
}

void zstd_reader_destroy(struct zstd_reader *reader)
{
    ZSTD_freeDStream(reader->stream);
    arrfree(reader->expected);
    id_index_clear(&reader->index);
    array_each(page, reader->pages)
        free(*page);
    arrfree(reader->pages);
    arrfree(reader->zeros);
    free(reader);
}

void zstd_reader_expect(struct zstd_reader *reader, uint64_t offset, uint64_t size)
{
    arrput(reader->expected, ((struct range){offset - offset % PAGE, offset + size}));
    reader->is_sorted = false;
}

static bool is_expected(struct zstd_reader *reader, uint64_t offset)
{
    if (!reader->is_sorted) {
        array_sort(reader->expected, by_start);
        /* So that the last range to start before an offset speaks for all that do. */
        for (size_t i = 1; i < arrlenu(reader->expected); i++)
            reader->expected[i].end = MAX(reader->expected[i].end, reader->expected[i - 1].end);
        reader->is_sorted = true;
    }
    const struct range *range = array_last_up_to(reader->expected, start, offset);
    return range && offset < range->end;
}

static const unsigned char *find_page(struct zstd_reader *reader, uint64_t number,
                                      struct id_probe *probe)
{
    if (number / CHAR_BIT < arrlenu(reader->zeros) && isset(reader->zeros, number))
        return zero_page;
    *probe = id_index_probe(&reader->index, hash_pair(number, 0));
    for (uint32_t id; id_index_next(&reader->index, probe, &id);)
        if (reader->pages[id]->number == number)
            return reader->pages[id]->bytes;
    return NULL;
}

static void keep_page(struct zstd_reader *reader, uint64_t offset, bool is_wanted)
{
    const unsigned char *bytes = reader->output + (offset - reader->chunk.start);
    uint64_t number = offset / PAGE;
    if (offset < LAST_NOTED_ZERO && memcmp(bytes, zero_page, PAGE) == 0) {
        while (arrlenu(reader->zeros) <= number / CHAR_BIT)
            arrput(reader->zeros, 0);
        setbit(reader->zeros, number);
        return;
    }
    size_t room = is_wanted || is_expected(reader, offset) ? MOST_PAGES : SPARE_PAGES;
    struct id_probe probe;
    if (arrlenu(reader->pages) >= room || find_page(reader, number, &probe))
        return;
    struct page *page = memory_resize(NULL, sizeof *page);
    page->number = number;
    memcpy(page->bytes, bytes, PAGE);
    id_index_insert(&reader->index, &probe, (uint32_t)arrlenu(reader->pages));
    arrput(reader->pages, page);
}

static void unpack_chunk(struct zstd_reader *reader)
{
    ZSTD_outBuffer output = {reader->output, CHUNK, 0};
    for (bool has_more = true; has_more && output.pos < CHUNK;) {
        if (reader->input.pos == reader->input.size) {
            ssize_t got = pread(reader->fd, reader->packed, CHUNK, reader->input_offset);
            reader->input = (ZSTD_inBuffer){reader->packed, got > 0 ? (size_t)got : 0, 0};
            reader->input_offset += (off_t)reader->input.size;
        }
        size_t before = output.pos;
        size_t result = ZSTD_decompressStream(reader->stream, &output, &reader->input);
        if (ZSTD_isError(result))
            reader->damage = ZSTD_getErrorName(result);
        has_more = !ZSTD_isError(result) && (reader->input.size || output.pos > before);
    }
    reader->chunk = (struct range){reader->chunk.end, reader->chunk.end + output.pos};
    reader->furthest = MAX(reader->furthest, reader->chunk.end);
    reader->unpacked += output.pos;
    if (output.pos < CHUNK)
        reader->end = reader->chunk.end;
}

/* Makes the chunk hold `offset`. */
static bool seek(struct zstd_reader *reader, uint64_t offset)
{
    if (offset < reader->chunk.start) {
        reader->gave_up |= reader->unpacked / MOST_PASSES >= reader->furthest;
        if (reader->gave_up)
            return false;
        ZSTD_DCtx_reset(reader->stream, ZSTD_reset_session_only);
        reader->input = (ZSTD_inBuffer){0};
        reader->input_offset = 0;
        reader->chunk = (struct range){0};
    }
    while (offset >= reader->chunk.end && reader->chunk.end < reader->end) {
        unpack_chunk(reader);
        for (uint64_t at = reader->chunk.start; at < reader->chunk.end; at += PAGE)
            keep_page(reader, at, offset < reader->chunk.end);
    }
    return offset < reader->chunk.end;
}

size_t zstd_reader_read(struct zstd_reader *reader, uint64_t offset, void *bytes, size_t size)
{
    size_t done = 0;
    while (done < size && offset < reader->end) {
        const unsigned char *page = find_page(reader, offset / PAGE, &(struct id_probe){0});
        if (!page && !seek(reader, offset))
            break;
        size_t part = MIN(MIN(size - done, PAGE - offset % PAGE), reader->end - offset);
        memcpy((char *)bytes + done,
               page ? page + offset % PAGE : reader->output + (offset - reader->chunk.start), part);
        done += part;
        offset += part;
    }
    return done;
}

uint64_t zstd_reader_size_up_to(struct zstd_reader *reader, uint64_t most)
{
    /* One byte too far, so that the checksum at the end is checked. */
    if (reader->end == UINT64_MAX && reader->furthest <= most)
        seek(reader, most);
    return MIN(reader->end, most);
}

const char *zstd_reader_damage(const struct zstd_reader *reader)
{
    return reader->damage;
}

bool zstd_reader_gave_up(const struct zstd_reader *reader)
{
    return reader->gave_up;
}
