#include "target/core/core_notes.h"

#include <limits.h>
#include <sys/param.h>
#include <sys/procfs.h>
#include <unistd.h>

#include "base/sorted.h"

enum { MOST_THREADS = 1 << 17, LARGEST_NOTE = 64 << 20 };

enum { PF_FORKNOEXEC = 0x40 }; /* among the kernel's flags of a task */

DEFINE_ORDER(by_tid, struct core_thread, tid)
DEFINE_ORDER(by_start, struct core_mapping, start)

static bool take_thread(struct core_notes *notes, const char *bytes, size_t size)
{
    struct elf_prstatus status;
    if (size != sizeof status || arrlenu(notes->threads) == MOST_THREADS)
        return false;
    memcpy(&status, bytes, size);
    /* The thread that took the signal comes first. */
    if (!notes->threads) {
        notes->signal = status.pr_cursig;
        notes->signalled = status.pr_pid;
    }
    arrput(notes->threads,
           ((struct core_thread){status.pr_pid, machine_saved_registers(status.pr_reg)}));
    return status.pr_pid > 0;
}

/* It follows its thread's other registers. */
static bool take_thread_pointer(struct core_notes *notes, const char *bytes, size_t size)
{
    if (notes->threads && size >= sizeof(uint64_t))
        memcpy(&arrlast(notes->threads).stopped.thread_pointer, bytes, sizeof(uint64_t));
    return true;
}

static bool take_process(struct core_notes *notes, const char *bytes, size_t size)
{
    struct elf_prpsinfo process;
    if (size != sizeof process)
        return false;
    memcpy(&process, bytes, size);
    notes->pid = process.pr_pid;
    notes->is_forked = process.pr_flag & PF_FORKNOEXEC;
    memcpy(notes->name, process.pr_fname, sizeof process.pr_fname);
    memcpy(notes->command, process.pr_psargs, sizeof process.pr_psargs);
    for (size_t end = strlen(notes->command); end && notes->command[end - 1] == ' ';)
        notes->command[--end] = '\0';
    return true;
}

/* gcore writes one after each thread. */
static bool take_signal(struct core_notes *notes, const char *bytes, size_t size)
{
    if (size == sizeof notes->details && arrlenu(notes->threads) == 1)
        memcpy(&notes->details, bytes, size);
    return true;
}

static bool take_auxiliary_vector(struct core_notes *notes, const char *bytes, size_t size)
{
    for (Elf64_auxv_t pair; size >= sizeof pair; bytes += sizeof pair, size -= sizeof pair) {
        memcpy(&pair, bytes, sizeof pair);
        if (pair.a_type == AT_ENTRY)
            notes->entry = pair.a_un.a_val;
        else if (pair.a_type == AT_SYSINFO_EHDR)
            notes->vdso = pair.a_un.a_val;
        else if (pair.a_type == AT_PAGESZ && pair.a_un.a_val && powerof2(pair.a_un.a_val))
            notes->page_size = pair.a_un.a_val;
    }
    return true;
}

/* A count and a page size; a start, an end and a page number for each mapping; and their paths. */
static bool take_mappings(struct core_notes *notes, const char *bytes, size_t size)
{
    uint64_t head[2], row[3];
    if (size < sizeof head || notes->paths)
        return false;
    memcpy(head, bytes, sizeof head);
    if (head[0] > (size - sizeof head) / sizeof row)
        return false;
    size_t first_path = sizeof head + head[0] * sizeof row, room = size - first_path;
    notes->paths = memcpy(memory_allocate(room + 1, 1), bytes + first_path, room);
    for (size_t i = 0, at = 0; i < head[0]; i++) {
        memcpy(row, bytes + sizeof head + i * sizeof row, sizeof row);
        if (at >= room || row[0] >= row[1])
            return false;
        arrput(notes->mappings,
               ((struct core_mapping){row[0], row[1], row[2] * head[1], notes->paths + at}));
        size_t length = strlen(notes->paths + at);
        if (length >= PATH_MAX) /* it could not be opened, and reports repeat it for each frame */
            notes->paths[at + PATH_MAX - 1] = '\0';
        at += length + 1;
    }
    array_sort(notes->mappings, by_start);
    for (size_t i = 1; i < arrlenu(notes->mappings); i++)
        if (notes->mappings[i].start < notes->mappings[i - 1].end)
            return false;
    return true;
}

static const struct note_kind {
    const char *owner;
    uint32_t type;
    bool (*take)(struct core_notes *notes, const char *bytes, size_t size);
    const char *subject;
} kinds[] = {
    {"CORE", NT_PRSTATUS, take_thread, "a thread"},
    {"LINUX", MACHINE_THREAD_POINTER_NOTE, take_thread_pointer, "a thread"},
    {"CORE", NT_PRPSINFO, take_process, "the process"},
    {"CORE", NT_SIGINFO, take_signal, "the signal"},
    {"CORE", NT_AUXV, take_auxiliary_vector, "the program's start"},
    {"CORE", NT_FILE, take_mappings, "the mapped files"},
};

struct note_head {
    Elf64_Nhdr header;
    char owner[sizeof "LINUX"];
};

static const struct note_kind *kind_of(const struct note_head *head)
{
    for (const struct note_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++)
        if (kind->type == head->header.n_type && head->header.n_namesz == strlen(kind->owner) + 1 &&
            memcmp(head->owner, kind->owner, head->header.n_namesz) == 0)
            return kind;
    return NULL;
}

/* `budget` is of bytes, since many segments may claim the same notes. */
static bool read_segment(struct core_notes *notes, struct core_file *file,
                         const struct core_segment *segment, uint64_t *budget, struct error *error)
{
    enum { LEAST_COST = 128 };
    for (uint64_t at = segment->offset, end = at + segment->size; at + sizeof(Elf64_Nhdr) <= end;) {
        struct note_head head = {0};
        notes->is_partial = core_file_read(file, at, &head, sizeof head) < sizeof head.header;
        if (notes->is_partial)
            return true;
        const struct note_kind *kind = kind_of(&head);
        uint64_t start = at + sizeof head.header + roundup((uint64_t)head.header.n_namesz, 4);
        uint64_t size = head.header.n_descsz, cost = LEAST_COST + (kind ? size : 0);
        if (start + size > end || cost > MIN(*budget, LARGEST_NOTE))
            return error_set(error, "it is damaged: the sizes of its notes make no sense");
        *budget -= cost;
        at = start + roundup(size, 4);
        if (!kind)
            continue;
        SCOPED(pointer_free) char *bytes = memory_allocate(size + 1, 1);
        notes->is_partial = core_file_read(file, start, bytes, size) < size;
        if (notes->is_partial)
            return true;
        if (!kind->take(notes, bytes, size))
            return error_set(error, "it is damaged: a note about %s makes no sense", kind->subject);
    }
    return true;
}

bool core_notes_read(struct core_notes *notes, struct core_file *file, struct error *error)
{
    uint64_t budget = (uint64_t)4 * LARGEST_NOTE;
    notes->page_size = (uint64_t)getpagesize();
    array_each(segment, file->notes)
        if (!notes->is_partial && !read_segment(notes, file, segment, &budget, error))
            return false;
    if (!notes->threads && notes->is_partial)
        return error_set(error, "it is cut short before the list of its threads%s",
                         file->is_by_debugger ? ", which gcore writes last" : "");
    if (!notes->threads)
        return error_set(error, "it lists no threads, so it is not the core of a Linux process");
    array_sort(notes->threads, by_tid);
    for (size_t i = 0; i < arrlenu(notes->threads); i++) {
        if (notes->threads[i].stopped.is_foreign && notes->threads[i].tid == notes->signalled)
            return error_set(error, "it was not running 64-bit code of a process; try gdb");
        if (i && notes->threads[i].tid == notes->threads[i - 1].tid)
            return error_set(error, "it is damaged: it lists a thread twice");
    }
    if (notes->pid <= 0)
        notes->pid = notes->threads->tid;
    return true;
}

void core_notes_clear(struct core_notes *notes)
{
    arrfree(notes->threads);
    arrfree(notes->mappings);
    free(notes->paths);
}
