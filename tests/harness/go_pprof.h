/* Go's own reader of pprof files. It is built once, into a cache that the tests share. */
#pragma once

#include "tests/harness/child.h"
#include "tests/harness/test.h"

static inline struct result go_pprof(const char *arguments)
{
    return run_ok("GOCACHE=%s/go-cache GOPROXY=off GOTOOLCHAIN=local HOME=$PWD go tool pprof "
                  "-nodefraction=0 %s",
                  test_built("tests"), arguments);
}
