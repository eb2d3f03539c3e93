/* One line of the text of `perf script`. Any field may be left out, but their order is fixed:
 *
 *     COMM PID/TID [CPU] MISC TIME: PERIOD EVENT: TRACE IP SYMBOL+OFFSET (MODULE)
 *
 * With call chains, the last three are on a line of their own for each frame. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Offsets in the line. */
struct perf_word {
    size_t start, end;
};

struct perf_heading {
    struct perf_word comm, event; /* empty if absent */
    int32_t pid, tid;
    bool has_tid, has_time;
    double time;   /* seconds */
    double period; /* 0 if absent */
    size_t frame;  /* the offset of the IP; 0 if absent */
};

struct perf_frame {
    uint64_t address;
    char *symbol;       /* with no offset; empty if unknown */
    const char *module; /* likewise */
    bool is_inlined;
};

/* Any text parses, at worst as a COMM. */
struct perf_heading perf_line_parse_heading(const char *line);

/* Whether it has fields enough to be no other text. */
bool perf_line_is_sure(const struct perf_heading *heading);

/* Whether it is a frame of a call chain. One that has lost its tab needs a module. */
bool perf_line_is_frame(const char *line);

/* Cuts the text up, which starts at the IP or blanks before it. */
struct perf_frame perf_line_parse_frame(char *text);
