/* Amounts of storage, in bytes: parsed from options, shown to people. Units are powers of 1024. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define KIBIBYTE INT64_C(1024)
#define MEBIBYTE (1024 * KIBIBYTE)
#define GIBIBYTE (1024 * MEBIBYTE)

/* Reads 500K, 200M, 1.5G or 2T, in either case and also as MB or MiB, or a bare number of bytes.
 * Only positive sizes pass. */
bool size_parse(const char *text, int64_t *size, struct error *error);

struct size_text {
    char text[24];
};

/* Such as "512 B", "1.5 MiB" or "200 MiB". */
struct size_text size_show(int64_t size);
