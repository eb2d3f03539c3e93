# shellcheck shell=bash
# What a guest's shell tests share. A test is a function, which any failed command ends.

# They change the kernel's settings and install packages.
if ! grep -qs QEMU /sys/class/dmi/id/sys_vendor || [[ ! -f /job/script ]]; then
    echo "This runs only in a guest of 'make test-vm'." >&2
    exit 2
fi

fail() {
    echo "$*"
    exit 1
}

# attempt COMMAND...: sets `said` to its output and errors, and `status`.
attempt() {
    status=0
    said=$(timeout 120 "$@" 2>&1) || status=$?
    printf '$ %s\n%s\n' "$*" "${said:0:2000}"
}

succeeds() {
    attempt "$@"
    ((status == 0)) || fail "the status is $status"
}

# refused CAUSE COMMAND...
refused() {
    attempt "${@:2}"
    ((status == 1)) || fail "the status is $status, not 1"
    says "$1"
}

says() {
    [[ $said == *"$1"* ]] || fail "'$1' is missing"
}

omits() {
    [[ $said != *"$1"* ]] || fail "'$1' is there"
}

# await COMMAND...: tries it until it succeeds.
await() {
    local end=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < end)) || fail "'$*' never succeeded"
        sleep 0.5
    done
}

# run_tests [TEXT...]: runs those of `tests` whose name contains a TEXT, between the caller's
# set_up and tear_down.
run_tests() {
    local test text passed=0 failed=0 folder outcome
    # shellcheck disable=SC2154 # the caller's
    for test in "${tests[@]}"; do
        for text in "${@:-}"; do
            [[ $test == *"$text"* ]] || continue
            folder=$(mktemp -d) && chmod 777 "$folder"
            # As the condition of an `if`, the test would run on after a failed command.
            (
                set -eE
                trap 'echo "line $LINENO failed: $BASH_COMMAND"' ERR
                trap 'set +e; trap - ERR; tear_down' EXIT
                cd "$folder"
                set_up
                "$test"
            ) >"$folder.log" 2>&1
            outcome=$?
            if ((outcome == 0)); then
                passed=$((passed + 1))
            else
                failed=$((failed + 1))
                echo "FAILED $test:"
                tail -n 60 "$folder.log" | sed 's/^/    /'
            fi
            break
        done
    done
    echo "$passed passed, $failed failed"
    ((failed == 0))
}
