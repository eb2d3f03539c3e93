/* libFuzzer's entry. FUZZER names what to feed; without it, the names are listed. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/fuzz/fuzzers.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const struct fuzzer *chosen;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    const char *name = getenv("FUZZER");
    chosen = name ? fuzzer_named(name) : NULL;
    if (chosen)
        return 0;
    for (size_t i = 0; i < fuzzer_count; i++)
        puts(fuzzers[i].name);
    exit(name ? EXIT_FAILURE : EXIT_SUCCESS);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    chosen->feed(bytes, size);
    return 0;
}
