# shellcheck shell=bash disable=SC2154
# Part of `run`: checks the first lines of `stacktap dump` on real servers. An idle one must raise
# no alarm, and a pile-up behind one transaction must lead.

# Leaves the dump in the results, and its summary in the file `headline`.
dump_headline() {
    "$build/stacktap" dump "$(<target.pid)" --children >"$results/$program.dump" &&
        sed -E '/^(Process [0-9]+|[0-9]+ processes of 1 thread)/Q' "$results/$program.dump" >headline
}

is_waiting() {
    dump_headline && grep -q ^WAITING headline
}

expect_calm() {
    await is_waiting && cat headline &&
        ! grep -E 'PILE-UP|CONTENTION|DEADLOCK|ABANDONED|Root cause' headline &&
        (($(wc -l <headline) <= 20))
}

has_headline() {
    dump_headline && grep -qPz "\A$1" headline
}

# expect_pile_up UPDATERS FUNCTION READERS FUNCTION: the two crowds, in this order.
expect_pile_up() {
    local row='(threads|processes) .*\s+in .*'
    await has_headline "PILE-UP: 3[01] of .*\n  $1 $row$2.*\n  $3 $row$4" && cat headline
}

# session SQL CLIENT...: sends the SQL, and stays connected.
session() {
    local input=input${#started[@]} sql=$1
    shift
    # shellcheck disable=SC2016
    mkfifo "$input" && background sh -c 'exec "$@" <>"$0"' "$input" "$@" && echo "$sql" >"$input"
}

# repeat COUNT COMMAND...
repeat() {
    local i
    for ((i = 0; i < $1; i++)); do "${@:2}" || return; done
}

# answers VALUE CLIENT...
answers() {
    [[ $("${@:2}") == "$1" ]]
}

tables='create table t (id int primary key, n int); insert into t values (1, 0);
        create table u (id int);'

headline_postgresql() {
    serve_postgresql && psql -c "$tables" && repeat 8 session 'select 1;' psql && expect_calm &&
        session 'begin; update t set n = 1; lock table u;' psql &&
        await answers 1 psql -Atc "select count(*) from pg_locks where relation = 'u'::regclass" &&
        repeat 20 background psql -c 'update t set n = n + 1' &&
        repeat 10 background psql -c 'select * from u' &&
        expect_pile_up 19 'ProcSleep.*LockTuple' 10 'ProcSleep.*LockRelationOid' &&
        background psql -c "set statement_timeout = '1min'" -c 'do $$ begin loop end loop; end $$' &&
        await has_headline 'PILE-UP: 30 of (.*\n)+RUNNING' &&
        psql -c "select pg_cancel_backend(pid) from pg_stat_activity where query like 'do %'"
}

# The readers queue behind an ALTER TABLE, which waits for the transaction.
headline_mariadb() {
    local sql=(mariadb --no-defaults --socket="$PWD/socket" --skip-column-names)
    local count='select count(*) from information_schema'
    serve_mariadb && "${sql[@]}" -e "create database d; use d; $tables" && sql+=(--database=d) &&
        repeat 8 session 'select 1;' "${sql[@]}" && "${sql[@]}" -e 'select 1' && expect_calm &&
        session 'begin; select * from u; update t set n = 1;' "${sql[@]}" &&
        await answers 1 slowly "${sql[@]}" -e "$count.innodb_trx where trx_rows_modified" &&
        background "${sql[@]}" -e 'alter table u add column n int' &&
        await answers 1 "${sql[@]}" -e "$count.processlist where state like '%metadata lock'" &&
        repeat 20 background "${sql[@]}" -e 'update t set n = n + 1' &&
        repeat 10 background "${sql[@]}" -e 'select * from u' &&
        expect_pile_up 20 mysql_update 10 'MDL_context::acquire_lock.*open_table' &&
        background "${sql[@]}" -e 'select benchmark(1e10, md5(1))' &&
        await has_headline 'PILE-UP: 31 of (.*\n)+RUNNING' &&
        kill -KILL "$(<target.pid)" # it would wait for the query
}

# InnoDB refreshes its table of transactions only if that has not been read for 0.1 s.
slowly() {
    sleep 0.11 && "$@"
}

headline_nginx() {
    serve_nginx 4 && expect_calm
}

headline_redis() {
    serve_redis && expect_calm
}

headline_java() {
    target_that_says_ready java "$here/Idle.java" && expect_calm
}
