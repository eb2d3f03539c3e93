#include "inspect/arguments/value_type.h"

#include <dwarf.h>
#include <float.h>
#include <inttypes.h>

#include "base/memory.h"
#include "base/scope.h"
#include "base/text.h"
#include "inspect/arguments/die.h"

enum { LONGEST_TYPE_CHAIN = 64, LONGEST_STRING = 200 };

static bool peel(Dwarf_Die *die)
{
    for (int step = 0; step < LONGEST_TYPE_CHAIN; step++) {
        switch (dwarf_tag(die)) {
        case DW_TAG_typedef:
        case DW_TAG_const_type:
        case DW_TAG_volatile_type:
        case DW_TAG_restrict_type:
        case DW_TAG_atomic_type:
            if (!die_follow(die, DW_AT_type, die))
                return false;
            break;
        default:
            if (!die_follow(die, DW_AT_signature, die))
                return true;
        }
    }
    return false;
}

static bool peeled_type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) && peel(type);
}

/* The size alone does not tell long double from _Float128. */
static bool is_known_float(Dwarf_Die *die, size_t size)
{
    const char *name = dwarf_diename(die);
    return size == sizeof(float) || size == sizeof(double) ||
           (size == sizeof(long double) && name && strcmp(name, "long double") == 0);
}

static enum value_kind kind_of_base(Dwarf_Die *die, size_t size)
{
    switch (die_number(die, DW_AT_encoding)) {
    case DW_ATE_signed:
    case DW_ATE_signed_char:
        return VALUE_SIGNED;
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF:
        return VALUE_UNSIGNED;
    case DW_ATE_boolean:
        return VALUE_BOOL;
    case DW_ATE_float:
        return is_known_float(die, size) ? VALUE_FLOAT : VALUE_OTHER;
    default:
        return VALUE_OTHER;
    }
}

struct value_type value_type_of(Dwarf_Die *die)
{
    Dwarf_Die type;
    if (!peeled_type_of(die, &type))
        return (struct value_type){0};
    size_t size = die_number(&type, DW_AT_byte_size);
    uint64_t encoding = die_number(&type, DW_AT_encoding);
    bool is_character =
        size == 1 && (encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char);
    int tag = dwarf_tag(&type);
    if (tag == DW_TAG_pointer_type)
        return (struct value_type){VALUE_POINTER, WORD_SIZE, false, type};
    if (tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type)
        return (struct value_type){VALUE_REFERENCE, WORD_SIZE, false, type};
    if (tag == DW_TAG_enumeration_type && size > 0 && size <= WORD_SIZE)
        return (struct value_type){VALUE_ENUM, size, false, type};
    if (tag == DW_TAG_base_type && size > 0 && size <= LARGEST_VALUE)
        return (struct value_type){kind_of_base(&type, size), size, is_character, type};
    return (struct value_type){0};
}

static char *quote(const unsigned char *bytes, size_t size, unsigned char mark, bool keeps_utf8)
{
    static const char controls[] = "\a\b\t\n\v\f\r", letters[] = "abtnvfr";
    char *text = memory_allocate(size + 1, sizeof "\\377"), *at = text;
    *at++ = (char)mark;
    for (const unsigned char *byte = bytes; byte < bytes + size; byte++) {
        const char *control = *byte ? strchr(controls, *byte) : NULL;
        if (control || *byte == mark || *byte == '\\')
            at += sprintf(at, "\\%c", control ? letters[control - controls] : *byte);
        else if ((*byte >= ' ' && *byte <= '~') || (keeps_utf8 && *byte >= 0x80))
            *at++ = (char)*byte;
        else
            at += sprintf(at, "\\%03o", *byte);
    }
    *at = (char)mark;
    return text;
}

static char *format_integer(union value value, size_t size, bool is_signed)
{
    unsigned unused_bits = (unsigned)(LARGEST_VALUE - size) * 8;
    unsigned __int128 number = (unsigned __int128)value.words[1] << 64 | value.words[0];
    bool is_negative = is_signed && value.bytes[size - 1] >= 0x80;
    if (is_negative)
        number = -(number << unused_bits) >> unused_bits;
    char digits[48] = "", *first = digits + sizeof digits - 1;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    return memory_format("%s%s", is_negative ? "-" : "", first);
}

static char *format_number(const struct value_type *type, union value value)
{
    SCOPED(pointer_free) char *text = format_integer(value, type->size, type->kind == VALUE_SIGNED);
    if (!type->is_character)
        return TAKE(text);
    SCOPED(pointer_free) char *quoted = quote(value.bytes, 1, '\'', false);
    return memory_format("%s %s", text, quoted);
}

static char *format_float(union value value, size_t size)
{
    if (size == sizeof(float))
        return memory_format("%.9g", (double)value.as_float);
    if (size == sizeof(double))
        return memory_format("%.17g", value.as_double);
    return memory_format("%.*Lg", LDBL_DIG, value.as_long_double);
}

/* An enum is taken for a set of flags if no enumerator has more than one bit. */
static char *format_enum(Dwarf_Die type, size_t size, union value value)
{
    uint64_t mask = UINT64_MAX >> (WORD_SIZE - size) * 8, rest = value.words[0];
    SCOPED(pointer_free) char *flags = NULL;
    bool is_flags = true;
    die_each_child(enumerator, &type)
    {
        const char *name = dwarf_diename(&enumerator);
        if (dwarf_tag(&enumerator) != DW_TAG_enumerator || !name)
            continue;
        uint64_t bits = die_number(&enumerator, DW_AT_const_value) & mask;
        if (bits == value.words[0])
            return memory_copy_text(name);
        is_flags &= (bits & (bits - 1)) == 0;
        if (is_flags && (rest & bits)) {
            memory_append(&flags, "%s%s", flags ? " | " : "", name);
            rest &= ~bits;
        }
    }
    if (is_flags && flags)
        return rest ? memory_format("(%s | unknown: 0x%" PRIx64 ")", flags, rest)
                    : memory_format("(%s)", flags);
    return format_integer(value, size, value_type_of(&type).kind == VALUE_SIGNED);
}

/* Returns how many bytes were read. All come from the snapshot, or all from the live process. */
static size_t read_pointed(const struct value_memory *memory, uint64_t address,
                           unsigned char *bytes, size_t size)
{
    size_t got = 0;
    while (got < size && snapshot_read(memory->snapshot, address + got, bytes + got, 1))
        got++;
    return got ? got : remote_read(memory->remote, address, bytes, size);
}

static char *format_pointer(Dwarf_Die type, uint64_t address, const struct value_memory *memory)
{
    unsigned char bytes[LONGEST_STRING + 1];
    size_t got = address && value_type_of(&type).is_character
                     ? read_pointed(memory, address, bytes, sizeof bytes)
                     : 0;
    if (!got)
        return memory_format("0x%" PRIx64, address);
    size_t length = strnlen((const char *)bytes, got < LONGEST_STRING ? got : LONGEST_STRING);
    bool is_whole = length < got && bytes[length] == '\0';
    SCOPED(pointer_free) char *as_utf8 = quote(bytes, length, '"', true);
    SCOPED(pointer_free) char *as_ascii = quote(bytes, length, '"', false);
    SCOPED(pointer_free) char *clean = text_clean(as_utf8);
    return memory_format("0x%" PRIx64 " %s%s", address,
                         strcmp(clean, as_utf8) == 0 ? as_utf8 : as_ascii, is_whole ? "" : "...");
}

static char *format_direct(const struct value_type *type, union value value,
                           const struct value_memory *memory)
{
    switch (type->kind) {
    case VALUE_BOOL:
        if (value.words[0] <= 1)
            return memory_copy_text(value.words[0] ? "true" : "false");
        return format_number(type, value);
    case VALUE_SIGNED:
    case VALUE_UNSIGNED:
        return format_number(type, value);
    case VALUE_FLOAT:
        return format_float(value, type->size);
    case VALUE_ENUM:
        return format_enum(type->die, type->size, value);
    case VALUE_POINTER:
        return format_pointer(type->die, value.words[0], memory);
    default:
        return memory_copy_text("...");
    }
}

char *value_type_format(const struct value_type *type, union value value,
                        const struct value_memory *memory)
{
    if (type->kind != VALUE_REFERENCE)
        return format_direct(type, value, memory);
    Dwarf_Die die = type->die;
    struct value_type target = value_type_of(&die);
    union value referent = {0};
    if (target.kind == VALUE_OTHER ||
        read_pointed(memory, value.words[0], referent.bytes, target.size) != target.size)
        return memory_format("@0x%" PRIx64, value.words[0]);
    SCOPED(pointer_free) char *text = format_direct(&target, referent, memory);
    return memory_format("@0x%" PRIx64 ": %s", value.words[0], text);
}
