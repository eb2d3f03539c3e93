#compdef stacktap stacktap-static

# The rows are described in packaging/help/tabulate.awk, in stacktap's source.
_stacktap_table() {
    cat <<'END'
@TABLE@
END
}

# Offers "pids" or "names". Reads only stat, since cmdline can block on a process that is stuck.
# What a process calls itself goes to compadd alone, which quotes it.
_stacktap_processes() {
    local file stat name expl kernel_thread=0x200000
    local -a fields pids labels names
    for file in /proc/<->/stat(Nn); do
        { stat=$(<$file) } 2>/dev/null
        fields=(${(s: :)stat##*\) })
        [[ -n $stat ]] && (( !(fields[7] & kernel_thread) )) || continue
        name=${${stat#*\(}%\)*}
        pids+=(${stat%% *})
        labels+=("${stat%% *} -- ${name//[^[:print:]]/?}")
        # Other names would be read as an option or a PID, or would act on the terminal.
        [[ $name != (-*|<->|*[^[:print:]]*) ]] && names+=($name)
    done
    if [[ $1 == pids ]]; then
        _wanted -V processes expl 'process ID' compadd -l -d labels -a pids
    else
        _wanted processes-names expl 'process name' compadd -a names
    fi
}

_stacktap_value() {
    local expl
    case $1 in
    (files) _files ;;
    (directories) _files -/ ;;
    (pids) _stacktap_processes pids ;;
    (processes) { [[ $PREFIX == <-> ]] && _stacktap_processes pids } || _stacktap_processes names ;;
    (processes-or-files) _stacktap_value processes || _files ;;
    (groups) _groups ;;
    (users) _users ;;
    (words) _wanted values expl value compadd -- $@[2,-1] ;;
    (*) _message value ;;
    esac
}

_stacktap() {
    local kind name first long value completion meaning command=record
    local -a verbs specs
    while IFS=$'\t' read -r kind name first; do
        [[ $kind == command ]] && verbs+=("$name:$first")
    done < <(_stacktap_table)

    # A command goes before a process that begins like it.
    if [[ $PREFIX != -* && ( $CURRENT == 2 || $words[2] == help ) ]]; then
        _describe command verbs || _stacktap_value processes
        return
    elif (( CURRENT > 2 && ${verbs[(I)${(b)words[2]}:*]} )); then
        command=$words[2]
        shift words
        (( CURRENT-- ))
    fi
    local -i dashes=$words[(i)--]
    if [[ $command == record ]] && (( dashes < CURRENT )); then
        shift $dashes words
        (( CURRENT -= dashes ))
        _normal
        return
    fi

    while IFS=$'\t' read -r kind name first long value completion meaning; do
        [[ $name == $command ]] || continue
        [[ $kind == operand ]] && specs+=("*: :{_stacktap_value $first}")
        [[ $kind == option ]] || continue
        meaning="[${meaning//\]/\\]}]"
        if [[ $value != - ]]; then
            meaning+=":${value//:/\\:}:{_stacktap_value $completion}"
            long+== first+=+
        fi
        specs+=("*$long$meaning")
        [[ $first == -[[:alpha:]]* ]] && specs+=("*$first$meaning")
    done < <(_stacktap_table)
    _arguments -s -S : $specs
}

_stacktap "$@"
