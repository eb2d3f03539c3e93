/* The code that reads untrusted bytes, each piece behind one entry. `make fuzz` drives them with
 * libFuzzer; `make test` gives them seeded damage and the inputs that once broke them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct fuzzer {
    const char *name;
    void (*feed)(const uint8_t *bytes, size_t size);
};

extern const struct fuzzer fuzzers[];
extern const size_t fuzzer_count;

/* NULL if there is none. */
const struct fuzzer *fuzzer_named(const char *name);
