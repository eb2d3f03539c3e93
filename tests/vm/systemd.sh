#!/bin/bash
# systemd.sh BUILD [TEXT...]: installs the .deb, and tests its units. Runs as root in a guest.
# shellcheck source=tests/vm/checks.sh
. tests/vm/checks.sh

build=$PWD/$1
shift
dpkg --install "$build"/stacktap_*.deb >/dev/null || exit
# As docs/daemon.md says
systemd-sysusers 2>/dev/null && systemctl daemon-reload || exit
install -D -t /opt "$build"/targets/{locking,busy_threads} || exit

set_up() {
    services=()
    since=@$(date +%s.%6N)
}

tear_down() {
    systemctl stop stacktap stacktap-serve "${services[@]}"
    systemctl reset-failed
    rm -rf /var/lib/stacktap
    log | tail -n 25
}

log() {
    journalctl -q -o cat --since "$since" -u stacktap -u stacktap-serve
}

has_logged() {
    log | grep -q "$1"
}

# start_service NAME ARGUMENT...: its user is neither root nor the daemon's.
start_service() {
    systemd-run -q --service-type exec --unit "$1" --uid 65534 "${@:2}"
    services+=("$1")
}

# start_units SETTING...
start_units() {
    printf '%s\n' "$@" >/etc/default/stacktap
    systemctl -q enable --now stacktap stacktap-serve
    await has_logged Serving
}

CURL=(curl -sS --fail-with-body)
SERVER=http://127.0.0.1:7827

# fetch PATH [OPTION...]
fetch() {
    succeeds "${CURL[@]}" -H "Authorization: Bearer $(</etc/stacktap/token)" "${@:2}" "$SERVER/$1"
}

# serves PATH TEXT
serves() {
    attempt "${CURL[@]}" -u ":$(</etc/stacktap/token)" "$SERVER/$1" >/dev/null
    [[ $said == *"$2"* ]]
}

fetch_incident() {
    await serves api/timeline 'incident?'
    [[ $said =~ incident\?[^\"]* ]]
    fetch "${BASH_REMATCH[0]}"
}

a_services_deadlock_is_fetched_with_the_token() {
    start_units TARGETS=locking 'OPTIONS="--window 2s"'
    start_service ledger /opt/locking two
    fetch_incident
    says DEADLOCK
    says pthread_mutex_lock
    fetch metrics
    says 'stacktap_last_incident_timestamp_seconds{target="locking",kind="deadlock"}'
    await serves flamegraph.svg pthread_mutex_lock
    attempt "${CURL[@]}" "$SERVER/metrics"
    says 401
    succeeds stat -c '%U %G %a' /etc/stacktap/token
    says 'root stacktap 640'
    said=$(log)
    says 'locking: deadlock in process'
    omits warning
}

a_stop_saves_the_window_and_a_restart_keeps_the_token() {
    start_service ledger /opt/locking two
    start_units TARGETS=locking 'OPTIONS="--window 1h"'
    await has_logged 'deadlock in process'
    cp /etc/stacktap/token token
    systemctl restart stacktap-serve
    cmp /etc/stacktap/token token
    systemctl stop stacktap stacktap-serve
    succeeds systemctl show -p Result stacktap stacktap-serve
    [[ $said == Result=success*Result=success ]] || fail 'a unit failed'
    succeeds stacktap convert /var/lib/stacktap -o -
    says pthread_mutex_lock
}

the_server_listens_on_a_socket() {
    start_units TARGETS=locking 'SERVE_OPTIONS="--listen unix:/run/stacktap-serve/socket"'
    await test -S /run/stacktap-serve/socket
    fetch metrics --unix-socket /run/stacktap-serve/socket
    says stacktap_targets
}

# The program is stripped, and its debug file is only in the service's root.
debug_files_are_found_in_a_services_own_root() {
    local root=/srv/box library
    install -D "$build/targets/locking.stripped" $root/opt/boxed
    install -D -m 644 "$build/targets/locking.debug" $root/usr/lib/debug/opt/boxed.debug
    for library in $(ldd "$build/targets/locking.stripped" | grep -o '/[^ ]*'); do
        install -D "$library" "$root$library"
    done
    start_service boxed -p RootDirectory=$root /opt/boxed two
    start_units TARGETS=boxed 'OPTIONS="--window 2s"'
    fetch_incident
    says locking.c:
    await serves flamegraph.svg main
}

the_whole_system_is_sampled() {
    start_service ledger /opt/locking two
    start_units 'OPTIONS="--system --window 2s"'
    fetch_incident
    says pthread_mutex_lock
    await serves flamegraph.svg systemd-journal
    said=$(log)
    omits warning
}

a_unit_is_sampled_by_its_name() {
    start_service ledger /opt/locking two
    start_units 'OPTIONS="--unit ledger --window 2s"'
    await has_logged 'ledger.service: deadlock in process'
}

daemons_folder() {
    echo "/proc/$(systemctl show --value -p MainPID stacktap)"
}

# systemd's own limit is 8 MiB.
has_large_rings() {
    (($(awk '$1 == "VmPin:" { print $2 }' "$(daemons_folder)/status") > 8192))
}

has_real_time_thread() {
    awk '$41 == 1 { found = 1 } END { exit !found }' "$(daemons_folder)"/task/*/stat
}

perf_events_get_their_memory_at_debians_paranoia() {
    [[ $(sysctl -n kernel.perf_event_paranoid) == 3 ]]
    start_units TARGETS=busy_threads 'OPTIONS="--stop never -r 200 --window 2s"'
    start_service busy -p Nice=19 /bin/sh -c 'sleep infinity | /opt/busy_threads 4'
    await has_large_rings
    await has_real_time_thread
    await serves flamegraph.svg heavy
    said=$(log)
    omits 'locked memory'
}

# The drop-in is the one that docs/daemon.md gives.
perfmon_is_enough_once_the_paranoia_is_lowered() {
    mkdir -p /run/systemd/system/stacktap.service.d
    printf '%s\n' '[Service]' {AmbientCapabilities,CapabilityBoundingSet}=~CAP_SYS_ADMIN \
        >/run/systemd/system/stacktap.service.d/less.conf
    systemctl daemon-reload
    start_service ledger /opt/locking two
    printf '%s\n' TARGETS=locking 'OPTIONS="--stop never"' >/etc/default/stacktap
    systemctl start stacktap
    await has_logged 'perf_event_paranoid is 3'
    sysctl -q kernel.perf_event_paranoid=2
    systemctl restart stacktap
    await has_logged 'deadlock in process'
}

kernel_frames_are_named() {
    start_service ledger /opt/locking two
    start_units TARGETS=locking 'OPTIONS="--kernel --window 2s"'
    await serves flamegraph.svg futex_wait
}

# The last leaves the unit and the kernel changed.
tests=(
    a_services_deadlock_is_fetched_with_the_token
    a_stop_saves_the_window_and_a_restart_keeps_the_token
    the_server_listens_on_a_socket
    debug_files_are_found_in_a_services_own_root
    the_whole_system_is_sampled
    a_unit_is_sampled_by_its_name
    perf_events_get_their_memory_at_debians_paranoia
    kernel_frames_are_named
    perfmon_is_enough_once_the_paranoia_is_lowered
)
run_tests "$@"
