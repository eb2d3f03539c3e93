/* A DWARF type, reduced to what showing a value takes; and values as text, as gdb spells them. */
#pragma once

#include <elfutils/libdw.h>

#include "target/live/remote.h"
#include "unwind/snapshot.h"

enum { LARGEST_VALUE = 16 };

enum value_kind {
    VALUE_OTHER, /* shown as "...", without being read */
    VALUE_SIGNED,
    VALUE_UNSIGNED,
    VALUE_BOOL,
    VALUE_FLOAT,
    VALUE_ENUM,
    VALUE_POINTER,
    VALUE_REFERENCE,
};

struct value_type {
    enum value_kind kind;
    size_t size; /* at most LARGEST_VALUE */
    bool is_character;
    Dwarf_Die die; /* without typedefs and qualifiers */
};

/* Little-endian, with zeros past the type's size. */
union value {
    unsigned char bytes[LARGEST_VALUE];
    uint64_t words[2];
    float as_float;
    double as_double;
    long double as_long_double;
};

/* What pointers point to comes from the snapshot if it is there, and else from the process. */
struct value_memory {
    const struct snapshot *snapshot;
    struct remote remote;
};

/* The type that `die`'s DW_AT_type names. */
struct value_type value_type_of(Dwarf_Die *die);

/* The caller frees the text. */
char *value_type_format(const struct value_type *type, union value value,
                        const struct value_memory *memory);
