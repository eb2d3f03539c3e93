#include "symbolize/elf/root.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>

#include "base/memory.h"
#include "base/regular_file.h"
#include "base/scope.h"

struct root {
    atomic_size_t references;
    int fd;
    char *prefix;
};

struct root *root_create(int fd, const char *prefix)
{
    struct root *root = NEW(struct root);
    atomic_init(&root->references, 1);
    root->fd = fd;
    root->prefix = memory_copy_text(prefix);
    return root;
}

struct root *root_retain(struct root *root)
{
    if (root)
        atomic_fetch_add(&root->references, 1);
    return root;
}

void root_release(struct root *root)
{
    if (!root || atomic_fetch_sub(&root->references, 1) > 1)
        return;
    fd_close(&root->fd);
    free(root->prefix);
    free(root);
}

const char *root_inner_path(const struct root *root, const char *path)
{
    size_t length = root ? strlen(root->prefix) : 0;
    bool has_prefix = root && strncmp(path, root->prefix, length) == 0 && path[length] == '/';
    return has_prefix ? path + length : path;
}

int root_open(const struct root *root, const char *path)
{
    return root ? regular_file_open_in_root(root->fd, path) : regular_file_open(AT_FDCWD, path);
}

int root_descriptor(const struct root *root)
{
    return root ? root->fd : -1;
}
