#include "server/assets.h"

#include "base/embed.h"

#define PART(name) EMBED_FILE("server/page/" name)

EMBED(assets_page, PART("index.html"));
EMBED(assets_page_style, PART("page.css"));
/* They become one script, which runs in this order. */
EMBED(assets_page_script, PART("time.js") PART("elements.js") PART("address.js") PART("requests.js")
                              PART("lanes.js") PART("incidents.js") PART("graph.js") PART("show.js")
                                  PART("moves.js") PART("cursor.js") PART("controls.js"));
