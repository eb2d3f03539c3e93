#include "tests/harness/pythons.h"

#include "base/memory.h"
#include "tests/harness/require.h"

const char *python_program(void)
{
    const char *program = getenv("STACKTAP_TEST_PYTHON") ?: "/usr/bin/python3";
    require_tool(program);
    return program;
}

struct child python_start(const char *scene)
{
    return target_start(
        test_format("%s %s %s", python_program(), test_source("tests/targets/scenes.py"), scene));
}

void python_require_gil(void)
{
    if (run("%s -VV | grep free-threading", python_program()).status == 0)
        test_skip("this build has no GIL");
}
