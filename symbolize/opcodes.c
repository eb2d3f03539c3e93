#include "symbolize/opcodes.h"

#define PACKAGE "stacktap" /* bfd.h insists on it */
#include <dis-asm.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "arch/elf_machine.h"
#include "arch/instruction.h"
#include "base/memory.h"

/* Takes `piece`. */
static int append(struct instruction_text *spelled, char *piece)
{
    size_t used = strlen(spelled->text);
    int length = snprintf(spelled->text + used, sizeof spelled->text - used, "%s", piece);
    free(piece);
    return length;
}

PRINTF_LIKE(2) static int print_plain(void *spelled, const char *format, ...)
{
    return append(spelled, MEMORY_FORMAT_REST(format));
}

#ifdef OPCODES_HAVE_STYLES
PRINTF_LIKE(3)
static int print_styled(void *spelled, enum disassembler_style style, const char *format, ...)
{
    (void)style;
    return append(spelled, MEMORY_FORMAT_REST(format));
}
#endif

static void print_address(bfd_vma address, struct disassemble_info *info)
{
    print_plain(info->stream, "0x%" PRIx64, (uint64_t)address);
}

struct instruction_text opcodes_format(unsigned char *bytes, size_t size,
                                       struct file_address address)
{
    struct instruction_text spelled = {0};
    struct disassemble_info info;
#ifdef OPCODES_HAVE_STYLES
    init_disassemble_info(&info, &spelled, print_plain, print_styled);
#else
    init_disassemble_info(&info, &spelled, print_plain);
#endif
    info.arch = MACHINE_BFD_ARCH;
    info.mach = MACHINE_BFD_MACH;
    info.buffer = bytes;
    info.buffer_length = size;
    info.buffer_vma = address.value;
    info.print_address_func = print_address;
    disassemble_init_for_target(&info);
    disassembler_ftype spell = disassembler(info.arch, false, info.mach, NULL);
    int length = spell ? spell(address.value, &info) : 0;
    disassemble_free_target(&info);
    if (length <= 0)
        return (struct instruction_text){SHORTEST_INSTRUCTION, "(bad)"};

    spelled.length = (size_t)length;
    for (char *tab; (tab = strchr(spelled.text, '\t'));)
        *tab = ' ';
    for (size_t end = strlen(spelled.text); end && spelled.text[end - 1] == ' ';)
        spelled.text[--end] = '\0';
    return spelled;
}
