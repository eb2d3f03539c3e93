#include "target/address_space.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/change_guard.h"
#include "base/duration.h"
#include "target/address_space_state.h"
#include "target/code_origin.h"
#include "target/live/memory_files.h"
#include "target/live/proc.h"

/* After a refresh that found nothing, wait up to this many times its cost. The wait grows from
 * nothing, since one such refresh is usual just before an execve() brings new code. */
enum { LONGEST_BACKOFF_FACTOR = 100 };

/* A process that held its memory-map lock for long will probably do so again. */
#define SLOW_TIME (30 * SECOND)

/* Each try costs all other targets the time that the tracer waits. */
#define BARRED_TIME SECOND

enum { MOST_VACANCIES = 64 };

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
    arrfree(space->vacancies);
    perf_map_source_release(space->jit);
    if (!space->source)
        fd_close(&space->mem_fd);
    free(space);
}

struct code_map address_space_code(const struct address_space *space)
{
    return (struct code_map){space->regions, arrlenu(space->regions)};
}

bool address_space_peek_code(const struct address_space *space, struct code_map *code)
{
    if (!space->is_changing)
        *code = address_space_code(space);
    return !space->is_changing;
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

/* What one refresh works with. */
struct refresh {
    int process;
    struct remote remote;
    size_t next_old; /* both lists are sorted, so one pass pairs them */
    struct code_region *regions;
    struct region_facts *facts;
    struct code_origin_cache origins;
    bool found_new, retries;
};

static bool keep_if_unchanged(const struct address_space *space, struct refresh *refresh,
                              const struct map_entry *entry)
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
        !region_facts_still_match(&facts, refresh->remote) ||
        (facts.is_provisional && refresh->retries) ||
        region_facts_finished_loading(&facts, refresh->remote))
        return false;
    if (facts.doubted_until && !facts.print.header_address && entry->header_address)
        return false; /* it was half loaded */
    module_retain(region.module);
    facts.is_new = false;
    arrput(refresh->regions, region);
    arrput(refresh->facts, facts);
    return true;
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
    facts->print.header_hash = file.header_hash;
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

/* `before` is the code's hash from before its file was opened. If that or the header has changed
 * since, the print is made to match nothing. */
static void add_code_hash(struct fingerprint *print, struct remote remote, uint64_t address,
                          bool was_read, uint64_t before)
{
    print->code_address = address;
    print->code_hash = code_proof_hash(remote, address);
    if ((was_read && before != print->code_hash) ||
        code_proof_hash(remote, print->header_address) != print->header_hash)
        print->code_hash = ~print->code_hash;
}

static void add_region(const struct address_space *space, struct refresh *refresh,
                       const struct code_entry *entry)
{
    const struct map_entry *own = &entry->own;
    struct code_origin origin = code_origin_find(&refresh->origins, refresh->remote, entry);
    struct code_region region = {.start = own->start, .end = own->end};
    struct region_facts facts = {origin.is_generated ? CODE_JIT : CODE_LIBRARY,
                                 origin.file.device,
                                 own->inode,
                                 own->file_offset,
                                 {.header_address = origin.file.header_address},
                                 .confirmed_round = -1,
                                 .is_new = true};
    uint64_t code_hash =
        space->vacancies && !origin.is_generated ? code_proof_hash(refresh->remote, own->start) : 0;
    if (origin.is_generated) {
        region.module = module_set_placeholder(space->modules, "[jit]");
    } else {
        region.module = origin.file.inode
                            ? open_file(space, refresh, &origin.file, &facts)
                            : module_set_open_special(space->modules, refresh->remote, own);
        region.bias = origin.is_copy
                          ? origin.bias
                          : module_bias_by_header(region.module, own->start, own->end - own->start,
                                                  own->file_offset, own->header_address);
    }
    if (facts.kind == CODE_LIBRARY && facts.print.header_hash && !*module_build_id(region.module))
        add_code_hash(&facts.print, refresh->remote, own->start, space->vacancies, code_hash);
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

/* Notes the files whose code is no longer where it was, and says whether there are any. */
static bool note_lost_files(struct address_space *space, const struct code_region *now)
{
    bool has_lost = false, has_new_program = false;
    array_each(old, space->regions) {
        const struct region_facts *facts = &space->facts[old - space->regions];
        const struct code_region *new =
            code_map_find((struct code_map){now, arrlenu(now)}, old->start);
        if (!module_is_readable(old->module) ||
            (new &&new->module == old->module &&new->bias.value == old->bias.value))
            continue;
        has_lost = true;
        has_new_program |= facts->kind == CODE_PROGRAM;
        if (arrlenu(space->vacancies) == MOST_VACANCIES)
            arrdel(space->vacancies, 0);
        arrput(space->vacancies, ((struct vacancy){old->start, old->end, space->refreshed_at}));
    }
    if (has_new_program)
        arrfree(space->vacancies);
    return has_lost;
}

static void note_reuse(struct address_space *space, const struct code_region *region,
                       struct region_facts *facts)
{
    array_each(vacancy, space->vacancies)
        if (facts->kind == CODE_LIBRARY && vacancy->start < region->end &&
            vacancy->end > region->start && is_lately(vacancy->left_at))
            address_space_doubt(space, facts);
}

static void replace_regions(struct address_space *space, const struct refresh *refresh)
{
    CHANGING(&space->is_changing);
    forget_regions(space);
    space->last_confirmed_count = 0;
    space->regions = refresh->regions;
    space->facts = refresh->facts;
}

bool address_space_refresh(struct address_space *space, pid_t tid)
{
    /* By the thread's id, since a leader that has exited shows no memory. */
    SCOPED(fd_close) int process = proc_open(tid);
    SCOPED(pointer_free) char *text = memory_files_read_maps(process);
    SCOPED(array_free) struct code_entry *entries = maps_parse_code(text);
    if (!entries)
        return false; /* it is exiting, or blocked: what we know still serves */

    fd_close(&space->mem_fd);
    space->mem_fd = remote_open_mem(space->pid, tid);
    if (space->mem_fd >= 0 && !module_set_may_open(space->modules))
        fd_close(&space->mem_fd);
    struct refresh refresh = {.process = process, .remote = address_space_remote(space, tid)};
    refresh.retries = !space->is_provisional || address_space_is_worth_retrying(space);
    if (refresh.retries) {
        space->recoveries = blockage_recoveries();
        space->retried_at = clock_now();
    }
    array_each(entry, entries) {
        refresh.remote.file =
            (struct remote_file){entry->own.device, entry->own.inode ? entry->own.name : NULL};
        uint64_t failures = blockage_failures();
        if (keep_if_unchanged(space, &refresh, &entry->own))
            continue;
        add_region(space, &refresh, entry);
        arrlast(refresh.facts).is_provisional = failures != blockage_failures();
    }
    bool changed = refresh.found_new || arrlenu(refresh.regions) != arrlenu(space->regions);
    space->refreshed_at = clock_now();
    if (note_lost_files(space, refresh.regions))
        space->unmapped_at = space->refreshed_at;
    array_each(facts, refresh.facts)
        if (facts->is_new)
            note_reuse(space, &refresh.regions[facts - refresh.facts], facts);
    if (changed) {
        space->changed_at = space->refreshed_at;
        space->next_refresh_at = space->backoff_factor = 0;
    }
    replace_regions(space, &refresh);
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
    if (space->refreshed_at < moment || address_space_is_worth_retrying(space))
        address_space_refresh_sparingly(space, tid);
    return space->changed_at > moment;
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
