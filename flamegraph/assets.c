#include "flamegraph/assets.h"

/* The compiler does not report these files as dependencies, so the Makefile lists them. */
#define EMBED(symbol, path)                       \
    __asm__(".pushsection .rodata\n"              \
            ".global " #symbol "\n" #symbol ":\n" \
            ".incbin \"" path "\"\n"              \
            ".byte 0\n"                           \
            ".popsection")

EMBED(assets_script, "flamegraph/viewer.js");
EMBED(assets_style, "flamegraph/viewer.css");
