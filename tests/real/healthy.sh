# shellcheck shell=bash disable=SC2154
# Part of `run`: a real server under light load must raise no finding.

expect_no_finding() {
    local profile=$results/$program.pb.gz
    "$build/stacktap" record "$(<target.pid)" --children -d "${DURATION:-8}" -o "$profile" &&
        "$build/stacktap" report "$profile" --json >report.json &&
        grep -q '"findings": *\[\]' report.json &&
        "$build/stacktap" convert "$profile" --mode runnable -o - | grep -q . # the load arrived
}

load_lightly_postgresql() {
    serve_postgresql && pgbench -i -q && background pgbench -c 4 --rate 200 -T "$lifetime"
}

load_lightly_mariadb() {
    local sql=(mariadb --no-defaults --socket="$PWD/socket")
    # shellcheck disable=SC2016
    serve_mariadb && "${sql[@]}" -e "create database d; use d; $tables" &&
        repeat 4 background sh -c 'yes "update t set n = n + 1; do sleep(0.01);" | "$@"' sh "${sql[@]}" d
}

load_lightly_nginx() {
    serve_nginx 2 && echo 'function delay() return 10 end' >pace.lua &&
        background wrk -t 1 -c 4 -d "$lifetime" -s pace.lua -H 'Accept-Encoding: gzip' \
            "http://127.0.0.1:$port/"
}

load_lightly_redis() {
    serve_redis && repeat 4 background redis-cli -s socket -r -1 -i 0.001 incr visits
}
