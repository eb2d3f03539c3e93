/* The files in /proc that are read under a process's memory-map lock, and so through a proxy.
 * `directory` is the open /proc/ID of the process, or of one of its threads. */
#pragma once

#include <stddef.h>

/* Each gives a string that the caller frees; or NULL. The command line's words end in NULs. */
char *memory_files_read_maps(int directory);
char *memory_files_read_cmdline(int directory, size_t *size);

/* The command line with spaces between its words, or else the name. Never NULL. */
char *memory_files_command(int directory);
