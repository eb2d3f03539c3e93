/* The archives of elfutils 0.192, which Debian 13 has, call these but leave them out. They add a
 * lock to glibc's search trees, which we don't need, since no two threads share a handle. */
#include <search.h>
#include <stddef.h>

struct tree {
    void *root; /* any lock follows */
};

typedef int compare_keys(const void *, const void *);

#pragma weak eu_tsearch
#pragma weak eu_tfind
#pragma weak eu_tdelete
#pragma weak eu_tdestroy
#pragma weak eu_search_tree_init
#pragma weak eu_search_tree_fini

void *eu_tsearch(const void *key, struct tree *tree, compare_keys *compare);
void *eu_tfind(const void *key, struct tree *tree, compare_keys *compare);
void *eu_tdelete(const void *key, struct tree *tree, compare_keys *compare);
void eu_tdestroy(struct tree *tree, void (*free_key)(void *));
void eu_search_tree_init(struct tree *tree);
void eu_search_tree_fini(struct tree *tree, void (*free_key)(void *));

void *eu_tsearch(const void *key, struct tree *tree, compare_keys *compare)
{
    return tsearch(key, &tree->root, compare);
}

void *eu_tfind(const void *key, struct tree *tree, compare_keys *compare)
{
    return tfind(key, &tree->root, compare);
}

void *eu_tdelete(const void *key, struct tree *tree, compare_keys *compare)
{
    return tdelete(key, &tree->root, compare);
}

void eu_tdestroy(struct tree *tree, void (*free_key)(void *))
{
    tdestroy(tree->root, free_key);
    tree->root = NULL;
}

void eu_search_tree_init(struct tree *tree)
{
    tree->root = NULL;
}

void eu_search_tree_fini(struct tree *tree, void (*free_key)(void *))
{
    eu_tdestroy(tree, free_key);
}
