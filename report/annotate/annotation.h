/* The rows of each annotated function. They are built in two steps: costs.c charges the samples to
 * places, and lines.c or instructions.c lays those out among their neighbours. */
#pragma once

#include "report/annotate.h"
#include "report/annotate/source_files.h"
#include "symbolize/disassembly.h"

/* Weights. `inlined` is the self cost of the calls inlined here; with --no-inline it is also part
 * of `self`. A place counts once in a recursive stack's `total`. */
struct cost {
    double self, inlined, total;
};

struct inlined_call {
    string_id name;
    double weight;
};

/* A line, or with --asm an address; the other's fields are 0. Line-less code is all 0. */
struct place {
    uint64_t address;
    uint32_t mapping, frame;
    string_id file;
    uint32_t line;
};

struct site {
    struct place place;
    struct cost cost;
    struct inlined_call *calls; /* array, heaviest first: it adds up to cost.inlined */
    bool is_leaf;               /* some thread was here, rather than in a call from here */
};

struct row {
    struct cost cost;
    const char *file; /* raw; "" if unknown */
    uint32_t line;
    char *source;                     /* or NULL */
    const struct inlined_call *calls; /* array, borrowed */

    /* Only with --asm. */
    const char *module; /* raw */
    uint64_t address;
    const struct listed_instruction *instruction; /* NULL if the code could not be read */
    bool is_elided;                               /* too far from any sample for the text to show */
};

struct annotated_function {
    const char *name;
    struct frame_share share;
    struct cost sum;    /* of the sites; its `total` is unused */
    struct site *sites; /* array, by file and line, or by mapping and address */
    struct row *rows;   /* array */
};

struct annotation {
    const struct profile *profile;
    const struct annotate_options *options;
    const struct debug_search *search;
    struct printer printer;               /* its view has plain names, whatever the user's has */
    struct annotated_function *functions; /* array, costliest first */
    struct source_files sources;
    struct disassembly **code; /* array, by mapping; NULL where there is none */
};

bool annotation_add_costs(struct annotation *annotation, struct error *error);
void annotation_add_lines(struct annotation *annotation);
bool annotation_add_instructions(struct annotation *annotation, struct error *error);

void annotation_write_text(const struct annotation *annotation);
void annotation_write_json(const struct annotation *annotation);
