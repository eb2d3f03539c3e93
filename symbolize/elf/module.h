/* A module is one ELF file of code, held open, so that its rules and names outlive the target,
 * an upgrade and a container.
 *
 * Its file may be on a mount that hangs. So our own process holds only a handle (see
 * base/regular_file.h) and what the headers say. A worker calls module_open(), and can then read
 * it.
 *
 * It never changes once made, and may be shared between threads. libelf, libdw and libbfd are not
 * thread-safe, so each user opens handles of its own on it. Its bytes are untrusted. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

#include "base/blockage.h"
#include "base/hung_places.h"
#include "symbolize/elf/address.h"
#include "symbolize/elf/root.h"
#include "symbolize/elf/runtime_symbols.h"

struct Elf;
struct module;

/* For a worker. Takes `fd`. `path` is what the target calls the file. If the file is no ELF file of
 * this machine, or `fd` is -1, the module has only its path: no rules, no names, and file offsets
 * for addresses. Reads headers only. The result has one reference. */
struct module *module_create(int fd, const char *path);

/* The same for an image in memory, such as the vDSO. The bytes are copied. */
struct module *module_create_from_memory(const void *bytes, size_t size, const char *path);

/* The same from a handle, whose headers a proxy reads. `device` tells its mount from others. `root`
 * is the target's own, which is retained; or NULL. Gives NULL if the mount does not answer. */
struct module *module_create_by_handle(int handle, uint64_t device, const char *path,
                                       struct root *root);

/* The same for the file that is now at `location`. Never NULL. */
struct module *module_create_by_path(const char *location, const char *path);

/* One with no file. Its build id, in hex or "", may still lead to a debug file. */
struct module *module_create_absent(const char *path, const char *build_id);

/* A module that a saved profile mentions. It has the file at `path` only if that is still the same
 * build; otherwise it is unreadable, but keeps the build id, by which its debug file is found. */
struct module *module_create_saved(const char *path, const char *build_id);

struct module *module_retain(struct module *module);
void module_release(struct module *module);

const char *module_path(const struct module *module);
const char *module_build_id(const struct module *module);    /* in hex; "" if it has none */
const struct root *module_root(const struct module *module); /* NULL if it is ours */
bool module_is_readable(const struct module *module);

/* Its file could not be opened, so it has only what was loaded. Mark it before it is shared. */
void module_mark_rebuilt(struct module *module);
bool module_is_rebuilt(const struct module *module);

/* Its file is a copy in memory, whose size counts in the total below until the module is freed.
 * Mark it before it is shared. */
void module_mark_copied(struct module *module);
int64_t module_total_copied(void);

/* When the module was made. */
const struct stat *module_status(const struct module *module);

/* What a call that uses its file may block on. */
struct blockage module_blockage(const struct module *module);
struct file_place module_place(const struct module *module);

enum module_state {
    MODULE_INTACT,
    MODULE_OVERWRITTEN, /* since the module was made, so its names are now another's */
    MODULE_UNREACHABLE, /* for now: its mount does not answer */
};

/* Has a proxy open the file and read its headers again. */
enum module_state module_check(const struct module *module);

/* In a worker, while it has its rights: opens the file for the functions that read it, below. */
void module_open(struct module *module);

/* In a worker that has not kept the module's descriptor: makes it unreadable. */
void module_forget_file(struct module *module);

/* Whether a writable segment holds `address`. */
bool module_is_writable(const struct module *module, struct file_address address);

/* The bias of an executable mapping of `size` bytes at `start`, from `file_offset`. */
struct load_bias module_bias(const struct module *module, uint64_t start, uint64_t size,
                             uint64_t file_offset);

/* The same where the address of the file's first page may be known. */
struct load_bias module_bias_by_header(const struct module *module, uint64_t start, uint64_t size,
                                       uint64_t file_offset, uint64_t header);

/* The span of the module's executable segments; all zero if it is unreadable. */
struct module_code {
    struct file_address start, end;
    uint64_t file_offset;
};
struct module_code module_code(const struct module *module);

/* Reads up to `size` bytes that the file loads at `address`; gives how many there were. */
size_t module_read(const struct module *module, struct file_address address, void *bytes,
                   size_t size);

static inline bool module_read_all(const struct module *module, struct file_address address,
                                   void *bytes, size_t size)
{
    return module_read(module, address, bytes, size) == size;
}

/* Known only if a proxy read the headers. */
struct runtime_symbol_place module_runtime_symbol(const struct module *module,
                                                  enum runtime_symbol symbol);

/* Where a program starts: the ELF header's e_entry. Zero if it has none. */
struct file_address module_entry(const struct module *module);

/* A new libelf handle for the caller alone, or NULL. End it with elf_end(), before the module is
 * released. It reads rather than maps, so a file that shrinks cannot raise SIGBUS. */
struct Elf *module_open_elf(const struct module *module);

/* For other readers of the file; -1 if it is unreadable. Borrowed and shared: use only pread(). */
int module_descriptor(const struct module *module);
