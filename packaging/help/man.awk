# man.awk TABLE TEMPLATE: puts the commands of tabulate.awk's table into the man page.

BEGIN { FS = "\t" }

# awks disagree on what a backslash means in gsub()'s replacement.
function replaced(text, old, new,    done, at) {
    for (done = ""; (at = index(text, old)); text = substr(text, at + 1))
        done = done substr(text, 1, at - 1) new
    return done text
}

function escaped(text) {
    text = replaced(replaced(text, "\\", "\\e"), "-", "\\-")
    return "\\&" replaced(replaced(text, "'", "\\(aq"), "^", "\\(ha")
}

function add(lines) { commands = commands lines "\n" }

function add_option(    names) {
    names = ($3 == "-" ? "" : "\\fB" escaped($3) "\\fR, ") "\\fB" escaped($4) "\\fR"
    add(".TP\n" names ($5 == "-" ? "" : "=\\fI" escaped($5) "\\fR") "\n" escaped($7))
}

NR == FNR {
    if ($1 == "command") {
        add(".SH STACKTAP " toupper($2))
        overview = overview ".TP 12\n.B " $2 "\n" escaped($3) "\n"
    } else if ($1 == "usage") {
        add("\\fB" escaped($3) "\\fR\n.br")
    } else if ($1 == "text") {
        add(".PP\n" escaped($3))
    } else if ($1 == "heading") {
        add(".SS " escaped($3))
    } else if ($1 == "option" && $4 !~ /^--(help|usage|version)$/) {
        add_option()
    } else if ($1 == "example") {
        add((previous == "example" ? "" : ".SS Examples\n") ".EX\n" escaped($3) "\n.EE")
    }
    previous = $1
    next
}

/^@OVERVIEW@$/ { printf "%s", overview; next }
/^@COMMANDS@$/ { printf "%s", commands; next }
{ sub(/@VERSION@/, version); print }
