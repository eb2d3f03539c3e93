#include "flamegraph/assets.h"

#include "base/embed.h"

#define PART(name) EMBED_FILE("flamegraph/viewer/" name)

/* The files are joined into one script, and run in this order. */
EMBED(assets_script,
      PART("data.js") PART("layout.js") PART("search.js") PART("wording.js") PART("address.js")
          PART("page.js") PART("draw.js") PART("show.js") PART("input.js"));
EMBED(assets_style, PART("controls.css"));
