#include "target/address_space.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/duration.h"
#include "target/live/memory_files.h"
#include "target/live/proc.h"
#include "target/loaded_image.h"

/* After a refresh that found nothing, wait up to this many times its cost. The wait grows from
 * nothing, since one such refresh is usual just before an execve() brings new code. */
enum { LONGEST_BACKOFF_FACTOR = 100 };

/* A process that held its memory-map lock for long will probably do so again. */
#define SLOW_TIME (30 * SECOND)

/* Each try costs all other targets the time that the tracer waits. */
#define BARRED_TIME SECOND

#define RETRY_INTERVAL (10 * SECOND)

struct region_facts {
    enum code_kind kind;
    uint64_t device, inode, file_offset;
    uint64_t header_address;
    uint64_t header_hash; /* 0 if there is no header to check */
    int64_t confirmed_round;
    bool seems_overwritten; /* or is still being loaded */
    bool is_provisional;    /* a blockage kept us from reading all of it */
};

struct address_space {
    struct module_set *modules;
    struct perf_map_source *jit;
    struct code_region *regions; /* array */
    struct region_facts *facts;  /* array, beside `regions` */
    pid_t pid;
    int mem_fd;
    struct remote_source *source; /* if there is one, `mem_fd` is borrowed from it */
    bool is_provisional;          /* some region is */
    int64_t retried_at;
    bool is_jit_provisional;
    uint64_t recoveries; /* blockage_recoveries() before the last refresh */
    int64_t unmapped_at;
    int64_t slow_until, no_stops_until;
    uint32_t last_confirmed[REMOTE_MOST_PIECES]; /* regions */
    size_t last_confirmed_count;
    int64_t next_refresh_at, refreshed_at, changed_at;
    int64_t backoff_factor;
};

struct address_space *address_space_create(struct module_set *modules, pid_t pid)
{
    struct address_space *space = NEW(struct address_space);
    space->modules = modules;
    space->pid = pid;
    space->mem_fd = -1;
    return space;
}

struct address_space *address_space_create_fixed(const struct fixed_region *regions,
                                                 struct remote remote)
{
    struct address_space *space = address_space_create(NULL, remote.pid);
    space->mem_fd = remote.mem_fd;
    space->source = remote.source;
    array_each(region, regions) {
        arrput(space->regions, region->code);
        arrput(space->facts, (struct region_facts){.kind = region->kind});
    }
    return space;
}

static void forget_regions(struct address_space *space)
{
    array_each(region, space->regions)
        module_release(region->module);
    arrfree(space->regions);
    arrfree(space->facts);
}

void address_space_destroy(struct address_space *space)
{
    blockage_forget_process(space->pid);
    forget_regions(space);
    perf_map_source_release(space->jit);
    if (!space->source)
        fd_close(&space->mem_fd);
    free(space);
}

struct code_map address_space_code(const struct address_space *space)
{
    return (struct code_map){space->regions, arrlenu(space->regions)};
}

enum code_kind address_space_kind(const struct address_space *space, uint32_t region)
{
    return space->facts[region].kind;
}

struct perf_map_source *address_space_jit(const struct address_space *space)
{
    return space->jit;
}

struct remote address_space_remote(const struct address_space *space, pid_t tid)
{
    return (struct remote){tid, space->mem_fd, .pid = space->pid, .source = space->source};
}

static uint64_t hash_header(struct remote remote, uint64_t address)
{
    char header[FILE_HEADER_SIZE];
    if (!address || !remote_read_all(remote, address, header, sizeof header))
        return 0;
    return hash_bytes(header, sizeof header);
}

static bool has_finished_loading(const struct region_facts *facts, struct remote remote)
{
    return facts->seems_overwritten && loaded_image_is_relocated(remote, facts->header_address);
}

/* What one refresh works with. */
struct refresh {
    int process;
    struct remote remote;
    size_t next_old; /* both lists are sorted, so one pass pairs them */
    struct code_region *regions;
    struct region_facts *facts;
    bool found_new, retries;
};

static bool keep_if_unchanged(const struct address_space *space, struct refresh *refresh,
                              const struct map_entry *entry, uint64_t header_hash,
                              bool is_header_blocked)
{
    while (refresh->next_old < arrlenu(space->regions) &&
           space->regions[refresh->next_old].start < entry->start)
        refresh->next_old++;
    if (refresh->next_old == arrlenu(space->regions))
        return false;
    struct code_region region = space->regions[refresh->next_old];
    struct region_facts facts = space->facts[refresh->next_old];
    if (region.start != entry->start || region.end != entry->end || facts.inode != entry->inode ||
        facts.file_offset != entry->file_offset ||
        (facts.kind != CODE_JIT && facts.header_hash != header_hash && !is_header_blocked) ||
        (facts.is_provisional && refresh->retries) || has_finished_loading(&facts, refresh->remote))
        return false;
    module_retain(region.module);
    arrput(refresh->regions, region);
    arrput(refresh->facts, facts);
    return true;
}

/* Shared memory and a memfd show as deleted files, and so does a library that was upgraded. */
static bool is_generated(struct remote remote, const struct map_entry *entry)
{
    if (!entry->inode)
        return strcmp(entry->name, "[vdso]") != 0 && strcmp(entry->name, "[vsyscall]") != 0;
    return entry->name[maps_length_without_deleted(entry->name)] &&
           !loaded_image_is_elf(remote, entry->header_address);
}

/* The mapping then shows the new file too, but return addresses still mean the old one. */
static bool seems_overwritten(const struct refresh *refresh, const struct map_entry *entry,
                              const struct mapped_file *file)
{
    return file->status.st_ctim.tv_sec >= proc_start_time(refresh->process) / SECOND &&
           !loaded_image_is_relocated(refresh->remote, entry->header_address);
}

static struct module *open_file(const struct address_space *space, const struct refresh *refresh,
                                const struct map_entry *entry, struct region_facts *facts)
{
    struct mapped_file file;
    mapped_file_find(&file, refresh->process, refresh->remote, entry);
    facts->kind = file.is_program ? CODE_PROGRAM : CODE_LIBRARY;
    facts->seems_overwritten =
        !file.is_program && file.handle >= 0 && seems_overwritten(refresh, entry, &file);
    struct module *module =
        module_set_open_file(space->modules, refresh->process, refresh->remote, entry, &file);
    if (!facts->seems_overwritten)
        return module;
    module_release(module);
    return module_set_placeholder(space->modules, file.path);
}

static void add_region(const struct address_space *space, struct refresh *refresh,
                       const struct map_entry *entry, uint64_t header_hash)
{
    struct code_region region = {.start = entry->start, .end = entry->end};
    struct region_facts facts = {
        CODE_JIT, entry->device, entry->inode, entry->file_offset, entry->header_address, 0,
        -1,       false,         false,
    };
    if (is_generated(refresh->remote, entry)) {
        region.module = module_set_placeholder(space->modules, "[jit]");
    } else {
        facts.kind = CODE_LIBRARY;
        facts.header_hash = header_hash;
        region.module = entry->inode
                            ? open_file(space, refresh, entry, &facts)
                            : module_set_open_special(space->modules, refresh->remote, entry);
        region.bias =
            module_bias(region.module, entry->start, entry->end - entry->start, entry->file_offset);
    }
    arrput(refresh->regions, region);
    arrput(refresh->facts, facts);
    refresh->found_new = true;
}

/* Only a process with generated code costs a descriptor. */
static void follow_jit(struct address_space *space, int process, bool retries)
{
    bool has_jit = false;
    array_each(facts, space->facts)
        has_jit |= facts->kind == CODE_JIT;
    if (!has_jit || (retries && space->is_jit_provisional))
        perf_map_source_release(TAKE(space->jit));
    if (has_jit && !space->jit && module_set_may_open(space->modules)) {
        uint64_t failures = blockage_failures();
        space->jit = perf_map_source_create(process);
        space->is_jit_provisional = failures != blockage_failures();
    }
    space->is_provisional |= space->jit && space->is_jit_provisional;
}

/* A read also fails when no proxy can be made, and no recovery follows that. */
static bool is_worth_retrying(const struct address_space *space)
{
    return space->is_provisional && (space->recoveries != blockage_recoveries() ||
                                     clock_now() - space->retried_at > RETRY_INTERVAL);
}

/* Whether any file's code is no longer where it was. */
static bool lost_file(const struct address_space *space, const struct code_region *now)
{
    array_each(old, space->regions) {
        const struct code_region *new =
            code_map_find((struct code_map){now, arrlenu(now)}, old->start);
        if (module_is_readable(old->module) &&
            (!new || new->module != old->module || new->bias.value != old->bias.value))
            return true;
    }
    return false;
}

bool address_space_refresh(struct address_space *space, pid_t tid)
{
    /* By the thread's id, since a leader that has exited shows no memory. */
    SCOPED(fd_close) int process = proc_open(tid);
    SCOPED(pointer_free) char *text = memory_files_read_maps(process);
    SCOPED(array_free) struct map_entry *entries = maps_parse_code(text);
    if (!entries)
        return false; /* it is exiting, or blocked: what we know still serves */

    fd_close(&space->mem_fd);
    space->mem_fd = remote_open_mem(space->pid, tid);
    if (space->mem_fd >= 0 && !module_set_may_open(space->modules))
        fd_close(&space->mem_fd);
    struct refresh refresh = {.process = process, .remote = address_space_remote(space, tid)};
    refresh.retries = !space->is_provisional || is_worth_retrying(space);
    if (refresh.retries) {
        space->recoveries = blockage_recoveries();
        space->retried_at = clock_now();
    }
    array_each(entry, entries) {
        refresh.remote.file =
            (struct remote_file){entry->device, entry->inode ? entry->name : NULL};
        uint64_t failures = blockage_failures();
        uint64_t header_hash = hash_header(refresh.remote, entry->header_address);
        if (keep_if_unchanged(space, &refresh, entry, header_hash, failures != blockage_failures()))
            continue;
        add_region(space, &refresh, entry, header_hash);
        arrlast(refresh.facts).is_provisional = failures != blockage_failures();
    }
    bool changed = refresh.found_new || arrlenu(refresh.regions) != arrlenu(space->regions);
    space->refreshed_at = clock_now();
    if (lost_file(space, refresh.regions))
        space->unmapped_at = space->refreshed_at;
    if (changed) {
        space->changed_at = space->refreshed_at;
        space->next_refresh_at = space->backoff_factor = 0;
    }
    forget_regions(space);
    space->last_confirmed_count = 0;
    space->regions = refresh.regions;
    space->facts = refresh.facts;
    space->is_provisional = false;
    array_each(facts, space->facts)
        space->is_provisional |= facts->is_provisional;
    follow_jit(space, process, refresh.retries);
    return changed;
}

bool address_space_refresh_sparingly(struct address_space *space, pid_t tid)
{
    if (clock_now() < space->next_refresh_at)
        return false;
    int64_t cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    if (address_space_refresh(space, tid))
        return true;
    space->next_refresh_at =
        clock_now() + space->backoff_factor * (clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
    space->backoff_factor = MIN(2 * space->backoff_factor + 1, LONGEST_BACKOFF_FACTOR);
    return false;
}

bool address_space_changed_since(struct address_space *space, pid_t tid, int64_t moment)
{
    if (space->refreshed_at < moment || is_worth_retrying(space))
        address_space_refresh_sparingly(space, tid);
    return space->changed_at > moment;
}

static bool confirm_all(const struct address_space *space, struct region_facts **batch,
                        size_t count, struct remote remote, int64_t round)
{
    char headers[REMOTE_MOST_PIECES][FILE_HEADER_SIZE];
    struct remote_piece pieces[REMOTE_MOST_PIECES] = {0};
    for (size_t i = 0; i < count; i++)
        pieces[i] = (struct remote_piece){
            batch[i]->header_address,
            {batch[i]->device, module_path(space->regions[batch[i] - space->facts].module)}};
    uint64_t failures = blockage_failures();
    size_t got = remote_read_pieces(remote, pieces, count, headers, FILE_HEADER_SIZE);
    bool all_hold = got == count || failures != blockage_failures(); /* blocked is not changed */
    for (size_t i = 0; all_hold && i < MIN(got, count); i++)
        all_hold = hash_bytes(headers[i], FILE_HEADER_SIZE) == batch[i]->header_hash &&
                   !has_finished_loading(batch[i], remote);
    for (size_t i = 0; !all_hold && i < count; i++)
        batch[i]->confirmed_round = round - 1;
    return all_hold;
}

bool address_space_confirms(struct address_space *space, pid_t tid, const struct walk *walk,
                            int64_t round)
{
    if (is_worth_retrying(space))
        return false;
    for (size_t frame = 0; frame < walk->depth;) {
        struct region_facts *batch[REMOTE_MOST_PIECES];
        size_t count = 0;
        for (; frame < walk->depth && count < REMOTE_MOST_PIECES; frame++) {
            struct region_facts *facts = &space->facts[walk->frames[frame].region];
            if (facts->header_hash && facts->confirmed_round != round) {
                facts->confirmed_round = round; /* taken back if the batch fails */
                batch[count++] = facts;
            }
        }
        if (count && !confirm_all(space, batch, count, address_space_remote(space, tid), round))
            return false;
        for (size_t i = 0; i < count; i++) {
            size_t next = space->last_confirmed_count++ % REMOTE_MOST_PIECES;
            space->last_confirmed[next] = (uint32_t)(batch[i] - space->facts);
        }
    }
    return true;
}

void address_space_confirm_ahead(struct address_space *space, pid_t tid, int64_t round)
{
    struct region_facts *batch[REMOTE_MOST_PIECES];
    size_t count = 0;
    for (size_t i = 0; i < MIN(space->last_confirmed_count, (size_t)REMOTE_MOST_PIECES); i++) {
        struct region_facts *facts = &space->facts[space->last_confirmed[i]];
        if (facts->confirmed_round != round) {
            facts->confirmed_round = round;
            batch[count++] = facts;
        }
    }
    if (count)
        confirm_all(space, batch, count, address_space_remote(space, tid), round);
}

int64_t address_space_changed_at(const struct address_space *space)
{
    return space->changed_at;
}

int64_t address_space_unmapped_at(const struct address_space *space)
{
    return space->unmapped_at;
}

bool address_space_is_provisional(const struct address_space *space)
{
    return space->is_provisional;
}

void address_space_note_slow(struct address_space *space)
{
    space->slow_until = clock_now() + SLOW_TIME;
}

bool address_space_was_slow(struct address_space *space)
{
    if (!remote_is_readable(address_space_remote(space, 0)))
        address_space_note_slow(space);
    return space->slow_until && clock_now() < space->slow_until;
}

void address_space_bar_stops(struct address_space *space)
{
    space->no_stops_until = clock_now() + BARRED_TIME;
}

bool address_space_allows_stops(const struct address_space *space)
{
    return remote_is_readable(address_space_remote(space, 0)) &&
           (!space->no_stops_until || clock_now() >= space->no_stops_until);
}
