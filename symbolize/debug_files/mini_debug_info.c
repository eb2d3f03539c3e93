#include "symbolize/debug_files/mini_debug_info.h"

#include <lzma.h>

#include "base/array.h"
#include "base/scope.h"
#include "symbolize/elf/elf_file.h"

enum { MOST_MIB = 128, MOST_BYTES = MOST_MIB << 20, STEP = 1 << 16 };

bool mini_debug_info_load(struct mini_debug_info *info, Elf *elf, struct error *error)
{
    struct section section;
    if (!elf_file_section(elf, ".gnu_debugdata", &section))
        return true;
    Elf_Data *packed =
        section.header.sh_size <= MOST_BYTES ? elf_rawdata(section.handle, NULL) : NULL;
    if (!packed)
        return error_set(error, "it is cut short, or over %d MiB", MOST_MIB);

    SCOPED(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret outcome = lzma_stream_decoder(&stream, MOST_BYTES, 0);
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    SCOPED(array_free) char *bytes = NULL;
    while (outcome == LZMA_OK) {
        if (stream.total_out >= MOST_BYTES)
            return error_set(error, "it would unpack to over %d MiB", MOST_MIB);
        arrsetlen(bytes, stream.total_out + STEP);
        stream.next_out = (uint8_t *)bytes + stream.total_out;
        stream.avail_out = STEP;
        outcome = lzma_code(&stream, LZMA_FINISH);
    }
    if (outcome != LZMA_STREAM_END)
        return error_set(error, "it is damaged");
    info->elf = elf_memory(bytes, stream.total_out);
    info->bytes = TAKE(bytes);
    return true;
}

void mini_debug_info_clear(struct mini_debug_info *info)
{
    elf_end(TAKE(info->elf));
    arrfree(info->bytes);
}
