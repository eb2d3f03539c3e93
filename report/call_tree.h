/* Stacks merged into a tree: from their roots, or from a chosen function towards its callers or its
 * callees. A sample follows one path, from its outermost chosen frame, so it never counts twice. A
 * function that calls itself directly is one node. */
#pragma once

#include "report/call_steps.h"
#include "report/printer.h"

enum call_tree_kind { CALL_TREE_WHOLE, CALL_TREE_CALLERS, CALL_TREE_CALLEES };

struct call_tree_options {
    enum call_tree_kind kind;
    const bool *chosen; /* by function; NULL for the whole tree */
    size_t depth;       /* levels below the first; SIZE_MAX for all */
};

#define CALL_NODE_NO_PARENT SIZE_MAX

struct call_node {
    size_t parent, depth;
    size_t children; /* with the one that stands for those left out */
    bool is_last;    /* among its parent's */
    size_t left_out; /* if not 0, the node only sums up so many siblings, and has no frame */

    uint32_t frame;
    struct call_step call;       /* in the caller: the call that joins this node and its parent */
    bool has_same_frame_sibling; /* a sibling has the same frame */
    bool inlined, recursive;

    struct estimate total;
    struct estimate self; /* the stacks that end here */
    struct estimate part; /* `total` as a share of the node's root */
};

struct call_tree {
    enum call_tree_kind kind;
    struct call_node *nodes; /* array: each is followed by its children, the heaviest first */
    double min;
};

/* The caller frees `nodes`. */
struct call_tree call_tree_of(const struct printer *printer, struct call_tree_options options);

/* `notes` is an array of sentences that the reader should see with the tree. */
void call_tree_write(const struct printer *printer, const struct call_tree *tree,
                     char *const *notes);
