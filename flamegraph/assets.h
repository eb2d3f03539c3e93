/* The viewer's files, as they were when the program was built. */
#pragma once

extern const char assets_script[], assets_style[];
