/* The root directory of a target in a container or a chroot, held open so that its files can be
 * found after it has exited. It never changes, and may be shared between threads. */
#pragma once

struct root;

/* Takes `fd`. `prefix` is what the paths of the target's modules have before its own "/": the
 * jail's path for a chroot, "/" for a container. The result has one reference. */
struct root *root_create(int fd, const char *prefix);

/* Both accept NULL. */
struct root *root_retain(struct root *root);
void root_release(struct root *root);

/* A module's path as the target itself would spell it. Points into `path`. */
const char *root_inner_path(const struct root *root, const char *path);

/* Opens a regular file inside `root`, or in our own view if that is NULL; -1 if there is none. */
int root_open(const struct root *root, const char *path);

/* Borrowed; -1 for NULL. */
int root_descriptor(const struct root *root);
