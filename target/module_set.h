/* The modules of all sampled processes, so that a file that many of them map is opened once. */
#pragma once

#include "base/scope.h"
#include "symbolize/elf/module.h"
#include "target/live/mapped_file.h"

struct module_set;

struct module_set *module_set_create(void);
void module_set_destroy(struct module_set *set);
DECLARE_OWNED(module_set);

/* A new reference to the module of a mapped file. Takes the file's handle. If there is none, the
 * module is rebuilt from memory, or else has only a path. `process` is its /proc directory. */
struct module *module_set_open_file(struct module_set *set, int process, struct remote remote,
                                    const struct map_entry *entry, struct mapped_file *file);

/* The same for code that the kernel maps, such as the vDSO. */
struct module *module_set_open_special(struct module_set *set, struct remote remote,
                                       const struct map_entry *entry);

/* A new reference to a module that has only a path. */
struct module *module_set_placeholder(struct module_set *set, const char *path);

/* Lets go of the modules that are not in the array `used`, which it sorts; true if there were any.
 */
bool module_set_keep_only(struct module_set *set, struct module **used);

/* Whether enough modules have been added since module_set_keep_only() to call it again. */
bool module_set_has_grown(const struct module_set *set);

/* Whether one more file may be kept open. If not, it is counted as unopened. */
bool module_set_may_open(struct module_set *set);

/* How many times a file was left unread for want of descriptors. */
int64_t module_set_unopened(const struct module_set *set);
