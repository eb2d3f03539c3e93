#include "tests/harness/javas.h"

#include "tests/harness/require.h"

/* The folder that has bin/javac. */
static const char *home(void)
{
    require_x86_64();
    require_tool("javac");
    return run_ok(
               "printf %%s \"$(dirname \"$(dirname \"$(realpath \"$(command -v javac)\")\")\")\"")
        .out;
}

int java_release(void)
{
    require_tool("java");
    return (int)strtol(
        run_ok("java -version 2>&1 | sed -En 's/.* version \"(1\\.)?([0-9]+).*/\\2/p'").out, NULL,
        10);
}

const char *java_command(const char *options, const char *scene)
{
    const char *sources = test_source("tests/targets/java/shop");
    const char *classes =
        run_ok("printf %s/java-%%s $({ echo %s; cat %s/*; } | md5sum | cut -c -16)",
               test_built("tests"), home(), sources)
            .out;
    run_ok("flock %s.lock sh -c 'test -d $0 || { mkdir -p $0.new && "
           "javac -encoding UTF-8 -d $0.new %s/*.java && mv $0.new $0; }' %s",
           classes, sources, classes);
    return test_format("java -Xmx64m %s -cp %s shop.Scenes %s", options, classes, scene);
}

struct child java_start(const char *options, const char *scene)
{
    return target_start(java_command(options, scene));
}

const char *java_includes(void)
{
    return test_format("-I%s/include -I%s/include/linux", home(), home());
}
