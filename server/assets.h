/* The page's files, as they were when the program was built. */
#pragma once

extern const char assets_page[], assets_page_style[], assets_page_script[];
