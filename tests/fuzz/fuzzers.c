#include "tests/fuzz/fuzzers.h"

#include <elf.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/random.h"
#include "base/text.h"
#include "flamegraph/flamegraph.h"
#include "inspect/core_dump.h"
#include "profile/formats/folded.h"
#include "profile/formats/pprof.h"
#include "profile/formats/saved.h"
#include "profile/formats/speedscope.h"
#include "profile/formats/trace_event.h"
#include "profile/merge.h"
#include "profile/time_order.h"
#include "report/dump_report.h"
#include "symbolize/demangle.h"
#include "symbolize/perf_map.h"
#include "symbolize/symbolizer.h"
#include "target/core/core_notes.h"
#include "target/live/maps.h"
#include "target/loaded_image.h"
#include "unwind/expression.h"
#include "unwind/frame_size.h"
#include "unwind/unwinder.h"

enum { STACK_ADDRESS = 0x7000000, STACK_WORDS = 256, ADDRESSES_TRIED = 24, MOST_OPERATIONS = 64 };

static char *as_text(const uint8_t *bytes, size_t size)
{
    char *text = memory_allocate(size + 1, 1);
    return size ? memcpy(text, bytes, size) : text;
}

static int as_file(const uint8_t *bytes, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd < 0 || pwrite(fd, bytes, size, 0) != (ssize_t)size)
        abort();
    return fd;
}

static uint64_t address_within(struct module_code code, uint64_t *random)
{
    return code.start.value + random_next(random) % MAX(1, code.end.value - code.start.value);
}

/* A stack of return addresses and frame pointers, so that walks go on for a while. */
static struct snapshot invent_thread(uint64_t stack[STACK_WORDS], struct module_code code,
                                     uint64_t *random)
{
    for (size_t i = 0; i < STACK_WORDS; i++)
        stack[i] = random_next(random) % 2
                       ? address_within(code, random)
                       : STACK_ADDRESS + (i + random_next(random) % 8) * sizeof *stack;
    struct snapshot snapshot = {
        .ranges = {{STACK_ADDRESS, STACK_WORDS * sizeof *stack, (const unsigned char *)stack}},
        .range_count = 1,
    };
    bool is_blocked = random_next(random) % 2;
    for (unsigned number = 0; !is_blocked && number < REGISTER_COUNT; number++)
        registers_set(&snapshot.registers, number, STACK_ADDRESS + number * 16);
    registers_set(&snapshot.registers, REGISTER_SP, STACK_ADDRESS);
    registers_set(&snapshot.registers, REGISTER_PC, address_within(code, random));
    return snapshot;
}

static void feed_elf(const uint8_t *bytes, size_t size)
{
    struct module *module = module_create(as_file(bytes, size), "/input");
    struct module_code code = module_code(module);
    struct code_region region = {code.start.value, code.end.value, {0}, module};
    OWNED(symbolizer) *symbolizer = symbolizer_create(module, NULL);
    OWNED(unwinder) *unwinder = unwinder_create_in_worker();
    uint64_t random = 1, stack[STACK_WORDS];
    for (int i = 0; i < ADDRESSES_TRIED; i++) {
        const struct named_frame *frames;
        if (symbolizer_find(symbolizer, (struct file_address){address_within(code, &random)},
                            &frames) == 0 ||
            !frames->name)
            abort();
        struct snapshot snapshot = invent_thread(stack, code, &random);
        if (unwinder_walk(unwinder, (struct code_map){&region, 1}, &snapshot).end ==
            WALK_NOT_RECORDED)
            abort();
    }
    module_release(module);
}

static void feed_loaded_image(const uint8_t *bytes, size_t size)
{
    struct remote own = {getpid(), -1, .is_direct = true};
    if (!loaded_image_is_elf(own, (uintptr_t)bytes) || size < sizeof(Elf64_Ehdr))
        return;
    loaded_image_is_relocated(own, (uintptr_t)bytes);
    module_release(loaded_image_rebuild(own, (uintptr_t)bytes, "/input"));
}

static void feed_expression(const uint8_t *bytes, size_t size)
{
    /* Each operation is its code and two operands, of which most are small. */
    enum { OPERATION_SIZE = 10 };
    Dwarf_Op operations[MOST_OPERATIONS] = {0};
    size_t count = MIN(size / OPERATION_SIZE, (size_t)MOST_OPERATIONS);
    for (size_t i = 0; i < count; i++, bytes += OPERATION_SIZE) {
        operations[i] =
            (Dwarf_Op){.atom = bytes[0], .number2 = (uint64_t)(int8_t)bytes[1], .offset = 3 * i};
        memcpy(&operations[i].number, bytes + 2, sizeof operations[i].number);
    }
    uint64_t random = 2, stack[STACK_WORDS], cfa = STACK_ADDRESS + 64, result;
    struct snapshot snapshot = invent_thread(stack, (struct module_code){0}, &random);
    struct expression_frame frame = {
        .registers = &snapshot.registers, .memory = &snapshot, .cfa = &cfa};
    expression_evaluate(operations, count, &frame, &result);
}

static void feed_code(const uint8_t *bytes, size_t size)
{
    struct code_reader code = {.bytes = bytes, .size = size};
    struct frame_size frame =
        frame_size_at(&code, (struct function_range){{0}, {size}}, (struct file_address){size / 2});
    if (frame.least > frame.most)
        abort();
}

static void feed_symbol(const uint8_t *bytes, size_t size)
{
    SCOPED(pointer_free) char *symbol = as_text(bytes, size);
    SCOPED(pointer_free) char *name = demangle(symbol);
    SCOPED(pointer_free) char *clean = text_clean(name);
    SCOPED(pointer_free) char *cleaned_again = text_clean(clean);
    if (strcmp(clean, cleaned_again) != 0)
        abort();
}

static void feed_maps(const uint8_t *bytes, size_t size)
{
    SCOPED(pointer_free) char *text = as_text(bytes, size);
    SCOPED(array_free) struct code_entry *entries = maps_parse_code(text);
    array_each(entry, entries)
        if (strchr(entry->own.name, '\n'))
            abort();
}

static void feed_perf_map(const uint8_t *bytes, size_t size)
{
    SCOPED(fd_close) int fd = as_file(bytes, size);
    struct error error;
    OWNED(perf_map) *map = perf_map_read(fd, NULL, &error);
    for (uint64_t address = 0xfff; map && address < 0x1100; address += 0x10) {
        const char *name = perf_map_find(map, address);
        if (name && strchr(name, '\n'))
            abort();
    }
}

static void feed_folded(const uint8_t *bytes, size_t size)
{
    SCOPED(fd_close) int fd = as_file(bytes, size);
    SCOPED(stream_close) FILE *nowhere = fopen("/dev/null", "we");
    struct error error;
    OWNED(profile) *profile = saved_read(fd, "input", &(struct folded_options){0}, NULL, &error);
    if (!profile)
        return;
    OWNED(view) *view = view_create(profile, &(struct view_options){0}, &error);
    folded_write(nowhere, view);
    flamegraph_write(nowhere, view, &flamegraph_defaults);
}

/* A merge loses the order, so a profile is cut and exported before that. */
static void export_in_order(struct profile *profile)
{
    if (!time_order_is_kept(profile))
        return;
    time_order_cut(profile, profile->duration / 4, profile->duration);
    struct error error;
    OWNED(view) *view = view_create(profile, &(struct view_options){.mode = VIEW_BLAME}, &error);
    SCOPED(stream_close) FILE *nowhere = fopen("/dev/null", "we");
    pprof_write(nowhere, profile, NULL);
    trace_event_write(nowhere, view, NULL);
    speedscope_write(nowhere, view, NULL);
}

static void feed_saved(const uint8_t *bytes, size_t size)
{
    SCOPED(merge_clear) struct merge merge = {0};
    struct error error;
    for (int copy = 0; copy < 2; copy++) {
        SCOPED(fd_close) int fd = as_file(bytes, size);
        struct profile *profile =
            saved_read(fd, "input", &(struct folded_options){0}, NULL, &error);
        if (!profile)
            return;
        if (copy)
            export_in_order(profile);
        merge_add(&merge, profile);
    }
    OWNED(profile) *merged = merge_finish(&merge);
    OWNED(view) *view = view_create(merged, &(struct view_options){.lines = true}, &error);
    SCOPED(stream_close) FILE *nowhere = fopen("/dev/null", "we");
    pprof_write(nowhere, merged, NULL);
    folded_write(nowhere, view);
    flamegraph_write(nowhere, view, &flamegraph_defaults);
}

static void feed_core(const uint8_t *bytes, size_t size)
{
    struct error error;
    OWNED(core_file) *file = core_file_open(as_file(bytes, size), &error);
    SCOPED(core_notes_clear) struct core_notes notes = {0};
    if (!file || !core_notes_read(&notes, file, &error))
        return;
    array_each(thread, notes.threads) {
        uint64_t sp = thread->stopped.registers.values[REGISTER_SP];
        unsigned char first[5000], again[sizeof first];
        core_file_expect(file, sp, sizeof first);
        size_t got = core_file_read_memory(file, sp, first, sizeof first);
        if (core_file_size(file) > file->whole_size ||
            memcmp(first, again, MIN(got, core_file_read_memory(file, sp, again, got))) != 0)
            abort();
    }
}

/* Much slower than the parser alone, since it starts workers. */
static void feed_core_dump(const uint8_t *bytes, size_t size)
{
    SCOPED(fd_close) int fd = as_file(bytes, size);
    SCOPED(pointer_free) char *path = memory_format("/proc/self/fd/%d", fd);
    struct error error;
    OWNED(dump) *dump = core_dump_read(&(struct core_request){.path = path},
                                       &(struct dump_collect_options){0}, &error);
    SCOPED(stream_close) FILE *nowhere = fopen("/dev/null", "we");
    if (!dump)
        return;
    dump_report_text(nowhere, dump, (struct dump_style){0});
    dump_report_json(nowhere, dump);
}

const struct fuzzer fuzzers[] = {
    {"elf", feed_elf},
    {"loaded-image", feed_loaded_image},
    {"expression", feed_expression},
    {"code", feed_code},
    {"symbol", feed_symbol},
    {"maps", feed_maps},
    {"perf-map", feed_perf_map},
    {"folded", feed_folded},
    {"saved", feed_saved},
    {"perf-script", feed_saved},
    {"backtraces", feed_saved},
    {"core", feed_core},
    {"core-dump", feed_core_dump},
};
const size_t fuzzer_count = COUNT_OF(fuzzers);

const struct fuzzer *fuzzer_named(const char *name)
{
    for (size_t i = 0; i < fuzzer_count; i++)
        if (strcmp(name, fuzzers[i].name) == 0)
            return &fuzzers[i];
    return NULL;
}
