#include "symbolize/elf/plt.h"

#define PACKAGE "stacktap" /* bfd.h insists on it */
#include <bfd.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

#include "arch/elf_machine.h"
#include "base/scope.h"
#include "base/sorted.h"
#include "base/text.h"
#include "symbolize/code_reader.h"
#include "symbolize/elf/sections.h"

struct plt_section {
    uint64_t start, size;
};

struct plt {
    const struct module *module;
    struct plt_section *sections; /* array */
    struct plt_stub *stubs;       /* array, by address */
    bool is_loaded;
};

struct plt *plt_create(const struct module *module, struct Elf *elf)
{
    struct plt *plt = NEW(struct plt);
    plt->module = module;
    for (struct section section = {0}; section_next(elf, &section);)
        if (!strcmp(section.name, ".plt") || text_starts_with(section.name, ".plt."))
            arrput(plt->sections,
                   ((struct plt_section){section.header.sh_addr, section.header.sh_size}));
    return plt;
}

void plt_destroy(struct plt *plt)
{
    array_each(stub, plt->stubs)
        free(stub->callee);
    arrfree(plt->stubs);
    arrfree(plt->sections);
    free(plt);
}

static void *stream_open(bfd *file, void *fd)
{
    (void)file;
    return fd;
}

static file_ptr stream_read(bfd *file, void *fd, void *bytes, file_ptr size, file_ptr offset)
{
    (void)file;
    return pread(*(int *)fd, bytes, (size_t)size, offset);
}

static int stream_status(bfd *file, void *fd, struct stat *status)
{
    (void)file;
    return fstat(*(int *)fd, status);
}

static void ignore_complaint(const char *format, va_list arguments)
{
    (void)format;
    (void)arguments;
}

/* libbfd's names are "CALLEE@plt", or "*ABS*+0xRESOLVER@plt". */
static void add_stub(struct plt *plt, const asymbol *symbol)
{
    static const char absolute[] = "*ABS*";
    struct plt_stub stub = {.start = {bfd_asymbol_value(symbol)}};
    if (text_starts_with(symbol->name, absolute))
        stub.resolver.value = strtoull(symbol->name + strlen(absolute), NULL, 16);
    else
        stub.callee = memory_format("%.*s", (int)strcspn(symbol->name, "@"), symbol->name);
    arrput(plt->stubs, stub);
}

/* bfd_check_format() would print its warnings past the error handler (binutils 2.40), so the one
 * target that we opened the file with is asked directly. */
static bool recognise(bfd *file)
{
    file->format = bfd_object;
    if (!BFD_SEND_FMT(file, _bfd_check_format, (file)))
        file->format = bfd_unknown;
    return file->format == bfd_object;
}

static void read_stubs(struct plt *plt, bfd *file)
{
    long size = recognise(file) ? bfd_get_dynamic_symtab_upper_bound(file) : 0;
    if (size <= 0)
        return;
    /* The size comes from an untrusted file, so a failed allocation must not be fatal. */
    SCOPED(pointer_free) asymbol **dynamic = malloc((size_t)size);
    long dynamic_count = dynamic ? bfd_canonicalize_dynamic_symtab(file, dynamic) : 0;
    if (dynamic_count <= 0)
        return;
    SCOPED(pointer_free) asymbol *made = NULL;
    long count = bfd_get_synthetic_symtab(file, 0, NULL, dynamic_count, dynamic, &made);
    for (long i = 0; i < count; i++)
        add_stub(plt, &made[i]);
}

DEFINE_ORDER(compare_stubs, struct plt_stub, start.value)

/* Each stub starts after the jump and the padding of the one before. */
static void correct_places(struct plt *plt)
{
    struct code_reader code = {.module = plt->module};
    for (size_t i = 1; i < arrlenu(plt->stubs); i++) {
        uint64_t start = plt->stubs[i - 1].start.value, pc = start;
        for (bool has_jumped = false; pc - start < MACHINE_PLT_STUB_SIZE;) {
            struct instruction next = code_reader_at(&code, pc);
            if (!next.length || (has_jumped && !next.is_padding))
                break;
            has_jumped |= next.kind == INSTRUCTION_INDIRECT_JUMP;
            pc += next.length;
        }
        plt->stubs[i].start.value = pc;
    }
}

static void load(struct plt *plt)
{
    static pthread_mutex_t libbfd_globals = PTHREAD_MUTEX_INITIALIZER;
    int fd = module_descriptor(plt->module);

    pthread_mutex_lock(&libbfd_globals);
    bfd_init();
    bfd_set_error_handler(ignore_complaint);
    bfd *file = bfd_openr_iovec("module", MACHINE_BFD_TARGET, stream_open, &fd, stream_read, NULL,
                                stream_status);
    if (file) {
        read_stubs(plt, file);
        bfd_close(file);
    }
    pthread_mutex_unlock(&libbfd_globals);

    array_sort(plt->stubs, compare_stubs);
    if (MACHINE_PLT_PLACES_ARE_GUESSED)
        correct_places(plt);
    plt->is_loaded = true;
}

const struct plt_stub *plt_find(struct plt *plt, struct file_address address)
{
    const struct plt_section *home = NULL;
    array_each(section, plt->sections)
        if (address.value - section->start < section->size)
            home = section;
    if (!home)
        return NULL;
    if (!plt->is_loaded)
        load(plt);

    const struct plt_stub *stub = array_last_up_to(plt->stubs, start.value, address.value);
    if (!stub || stub->start.value < home->start)
        return NULL;
    return address.value - stub->start.value < MACHINE_PLT_STUB_SIZE ? stub : NULL;
}
