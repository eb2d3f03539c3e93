#!/bin/bash
# settings.sh BUILD [TEXT...]: under each of a kernel's settings, stacktap works, or else names the
# cause and a remedy that works. Runs as root in a guest.
# shellcheck source=tests/vm/checks.sh
. tests/vm/checks.sh

# The source may be in a folder that only its owner can enter.
install "$1/stacktap" /usr/bin
shift

# A command with these words before it runs as an ordinary user.
USER_WORDS=(setpriv --reuid 65534 --regid 65534 --clear-groups)

set_up() {
    sysctl -q kernel.yama.ptrace_scope=0 kernel.perf_event_paranoid=3
    mount -o remount,hidepid=0 /proc
    started=()
}

tear_down() {
    ((${#started[@]} == 0)) || kill -KILL "${started[@]}"
}

# start [WORD...]: starts a busy program after those words, and sets `pid`. Unlike the programs in
# tests/targets, it asks Yama for no exception.
start() {
    "$@" sha256sum /dev/zero &
    pid=$!
    started+=("$pid")
    await test "/proc/$pid/fd/3" -ef /dev/zero
}

RECORD=(-d 1 -r 20 --budget 100 -o -)

has_whole_stacks() {
    grep -q '^_start;.* [0-9]*$\|;__libc_start_main.* [0-9]*$' <<<"$said" || fail 'no stack is whole'
}

records() {
    succeeds "$@" "${RECORD[@]}"
    has_whole_stacks
}

# works [WORD...]: with those words before it, stacktap records and dumps the program.
works() {
    records "$@" stacktap record "$pid"
    succeeds "$@" stacktap dump "$pid"
    says __libc_start_main
}

# is_refused CAUSE [WORD...]
is_refused() {
    refused "$1" "${@:2}" stacktap dump "$pid"
    refused "$1" "${@:2}" stacktap record "$pid" "${RECORD[@]}"
}

# advice PROGRAM: sets `advised` to the words of the command 'sudo PROGRAM ...' in the last message.
advice() {
    [[ $said =~ \'sudo\ ($1[^\']*)\' ]] || fail "no 'sudo $1' is advised"
    read -ra advised <<<"${BASH_REMATCH[1]}"
}

yama_0_lets_a_user_sample_only_their_own() {
    start "${USER_WORDS[@]}"
    works "${USER_WORDS[@]}"
    works
    start
    is_refused 'runs as another user' "${USER_WORDS[@]}"
    advice stacktap
    records "${advised[@]}"
}

# yama_needs_root LEVEL
yama_needs_root() {
    sysctl -q "kernel.yama.ptrace_scope=$1"
    start "${USER_WORDS[@]}"
    works
    is_refused "ptrace_scope is $1" "${USER_WORDS[@]}"
    advice stacktap
    local as_root=("${advised[@]}")
    advice sysctl
    records "${as_root[@]}"
    "${advised[@]}"
    works "${USER_WORDS[@]}"
}

yama_1_is_named_and_both_remedies_work() {
    yama_needs_root 1
}

yama_2_is_named_and_both_remedies_work() {
    yama_needs_root 2
}

LAUNCH=(stacktap record -r 20 --budget 100 -o - -- timeout --foreground 3 sha256sum /dev/zero)

yama_1_lets_a_user_sample_what_they_launch() {
    sysctl -q kernel.yama.ptrace_scope=1
    attempt "${USER_WORDS[@]}" "${LAUNCH[@]}"
    has_whole_stacks
    grep -q '^sha256sum+.*__libc_start_main' <<<"$said" || fail "the command's child has no stack"
    omits refused
}

yama_2_refuses_what_a_user_launches() {
    sysctl -q kernel.yama.ptrace_scope=2
    refused 'ptrace_scope is 2' "${USER_WORDS[@]}" "${LAUNCH[@]}"
    advice sysctl
    "${advised[@]}"
    attempt "${USER_WORDS[@]}" "${LAUNCH[@]}"
    has_whole_stacks
}

# The remedy is a new boot, such as the one in which the other tests have just passed.
yama_3_refuses_even_root_until_the_next_boot() {
    sysctl -q kernel.yama.ptrace_scope=3
    start "${USER_WORDS[@]}"
    is_refused 'ptrace_scope is 3' "${USER_WORDS[@]}"
    is_refused 'ptrace_scope is 3'
    says reboot
    attempt sysctl kernel.yama.ptrace_scope=0
    [[ $(sysctl -n kernel.yama.ptrace_scope) == 3 ]] || fail 'no reboot was needed'
}

# paranoia_needs LEVEL CAPABILITY
paranoia_needs() {
    sysctl -q "kernel.perf_event_paranoid=$1"
    start "${USER_WORDS[@]}"
    local never=(stacktap record "$pid" --stop never)
    works "${USER_WORDS[@]}"
    records "${never[@]}"
    records "${USER_WORDS[@]}" --inh-caps "+$2" --ambient-caps "+$2" "${never[@]}"
    refused "perf_event_paranoid is $1" "${USER_WORDS[@]}" "${never[@]}" "${RECORD[@]}"
    says "CAP_${2^^}"
    advice sysctl
    "${advised[@]}"
    records "${USER_WORDS[@]}" "${never[@]}"
}

paranoia_2_is_named_and_yields_to_perfmon() {
    paranoia_needs 2 perfmon
}

paranoia_3_is_named_and_yields_to_sys_admin() {
    paranoia_needs 3 sys_admin
}

paranoia_3_does_not_yield_to_perfmon() {
    start "${USER_WORDS[@]}"
    local never=(stacktap record "$pid" --stop never "${RECORD[@]}")
    refused CAP_SYS_ADMIN "${USER_WORDS[@]}" --inh-caps +perfmon --ambient-caps +perfmon "${never[@]}"
    # As root is in a container.
    refused CAP_SYS_ADMIN setpriv --bounding-set -sys_admin "${never[@]}"
    omits 'run as root'
}

# hidepid_needs_root LEVEL
hidepid_needs_root() {
    mount -o "remount,hidepid=$1" /proc
    start
    works
    refused hidepid "${USER_WORDS[@]}" stacktap dump sha256sum
    succeeds stacktap dump sha256sum
    refused hidepid "${USER_WORDS[@]}" stacktap dump --unit ledger
    refused 'no such process' "${USER_WORDS[@]}" stacktap dump 4194303
    omits hidepid
    is_refused hidepid "${USER_WORDS[@]}"
    advice stacktap
    records "${advised[@]}"
    start "${USER_WORDS[@]}"
    works "${USER_WORDS[@]}"
}

hidepid_1_is_named_for_another_users_process() {
    hidepid_needs_root 1
}

hidepid_2_is_named_for_another_users_process() {
    hidepid_needs_root 2
}

# in_cgroup COMMAND...
in_cgroup() {
    echo "$BASHPID" >"$group/cgroup.procs"
    exec "$@"
}

make_cgroup() {
    echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
    group=$(mktemp -d -p /sys/fs/cgroup) && chmod 755 "$group"
}

a_targets_cpu_limit_is_named_until_it_is_lifted() {
    make_cgroup
    start in_cgroup "${USER_WORDS[@]}"
    local record=(stacktap record "$pid" -d 3 -r 20 --budget 100 -o /dev/null --format folded)
    echo 10000 100000 >"$group/cpu.max"
    succeeds "${record[@]}"
    says "Throttled by its cgroup's CPU limit of 0.1"
    succeeds "${USER_WORDS[@]}" "${record[@]}"
    says "Throttled by its cgroup's CPU limit of 0.1"
    echo max >"$group/cpu.max"
    succeeds "${record[@]}"
    omits Throttled
}

stacktap_works_under_a_cpu_limit_of_its_own() {
    make_cgroup
    start "${USER_WORDS[@]}"
    echo 30000 100000 >"$group/cpu.max"
    # shellcheck disable=SC2016 # the inner shell expands it
    local limited=(sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$group")
    works "${limited[@]}"
    works "${limited[@]}" "${USER_WORDS[@]}"
    grep -q '^nr_throttled [1-9]' "$group/cpu.stat" || fail 'the limit was never reached'
}

# Yama's level 3 cannot be left, so it comes last.
tests=(
    paranoia_2_is_named_and_yields_to_perfmon
    paranoia_3_is_named_and_yields_to_sys_admin
    paranoia_3_does_not_yield_to_perfmon
    hidepid_1_is_named_for_another_users_process
    hidepid_2_is_named_for_another_users_process
    a_targets_cpu_limit_is_named_until_it_is_lifted
    stacktap_works_under_a_cpu_limit_of_its_own
    yama_0_lets_a_user_sample_only_their_own
    yama_1_is_named_and_both_remedies_work
    yama_1_lets_a_user_sample_what_they_launch
    yama_2_is_named_and_both_remedies_work
    yama_2_refuses_what_a_user_launches
    yama_3_refuses_even_root_until_the_next_boot
)
run_tests "$@"
