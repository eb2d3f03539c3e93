#include "arch/instruction.h"

#include "arch/x86_64/registers.h"

/* What follows each opcode, from the opcode maps in Intel's manual (volume 2, appendix A):
 *   .  nothing          m  ModRM                   x  invalid in 64-bit mode
 *   b  1 byte           B  ModRM and 1 byte        p  (a prefix)
 *   z  2 or 4 bytes     Z  ModRM and 2 or 4 bytes  r  (a REX prefix)
 *   w  2 bytes          t  ModRM; `test` also has an immediate
 *   e  3 bytes          v  2, 4 or 8 bytes         *  (an escape to another map)
 *   d  4 bytes          o  an address */
static const char one_byte_forms[16][17] = {
    "mmmmbzxxmmmmbzx*", "mmmmbzxxmmmmbzxx", "mmmmbzpxmmmmbzpx", "mmmmbzpxmmmmbzpx",
    "rrrrrrrrrrrrrrrr", "................", "xx*mppppzZbB....", "bbbbbbbbbbbbbbbb",
    "BZxBmmmmmmmmmmmm", "..........x.....", "oooo....bz......", "bbbbbbbbvvvvvvvv",
    "BBw.**BZe.w..bx.", "mmmmxxx.mmmmmmmm", "bbbbbbbbddxb....", "p.pp..tt......mm",
};
static const char two_byte_forms[16][17] = {
    "mmmmx.....x.xm.B", "mmmmmmmmmmmmmmmm", "mmmmxxxxmmmmmmmm", "......x.*x*xxxxx",
    "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "BBBBmmm.mmmmmmmm",
    "dddddddddddddddd", "mmmmmmmmmmmmmmmm", "...mBmmm...mBmmm", "mmmmmmmmmmBmmmmm",
    "mmBmBBBm........", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm",
};

enum { PUSH_SIZE = 8 };
enum { MAP_ONE_BYTE, MAP_0F, MAP_0F38, MAP_0F3A, MAP_XOP8 = 8, MAP_XOPA = 10 };
enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };
enum { NOT_A_REGISTER = -1, ENCODED_SP = 4, ENCODED_FP = 5 };

struct decoder {
    const unsigned char *bytes;
    size_t size, length; /* `length` may run past `size`, where zeros are read */
    bool short_operand, short_address, pc_relative;
    unsigned rex, map, opcode;
    unsigned extension; /* ModRM's middle field, where it is part of the opcode */
    int reg, rm;        /* register operands */
    int base;           /* of a memory operand with no index */
    int64_t displacement, immediate;
};

static unsigned take_byte(struct decoder *decoder)
{
    size_t position = decoder->length++;
    return position < decoder->size ? decoder->bytes[position] : 0;
}

static int64_t take_signed(struct decoder *decoder, unsigned size)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < size; i++)
        value |= (uint64_t)take_byte(decoder) << 8 * i;
    unsigned unused = size ? 64 - 8 * size : 0;
    return (int64_t)(value << unused) >> unused;
}

static char form_in(const char forms[16][17], unsigned opcode)
{
    return forms[opcode >> 4][opcode & 15];
}

static unsigned take_escape(struct decoder *decoder)
{
    unsigned escape = decoder->opcode, next = take_byte(decoder);
    switch (escape) {
    case 0x0f:
        if (next == 0x38 || next == 0x3a)
            return next == 0x38 ? MAP_0F38 : MAP_0F3A;
        decoder->length--;
        return MAP_0F;
    case 0xc5: /* short VEX */
        return MAP_0F;
    case 0x8f: /* XOP */
    case 0xc4: /* long VEX */
        decoder->length += 1;
        return next & 31;
    default: /* EVEX */
        decoder->length += 2;
        return next & 7;
    }
}

/* AMD's XOP prefix shares its first byte with `pop`. OpenSSL uses it. */
static bool starts_xop(const struct decoder *decoder)
{
    return decoder->opcode == 0x8f && decoder->length < decoder->size &&
           (decoder->bytes[decoder->length] & 31) >= MAP_XOP8;
}

/* Gives the opcode's form. */
static char take_opcode(struct decoder *decoder)
{
    char form;
    do {
        decoder->opcode = take_byte(decoder);
        form = form_in(one_byte_forms, decoder->opcode);
        decoder->short_operand |= decoder->opcode == 0x66;
        decoder->short_address |= decoder->opcode == 0x67;
        if (form == 'p' || form == 'r')
            decoder->rex = form == 'r' ? decoder->opcode : 0;
    } while (form == 'p' || form == 'r');
    if (form != '*' && !starts_xop(decoder))
        return form;
    decoder->map = take_escape(decoder);
    decoder->opcode = take_byte(decoder);
    switch (decoder->map) {
    case MAP_ONE_BYTE:
        return 'x';
    case MAP_0F:
        return form_in(two_byte_forms, decoder->opcode);
    case MAP_0F3A:
    case MAP_XOP8:
        return 'B';
    case MAP_XOPA:
        return 'Z';
    default:
        return 'm';
    }
}

static int register_number(const struct decoder *decoder, unsigned field, unsigned rex_bit)
{
    return (int)((field & 7) | (decoder->rex & rex_bit ? 8 : 0));
}

static void take_modrm(struct decoder *decoder)
{
    unsigned modrm = take_byte(decoder), mode = modrm >> 6, base = modrm & 7;
    decoder->extension = modrm >> 3 & 7;
    decoder->reg = register_number(decoder, modrm >> 3, REX_R);
    if (mode == 3) {
        decoder->rm = register_number(decoder, base, REX_B);
        return;
    }
    decoder->pc_relative = mode == 0 && base == ENCODED_FP;
    bool indexed = false;
    if (base == ENCODED_SP) {
        unsigned sib = take_byte(decoder);
        indexed = register_number(decoder, sib >> 3, REX_X) != ENCODED_SP;
        base = sib & 7;
    }
    bool baseless = mode == 0 && base == ENCODED_FP;
    decoder->displacement = take_signed(decoder, baseless || mode == 2 ? 4 : mode);
    if (!baseless && !indexed)
        decoder->base = register_number(decoder, base, REX_B);
}

static unsigned immediate_size(const struct decoder *decoder, char form)
{
    bool wide = decoder->rex & REX_W;
    unsigned full = decoder->short_operand && !wide ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'd':
        return 4;
    case 'z':
    case 'Z':
        return full;
    case 'v':
        return wide ? 8 : full;
    case 'o':
        return decoder->short_address ? 4 : 8;
    case 't':
        if (decoder->extension > 1)
            return 0;
        return decoder->opcode & 1 ? full : 1;
    default:
        return 0;
    }
}

static struct instruction classified(enum instruction_kind kind, int64_t operand)
{
    return (struct instruction){.kind = kind, .operand = operand};
}

static struct instruction classify_constant_arithmetic(const struct decoder *decoder)
{
    switch (decoder->extension) {
    case 0: /* add */
        return classified(INSTRUCTION_MOVE_SP, decoder->immediate);
    case 5: /* sub */
        return classified(INSTRUCTION_MOVE_SP, -decoder->immediate);
    case 4: /* and */
        return classified(decoder->immediate < 0 ? INSTRUCTION_ALIGN_SP : INSTRUCTION_COMPUTE_SP,
                          ~decoder->immediate);
    case 7: /* cmp */
        return classified(INSTRUCTION_OTHER, 0);
    default:
        return classified(INSTRUCTION_COMPUTE_SP, 0);
    }
}

/* Instructions on two 64-bit operands. */
static struct instruction classify_arithmetic(const struct decoder *decoder)
{
    unsigned opcode = decoder->opcode;
    bool has_constant = opcode == 0x81 || opcode == 0x83;
    if (has_constant && decoder->rm == ENCODED_SP)
        return classify_constant_arithmetic(decoder);
    if (has_constant && decoder->rm == ENCODED_FP && decoder->extension == 0) /* add */
        return classified(INSTRUCTION_MOVE_FP, decoder->immediate);

    bool is_move = opcode == 0x89 || opcode == 0x8b, is_lea = opcode == 0x8d;
    bool is_sum = opcode < 0x38 && ((opcode & 7) == 1 || (opcode & 7) == 3); /* add ... xor */
    bool into_reg = is_lea || (opcode & 2);
    int destination = into_reg ? decoder->reg : decoder->rm;
    int source = into_reg ? decoder->rm : decoder->reg;
    if (is_move && destination == ENCODED_FP && source == ENCODED_SP)
        return classified(INSTRUCTION_ENTER_FRAME, 0);
    if (destination != ENCODED_SP || !(is_move || is_lea || is_sum))
        return classified(INSTRUCTION_OTHER, 0);
    if (is_lea && decoder->base == ENCODED_SP)
        return classified(INSTRUCTION_MOVE_SP, decoder->displacement);
    if ((is_lea && decoder->base == ENCODED_FP) || (is_move && source == ENCODED_FP))
        return classified(INSTRUCTION_SP_FROM_FP, decoder->displacement);
    return classified(INSTRUCTION_COMPUTE_SP, 0);
}

static struct instruction classify_ff(const struct decoder *decoder)
{
    switch (decoder->extension) {
    case 2:
        return classified(INSTRUCTION_INDIRECT_CALL, decoder->displacement);
    case 4:
        return classified(INSTRUCTION_INDIRECT_JUMP, decoder->displacement);
    case 6:
        return classified(INSTRUCTION_MOVE_SP, -PUSH_SIZE);
    default:
        return classified(INSTRUCTION_OTHER, 0);
    }
}

static struct instruction classify_one_byte(const struct decoder *decoder)
{
    switch (decoder->opcode) {
    case 0x50 ... 0x57: /* push */
    case 0x68:
    case 0x6a:
    case 0x9c:
        return classified(INSTRUCTION_MOVE_SP, -PUSH_SIZE);
    case 0x58 ... 0x5f: /* pop */
        if (register_number(decoder, decoder->opcode, REX_B) == ENCODED_FP)
            return classified(INSTRUCTION_LEAVE_FRAME, 0);
        return classified(INSTRUCTION_MOVE_SP, PUSH_SIZE);
    case 0x8f:
    case 0x9d:
        return classified(INSTRUCTION_MOVE_SP, PUSH_SIZE);
    case 0xc9:
        return classified(INSTRUCTION_LEAVE_FRAME, 0);
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
        return classified(INSTRUCTION_BRANCH, decoder->immediate);
    case 0xe8:
        return classified(INSTRUCTION_CALL, decoder->immediate);
    case 0xe9:
    case 0xeb:
        return classified(INSTRUCTION_JUMP, decoder->immediate);
    case 0xc2:
    case 0xc3:
        return classified(INSTRUCTION_RETURN, (uint16_t)decoder->immediate);
    case 0xcc: /* int3 */
    case 0xf4: /* hlt */
        return classified(INSTRUCTION_TRAP, 0);
    case 0xff:
        return classify_ff(decoder);
    default:
        return decoder->rex & REX_W ? classify_arithmetic(decoder)
                                    : classified(INSTRUCTION_OTHER, 0);
    }
}

static struct instruction classify(const struct decoder *decoder, char form)
{
    if (decoder->map == MAP_ONE_BYTE)
        return classify_one_byte(decoder);
    if (form == 'd')
        return classified(INSTRUCTION_BRANCH, decoder->immediate);
    bool is_ud2 = decoder->map == MAP_0F && decoder->opcode == 0x0b;
    return classified(is_ud2 ? INSTRUCTION_TRAP : INSTRUCTION_OTHER, 0);
}

/* DWARF's, by the encoding's. */
static const unsigned char numbers[] = {
    REGISTER_RAX, REGISTER_RCX, REGISTER_RDX, REGISTER_RBX, REGISTER_RSP, REGISTER_RBP,
    REGISTER_RSI, REGISTER_RDI, REGISTER_R8,  REGISTER_R9,  REGISTER_R10, REGISTER_R11,
    REGISTER_R12, REGISTER_R13, REGISTER_R14, REGISTER_R15,
};

static struct register_spill find_spill(const struct decoder *decoder)
{
    unsigned opcode = decoder->opcode, in_opcode = numbers[register_number(decoder, opcode, REX_B)];
    if (opcode >= 0x50 && opcode <= 0x57)
        return (struct register_spill){SPILL_SAVE, in_opcode, .offset = -PUSH_SIZE};
    if (opcode >= 0x58 && opcode <= 0x5f)
        return (struct register_spill){SPILL_RESTORE, in_opcode, .offset = 0};
    if ((opcode == 0x89 || opcode == 0x8b) && (decoder->rex & REX_W) && decoder->base == ENCODED_SP)
        return (struct register_spill){opcode == 0x89 ? SPILL_SAVE : SPILL_RESTORE,
                                       numbers[decoder->reg], .offset = decoder->displacement};
    return (struct register_spill){0};
}

struct instruction instruction_decode(const unsigned char *bytes, size_t size)
{
    struct decoder decoder = {bytes, size < LONGEST_INSTRUCTION ? size : LONGEST_INSTRUCTION,
                              .reg = NOT_A_REGISTER, .rm = NOT_A_REGISTER, .base = NOT_A_REGISTER};
    char form = take_opcode(&decoder);
    if (form == 'm' || form == 'B' || form == 'Z' || form == 't')
        take_modrm(&decoder);
    decoder.immediate = take_signed(&decoder, immediate_size(&decoder, form));
    if (form == 'x' || form == '*' || decoder.length > decoder.size)
        return (struct instruction){0};
    struct instruction instruction = classify(&decoder, form);
    instruction.length = decoder.length;
    instruction.uses_global = instruction.leaves_function = decoder.pc_relative;
    instruction.may_push_for_resolver = decoder.pc_relative &&
                                        instruction.kind == INSTRUCTION_MOVE_SP &&
                                        decoder.length == RESOLVER_PUSH_DISTANCE;
    instruction.global = decoder.pc_relative ? decoder.displacement : 0;
    instruction.is_padding = decoder.opcode == (decoder.map == MAP_ONE_BYTE ? 0x90 : 0x1f);
    instruction.is_landing_pad = /* endbr64 */
        decoder.map == MAP_0F && decoder.opcode == 0x1e && decoder.extension == 7;
    if (decoder.map == MAP_ONE_BYTE)
        instruction.spill = find_spill(&decoder);
    instruction.jumps_by_register =
        instruction.kind == INSTRUCTION_INDIRECT_JUMP && decoder.rm != NOT_A_REGISTER;
    if (instruction.jumps_by_register)
        instruction.spill.number = numbers[decoder.rm];
    return instruction;
}

struct preceding_calls instruction_preceding_calls(const unsigned char *bytes, size_t size)
{
    struct preceding_calls calls = {0};
    for (size_t length = 1; length <= size && length <= LONGEST_CALL; length++) {
        struct instruction call = instruction_decode(bytes + size - length, length);
        if (call.length != length)
            continue;
        calls.indirect |= call.kind == INSTRUCTION_INDIRECT_CALL;
        calls.direct |= call.kind == INSTRUCTION_CALL;
        if (call.kind == INSTRUCTION_CALL || (instruction_calls(call) && call.uses_global)) {
            calls.uses_global = call.uses_global;
            calls.distance = call.operand;
        }
    }
    return calls;
}

bool instruction_refers_to_code(const unsigned char *bytes, size_t size, uint64_t address,
                                uint64_t *target)
{
    bool is_lea = size > 1 && bytes[0] == 0x8d && (bytes[1] & 0xc7) == ENCODED_FP;
    if (size == 0 || (bytes[0] != 0xe8 && !is_lea))
        return false;
    struct decoder decoder = {bytes, size, .length = is_lea ? 2 : 1};
    *target = address + (uint64_t)take_signed(&decoder, 4);
    *target += decoder.length;
    return decoder.length <= size;
}

bool instruction_find_global(const unsigned char *bytes, size_t size, uint64_t address,
                             uint64_t *global)
{
    struct instruction instruction = instruction_decode(bytes, size);
    *global = address + instruction.length + (uint64_t)instruction.global;
    return instruction.uses_global;
}
