# Completion of stacktap for bash. It works with or without the package bash-completion.
# shellcheck shell=bash

# The rows are described in packaging/help/tabulate.awk, in stacktap's source.
_stacktap_table() {
    cat <<'END'
@TABLE@
END
}

# Splits the line into `words`, of which the last is being typed. COMP_WORDS would split at = and :
# too. Fails inside an open quote.
_stacktap_split() {
    local line=${COMP_LINE:0:COMP_POINT}.
    local word='^[[:space:]]*(([^[:space:]\"'\'']|\\.|'\''[^'\'']*'\''|"([^\"]|\\.)*")+)'
    while [[ $line =~ $word ]]; do
        words+=("${BASH_REMATCH[1]}")
        line=${line:${#BASH_REMATCH[0]}}
    done
    words[-1]=${words[-1]%.}
    [[ -z $line ]]
}

# Offers those arguments that continue `typed`. They are quoted, and never pass through compgen -W,
# which would run what a process put in its name.
_stacktap_offer() {
    local candidate start kept=
    # shellcheck disable=SC2162 # the backslashes are to go
    IFS= read start <<<"$typed"
    # Readline replaces only what follows the last of these.
    [[ $start =~ ^.*[${COMP_WORDBREAKS//[^:=]/}$'\n'] ]] && kept=${BASH_REMATCH[0]}
    for candidate; do
        [[ $candidate == "$start"* && $candidate != "$kept" ]] || continue
        printf -v candidate %q "${candidate:${#kept}}"
        COMPREPLY+=("$candidate")
    done
}

# Offers "pids" or "names". Reads only stat, since cmdline can block on a process that is stuck.
_stacktap_processes() {
    local file stat name fields found=() kernel_thread=0x200000
    for file in /proc/[0-9]*/stat; do
        stat=
        IFS= read -r -d '' stat 2>/dev/null <"$file"
        name=${stat#*(} name=${name%)*}
        IFS=' ' read -r -a fields <<<"${stat##*) }"
        [[ -z $stat ]] || ((fields[6] & kernel_thread)) && continue
        if [[ $1 == pids ]]; then
            found+=("${stat%% *}")
        # Other names would be read as an option or a PID, or would act on the terminal.
        elif [[ $name != -* && $name == *[^0-9]* && $name != *[^[:print:]]* ]]; then
            found+=("$name")
        fi
    done
    _stacktap_offer "${found[@]}"
}

_stacktap_value() {
    local found
    case $1 in
    files) compopt -o default ;;
    directories) compopt -o dirnames ;;
    pids) _stacktap_processes pids ;;
    processes | processes-or-files)
        [[ $1 == processes ]] || compopt -o default
        _stacktap_processes names
        [[ $typed != [0-9]* ]] || _stacktap_processes pids
        ;;
    groups) mapfile -t found < <(compgen -g) && _stacktap_offer "${found[@]}" ;;
    users) mapfile -t found < <(compgen -u) && _stacktap_offer "${found[@]}" ;;
    programs)
        compopt -o default
        mapfile -t found < <(compgen -c -- "$typed")
        [[ $typed == */* ]] || _stacktap_offer "${found[@]}"
        ;;
    words*) IFS=' ' read -r -a found <<<"${1#words }" && _stacktap_offer "${found[@]}" ;;
    esac
}

_stacktap() {
    local words=() typed previous command=record commands=() options=() operand
    local kind name first long value completion i
    local -A values=()
    COMPREPLY=()
    _stacktap_split || { compopt -o default && return; }
    typed=${words[-1]} previous=${words[-2]}

    while IFS=$'\t' read -r kind name _; do
        [[ $kind == command ]] && commands+=("$name")
        [[ $name == "${words[1]}" && ${#words[@]} -gt 2 ]] && command=$name
    done < <(_stacktap_table)
    while IFS=$'\t' read -r kind name first long value completion _; do
        [[ $name == "$command" ]] || continue
        [[ $kind == operand ]] && operand=$first
        [[ $kind == option ]] && options+=("$long")
        [[ $kind == option && $value != - ]] && values[$first]=$completion values[$long]=$completion
    done < <(_stacktap_table)
    unset 'values[-]'

    for ((i = 1; i < ${#words[@]} - 1; i++)); do
        [[ $command == record && ${words[i]} == -- ]] || continue
        if ((i == ${#words[@]} - 2)); then _stacktap_value programs; else _stacktap_value files; fi
        return
    done
    if [[ ${values[$previous]-} ]]; then
        _stacktap_value "${values[$previous]}"
    elif [[ $typed == --*=* ]]; then
        long=${typed%%=*} typed=${typed#*=}
        [[ $COMP_WORDBREAKS != *=* ]] || _stacktap_value "${values[$long]-}"
    elif [[ $typed == -* ]]; then
        _stacktap_offer "${options[@]}"
    else
        # A command goes before a process that begins like it.
        [[ ${#words[@]} -gt 2 && $previous != help ]] || _stacktap_offer "${commands[@]}"
        ((${#COMPREPLY[@]})) || _stacktap_value "$operand"
    fi
}

complete -F _stacktap stacktap stacktap-static
