#include "profile/formats/foreign.h"

#include <elf.h>
#include <fnmatch.h>
#include <zstd.h>

#include "base/array.h"

#define MAGIC(bytes) bytes, sizeof(bytes) - 1

static bool starts_with(const char *bytes, size_t size, const char *magic, size_t magic_size)
{
    return size >= magic_size && memcmp(bytes, magic, magic_size) == 0;
}

static bool is_core(const char *bytes, size_t size)
{
    Elf64_Half type = ET_CORE;
    return size >= EI_NIDENT + sizeof type && starts_with(bytes, size, MAGIC(ELFMAG)) &&
           memcmp(bytes + EI_NIDENT, &type, sizeof type) == 0;
}

static bool is_zstd_core(const char *bytes, size_t size)
{
    char start[sizeof(Elf64_Ehdr)];
    ZSTD_outBuffer out = {start, sizeof start, 0};
    ZSTD_DStream *stream = ZSTD_createDStream();
    if (!stream)
        memory_exhausted();
    ZSTD_decompressStream(stream, &out, &(ZSTD_inBuffer){bytes, size, 0});
    ZSTD_freeDStream(stream);
    return is_core(start, out.pos);
}

char *foreign_describe_binary(const char *bytes, size_t size, const char *name)
{
    /* The file's name goes between `before` and `after`, if there is an `after`. */
    static const struct {
        const char *magic;
        size_t size;
        const char *before, *after;
    } kinds[] = {
        {MAGIC("PERFILE2"), "is a perf.data file; print it as text: perf script -i ",
         " | stacktap report -"},
        {MAGIC("2ELIFREP"), "is a perf.data file; print it as text: perf script -i ",
         " | stacktap report -"},
        {MAGIC(ELFMAG), "is a program or a library; to sample it, run: stacktap record -- ", ""},
        {MAGIC("\x28\xb5\x2f\xfd"), "is compressed by zstd; unpack it first: zstd -dc ", ""},
        {MAGIC("\xfd\x37zXZ"), "is compressed by xz; unpack it first: xz -dc ", ""},
        {MAGIC("\x04\x22\x4d\x18"), "is compressed by lz4; unpack it first: lz4 -dc ", ""},
        {MAGIC("BZh91AY&SY"), "is compressed by bzip2; unpack it first: bzip2 -dc ", ""},
        {MAGIC("PK\3\4"), "is a zip archive; unpack it first: unzip ", ""},
        {MAGIC("FLR\0"), "is a Java flight recording; fold it: jfrconv -o collapsed ", ""},
        {MAGIC("\xff\xfe"), "is UTF-16 text; convert it: iconv -f UTF-16 -t UTF-8 ", ""},
        {MAGIC("\xfe\xff"), "is UTF-16 text; convert it: iconv -f UTF-16 -t UTF-8 ", ""},
        {MAGIC("\x89PNG"), "is a picture; give the profile that it was drawn from", NULL},
    };
    if (is_core(bytes, size) ||
        (starts_with(bytes, size, MAGIC("\x28\xb5\x2f\xfd")) && is_zstd_core(bytes, size)))
        return memory_format("is a core file, not a profile; to see its stacks, run: "
                             "stacktap dump %s%s",
                             strchr(name, '/') ? "" : "./", name);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (starts_with(bytes, size, kinds[i].magic, kinds[i].size))
            return memory_format("%s%s%s", kinds[i].before, kinds[i].after ? name : "",
                                 kinds[i].after ? kinds[i].after : "");
    return NULL;
}

#define SOURCE "give the profile that it was made from, such as the .pb.gz file"
#define FOLD_WITH(script) "fold it with FlameGraph's " script
#define BPFTRACE "bpftrace's maps", FOLD_WITH("stackcollapse-bpftrace.pl"), true
#define JSTACK "a Java thread dump", FOLD_WITH("stackcollapse-jstack.pl"), false
#define GO_TEXT \
    "one of Go's text profiles", "fetch it again without ?debug=, or write it with debug 0", false
#define OUR_DUMP \
    "a dump of stacktap's", "for a profile, run: stacktap record PID -o FILE.pb.gz", true
#define OUR_REPORT "a report of stacktap's", SOURCE, false
#define JSON "JSON", SOURCE, false

static const struct foreign_text texts[] = {
    {"Attaching [0-9]* probe*", BPFTRACE},
    {"Attached [0-9]* probe*", BPFTRACE},
    {"@*\\[", BPFTRACE},
    {"@*\\[*]: [0-9]*", BPFTRACE},
    {"Sampling at [0-9]* Hertz*", "the output of BCC's profile", "run that with -f", true},
    {"Tracing off-CPU time*", "the output of BCC's offcputime", "run that with -f", true},
    {"CPU *ID *FUNCTION:NAME", "DTrace's stacks", FOLD_WITH("stackcollapse.pl"), false},
    {"Full thread dump *", JSTACK},
    {"\"*\" *prio=[0-9]*", JSTACK},
    {"\tat *.*(*)", "Java's stack traces", FOLD_WITH("stackcollapse-jstack.pl"), false},
    {"* profile: total [0-9]*", GO_TEXT},
    {"heap profile: *@ heap/*", GO_TEXT},
    {"--- contention:", GO_TEXT},
    {"--- mutex:", GO_TEXT},
    {"goroutine [0-9]*\\[*]:", "a dump of goroutines",
     "fetch /debug/pprof/goroutine without ?debug=", false},
    {"heap profile: *@ *", "a heap profile of gperftools",
     "convert it: pprof -proto PROGRAM FILE >FILE.pb.gz", false},
    {"--- Execution profile ---", "async-profiler's text", "run that with -o collapsed", false},
    {"Python v[0-9].*", "a dump of py-spy's", "run: py-spy record --format raw", false},
    {"# Samples: * of event*", "the output of perf report", "give that of perf script", false},
    {"*Performance counter stats for*", "the output of perf stat",
     "run perf record -g, and give the output of perf script", false},
    {"# tracer: *", "ftrace's output", "run perf record -g, and give the output of perf script",
     true},
    {"# callgrind format", "a callgrind file", "open it in KCachegrind, or " SOURCE, false},
    {"# TYPE * *", "Prometheus metrics", "they hold no stacks", false},
    {"Process [0-9]*, [0-9]* thread*", OUR_DUMP},
    {"[0-9]* sample* at [0-9]* Hz*", OUR_REPORT},
    {"  self  * total  *function*", OUR_REPORT},
    {"Before: *, [0-9]*", OUR_REPORT},
    {"<?xml *", "an SVG or other XML", SOURCE, false},
    {"<svg*", "an SVG", SOURCE, false},
    {"<!DOCTYPE *", "a web page", "if it is a server's answer, check the URL", false},
    {"<html*", "a web page", "if it is a server's answer, check the URL", false},
    {" *\"*\": *,", JSON},
    {"{\"*\":*", JSON},
    {"\\[{*", JSON},
    {"   *[0-9] [a-zA-Z_]*[a-z],[a-zA-Z_]*", "pt-pmp's summary",
     "give the backtraces themselves, which pt-pmp -k FILE keeps", false},
};

const struct foreign_text *foreign_find_text(const char *line)
{
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (fnmatch(texts[i].pattern, line, 0) == 0)
            return &texts[i];
    return NULL;
}
