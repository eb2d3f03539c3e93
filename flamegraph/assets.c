#include "flamegraph/assets.h"

/* The compiler does not report these files as dependencies, so the Makefile lists them. */
#define PART(name) ".incbin \"flamegraph/viewer/" name "\"\n"
#define EMBED(symbol, parts)                                        \
    __asm__(".pushsection .rodata\n"                                \
            ".global " #symbol "\n" #symbol ":\n" parts ".byte 0\n" \
            ".popsection")

/* They become one script, which runs in this order. */
EMBED(assets_script,
      PART("data.js") PART("layout.js") PART("search.js") PART("wording.js") PART("address.js")
          PART("page.js") PART("draw.js") PART("show.js") PART("input.js"));
EMBED(assets_style, PART("controls.css"));
