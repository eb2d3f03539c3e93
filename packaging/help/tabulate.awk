# Reads one command's unwrapped --help. Each row is a kind, the command, and these, between tabs:
#
#     usage     a line of the synopsis
#     operand   how to complete the command's operands
#     text      a paragraph
#     heading   the title of the options that follow
#     option    short name, long name, value's name, how to complete the value, meaning
#     example   a command line
#
# A field with nothing to say holds "-", since shells merge neighbouring tabs.

BEGIN {
    OFS = "\t"
    # By the name that --help gives the value. A test compares each list with the program's own.
    completion["FILE"] = completion["FILE.svg"] = "files"
    completion["DIR"] = "directories"
    completion["PID"] = "pids"
    completion["NAME|PID"] = "processes"
    completion["GROUP"] = "groups"
    completion["USER"] = "users"
    completion["FORMAT"] = "words svg pprof folded speedscope trace callgrind"
    completion["WHICH"] = "words running all never"
    completion["FRAMES"] = "words mixed native language all"
    completion["MODE"] = "words wall cpu queued runnable wait blame"
    completion["COLOUR"] = "words yellow blue green grey"
    completion["PALETTE"] = "words hot mem io wakeup chain java js perl red green blue aqua " \
        "yellow purple orange"
}

function trimmed(text) {
    gsub(/^ +| +$/, "", text)
    return text
}

function print_option(    short, names, value) {
    short = $1 ~ /,$/ ? substr($1, 1, 2) : "-"
    value = split(short == "-" ? $1 : $2, names, "=") > 1 ? names[2] : "-"
    print "option", command, short, names[1], value, value in completion ? completion[value] : "-",
        trimmed(substr($0, 60))
}

NR == 1 {
    live = command == "dump" ? "processes-or-files" : "processes"
    print "operand", command, /TARGET/ ? live : / DIR$/ ? "directories" : "files"
}

/^(Usage|  or):/ { sub(/^[^:]*: */, ""); print "usage", command, $0; next }
/^Examples:/ { in_examples = 1; next }
/^ *$/ { next }
in_examples { print "example", command, trimmed($0); next }
/^ +(-., )?--/ { print_option(); next }
/^ [^ ].*:$/ { sub(/:$/, ""); print "heading", command, trimmed($0); next }
/^[^ ]/ { print "text", command, $0; next }
{ print "stacktap " command " --help has a line of no known shape: " $0 >"/dev/stderr"; exit 1 }
