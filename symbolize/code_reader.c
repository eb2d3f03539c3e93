#include "symbolize/code_reader.h"

struct instruction code_reader_next(struct code_reader *reader, uint64_t *pc)
{
    uint64_t offset = *pc - reader->start;
    if (reader->module && (offset >= reader->size || reader->size - offset < LONGEST_INSTRUCTION)) {
        reader->bytes = reader->window;
        reader->start = *pc;
        reader->size = module_read(reader->module, (struct file_address){*pc}, reader->window,
                                   sizeof reader->window);
        offset = 0;
    }
    if (offset >= reader->size)
        return (struct instruction){0};
    struct instruction instruction =
        instruction_decode(reader->bytes + offset, reader->size - offset);
    *pc += instruction.length;
    return instruction;
}
