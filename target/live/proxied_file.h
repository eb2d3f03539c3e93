/* Reads a file in /proc through a proxy. This is for those that the kernel fills under a lock which
 * a thread may hold while it waits for a mount, such as an epoll instance's or the mount table's.
 */
#pragma once

#include "target/live/proc.h"

/* A string that the caller frees; NULL if the file is missing, or its read blocks. */
char *proxied_file_read(struct proc_path path);
