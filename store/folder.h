/* Walks a store's folders by descriptor, following no symbolic link and skipping names that we
 * would not write. A folder that has gone or is a link reads as empty; other failures give false,
 * with errno. */
#pragma once

#include <dirent.h>

#include "store/entry.h"

/* A descriptor, or -1. */
int folder_open(int parent, const char *name);

/* The same for the folder of a target's day. */
int folder_open_day(int store, const char *target, int64_t time);

/* Like folder_open(), for readdir(); or NULL. */
DIR *folder_open_stream(int parent, const char *name);

/* For SCOPED(folder_close_stream). */
void folder_close_stream(DIR **stream);

/* Appends to an array the raw names of the targets' folders, sorted. */
bool folder_targets(int store, struct entry_name **targets);

/* Appends to an array the midnights of a target's days, the latest first. */
bool folder_days(int store, const char *target, int64_t **days);

/* The entry's file is `name` in `folder`. */
typedef void folder_visitor(void *context, int folder, const char *name,
                            const struct store_entry *entry);

enum { FOLDER_ANY_TYPE = -1 };

/* Visits all that has an entry's name in a day and is of this DT_ type, in no order. */
bool folder_visit_day(int store, const char *target, int64_t day, int type, folder_visitor *visit,
                      void *context);

/* Visits every regular file that is an entry. `visit_folder` sees each folder after its files. */
void folder_visit_all(int store, folder_visitor *visit,
                      void (*visit_folder)(void *context, int parent, const char *name),
                      void *context);

bool folder_has_entries(int store, const char *target);

/* Bytes of disk, or 0 if it isn't there: of one file or folder, not counting what that holds; and
 * likewise of the three folders above an entry. */
int64_t folder_disk_use(int parent, const char *name);
int64_t folder_disk_use_above(int store, const struct store_entry *entry);

/* Removes the folders of an entry's day and target, if they are empty. */
void folder_prune(int store, const struct store_entry *entry);
