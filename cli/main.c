/* Picks the command. If the first word is not a command, it is a target to record briefly. */
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/scope.h"
#include "cli/cli.h"
#include "target/live/lookup.h"

const char *argp_program_version = "stacktap " STACKTAP_VERSION;

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *purpose;
} commands[] = {
    {"record", record_command, "sample a process, or run a command and sample it"},
    {"dump", dump_command, "say why a process is stuck, and show every thread's stack"},
    {"top", top_command, "show live which processes, functions and threads take the time"},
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
    fputs("\nExamples:\n"
          "  stacktap top\n"
          "  stacktap 1234\n"
          "  stacktap dump postgres --all\n"
          "  stacktap record -o build.svg -- make -j8\n\n"
          "Run 'stacktap COMMAND --help' for a command's options and examples, and\n"
          "'stacktap --version' for the version.\n",
          stream);
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(name, commands[i].name) == 0)
            return &commands[i];
    return NULL;
}

static int run(const struct command *command, int argc, char **argv)
{
    SCOPED(pointer_free) char *name = memory_format("stacktap %s", command->name);
    argv[0] = name;
    return command->run(argc, argv);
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
    cli_occupy_closed_streams();
    argp_err_exit_status = EXIT_USAGE;
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    bool is_help = strcmp(argv[1], "help") == 0;
    const struct command *command = find_command(argv[is_help && argc > 2 ? 2 : 1]);
    if (command)
        return is_help ? run(command, 2, (char *[]){NULL, (char[]){"--help"}, NULL})
                       : run(command, argc - 1, argv + 1);
    if (is_help || strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_help(stdout);
        return EXIT_DONE;
    }
    /* Otherwise a mistyped command would be reported only as a missing process. */
    if (!may_be_target(argv[1]))
        cli_say("'%s' is not a command; 'stacktap --help' lists them", argv[1]);
    return record_briefly_command(argc, argv);
}
