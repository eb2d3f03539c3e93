/* make install, uninstall and deb, on what is built already. */
#include "tests/harness/recording.h"

/* With -o nothing is compiled or linked, whatever flags the build had. */
static struct result make(const char *arguments)
{
    const char *program = test_built("stacktap");
    int length = (int)(strrchr(program, '/') - program);
    return run_ok("umask 077; MAKEFLAGS= make -s -C '%s' BUILD='%.*s' -o '%s' %s", test_source("."),
                  length, program, program, arguments);
}

static void assert_records(const char *program)
{
    struct child target = target_start("chains spin");
    assert_contains(run_ok("%s record %d -d 100ms -r 500 -o -", program, target.pid).out,
                    ";middle;");
}

TEST(install_stages_a_working_tree_and_uninstall_takes_only_that)
{
    const char *where = "DESTDIR=\"$PWD/staged here\" PREFIX=/opt/tap";
    make(test_format("install %s", where));
    run_ok("ln -s 'staged here/opt/tap' tap");
    assert_records("tap/bin/stacktap");
    run_ok("cd tap/share && ls man/man1/stacktap.1 bash-completion/completions/stacktap "
           "zsh/site-functions/_stacktap doc/stacktap/README.md doc/stacktap/docs/install.md "
           "stacktap/stacktap.rules.yml ../lib/sysusers.d/stacktap.conf");
    assert_contains(test_read_file("tap/lib/systemd/system/stacktap.service"),
                    "\nExecStart=/opt/tap/bin/stacktap daemon ");
    assert_contains(test_read_file("tap/lib/systemd/system/stacktap-serve.service"),
                    "\nExecStart=/opt/tap/bin/stacktap serve ");
    ck_assert_str_eq(run_ok("find tap/ ! -perm -o+r").out, "");

    run_ok("touch tap/bin/other tap/share/doc/stacktap/notes");
    make(test_format("uninstall %s", where));
    ck_assert_str_eq(run_ok("find tap/ -type f | sort").out,
                     "tap/bin/other\ntap/share/doc/stacktap/notes\n");
}

TEST(deb_has_a_working_program_its_dependencies_and_no_script)
{
    if (run("dpkg-query -W dpkg-dev").status != 0)
        test_skip("needs Debian or Ubuntu");
    make("deb DEB_DIRECTORY=$PWD DPKG_DEB_COMPRESSOR_TYPE=none");
    run_ok("dpkg-deb -R stacktap_" STACKTAP_VERSION "_*.deb root");
    assert_records("root/usr/bin/stacktap");
    ck_assert_str_eq(run_ok("ls root/DEBIAN").out, "control\nmd5sums\n");
    run_ok("cd root && md5sum --quiet -c DEBIAN/md5sums");
    run_ok("test -f root/usr/share/stacktap/stacktap.rules.yml");
    assert_contains(run_ok("dpkg-deb -f *.deb Depends").out, "libdw1");
    assert_contains(run_ok("dpkg-deb -f *.deb Built-Using").out, "binutils (= ");
    assert_contains(run_ok("cat $(find root -name stacktap.service)").out,
                    "=/usr/bin/stacktap daemon");
    ck_assert_str_eq(run_ok("find root -type l -o ! -perm -o+r -path 'root/*'").out, "");

    /* A library that joins the program must join the copyright file. */
    struct result unnamed =
        run_ok("readelf -d root/usr/bin/stacktap | sed -En 's/.*NEEDED.*\\[lib([a-z]+).*/\\1/p' | "
               "sed -E '/^(c|m|z|tinfo|asan|ubsan)$/d; s/ncursesw/ncurses/; s/zstd/Zstandard/' | "
               "while read -r name; "
               "do grep -qi $name root/usr/share/doc/stacktap/copyright || echo $name; done");
    ck_assert_str_eq(unnamed.out, "");
}
