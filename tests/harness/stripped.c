#include "tests/harness/stripped.h"

#include "tests/harness/child.h"
#include "tests/harness/test.h"

const char *stripped_build(const char *flags)
{
    return run_ok("gcc -D_GNU_SOURCE -g -O1 -Wl,--build-id %s -o full '%s' && mkdir -p bin && "
                  "objcopy --only-keep-debug full kept.debug && "
                  "objcopy --strip-all --add-gnu-debuglink=kept.debug full bin/app && "
                  "readelf -n full | awk '/Build ID/ {printf \"%%s\", $3}'",
                  flags, test_source("tests/targets/secret.c"))
        .out;
}
