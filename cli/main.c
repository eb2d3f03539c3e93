/* Picks the command. A first word that is none is a target for a short recording. */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/scope.h"
#include "cli/cli.h"
#include "sampler/target/lookup.h"

const char *argp_program_version = "stacktap " STACKTAP_VERSION;

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *purpose;
} commands[] = {
    {"record", record_command, "sample a process, or run a command and sample it"},
    {"dump", dump_command, "say why a process is stuck, and show every thread's stack"},
    {"top", top_command, "show live which functions and threads take the time"},
    {"flamegraph", flamegraph_command, "draw saved stacks as an SVG flame graph"},
    {"convert", convert_command, "merge and filter saved profiles, and change their format"},
    {"diff", diff_command, "compare two profiles: what grew, shrank or vanished"},
    {"report", report_command, "list where the time went: functions, callers, callees, lines"},
    {"daemon", daemon_command, "sample processes all the time, into a directory"},
    {"serve", serve_command, "show a daemon's directory in a browser, and to pprof scrapers"},
};

static void print_help(FILE *stream)
{
    fputs("Usage: stacktap TARGET [OPTION...]\n"
          "       stacktap COMMAND [OPTION...] [ARGUMENT...]\n"
          "Shows where a running process spends its time. TARGET is a PID or a process name;\n"
          "on its own it is sampled for 10 s, and a flame graph is written.\n\n"
          "Commands:\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-12s%s\n", commands[i].name, commands[i].purpose);
    fputs("\nRun 'stacktap COMMAND --help' for a command's options and examples.\n", stream);
}

static bool may_be_target(const char *word)
{
    if (word[0] == '-' || lookup_is_pid(word))
        return true;
    SCOPED(array_free) pid_t *matches = lookup_name(word);
    return matches != NULL;
}

int main(int argc, char **argv)
{
    argp_err_exit_status = EXIT_USAGE;
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
        strcmp(argv[1], "help") == 0) {
        print_help(stdout);
        return EXIT_DONE;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(argv[1], commands[i].name) == 0) {
            SCOPED(pointer_free) char *name = memory_format("stacktap %s", commands[i].name);
            argv[1] = name;
            return commands[i].run(argc - 1, argv + 1);
        }
    }
    /* A mistyped command would else be reported only as a missing process. */
    if (!may_be_target(argv[1]))
        cli_say("'%s' is not a command; 'stacktap --help' lists them", argv[1]);
    return record_briefly_command(argc, argv);
}
