#include "target/live/cgroup_names.h"

#include "base/array.h"
#include "tests/harness/test.h"

#define ID "3f9a1c0be2d44b6f8a7c5e1d9b0f2a6c4e8d7b5a39281706f5e4d3c2b1a09f8e"
#define POD "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1b2c_3d.slice"

static const struct {
    const char *text, *container, *unit;
} places[] = {
    {"0::/system.slice/docker-" ID ".scope\n", ID, "docker-" ID ".scope"},
    {"4:memory:/docker/" ID "\n1:name=systemd:/docker/" ID "\n0::/\n", ID, NULL},
    {"0::" POD "/cri-containerd-" ID ".scope\n", ID, "cri-containerd-" ID ".scope"},
    {"0::/../../pod7/" ID "\n", ID, NULL},
    {"0::/system.slice/containerd.service/pod1.slice:cri-containerd:" ID "\n", ID,
     "containerd.service"},
    {"0::" POD "/crio-" ID ".scope/container\n", ID, "crio-" ID ".scope"},
    {"0::/machine.slice/libpod-conmon-" ID ".scope\n", NULL, "libpod-conmon-" ID ".scope"},
    {"0::/lxc.payload.web/system.slice/nginx.service\n", "web", "nginx.service"},
    {"0::/system.slice/docker.service\n", NULL, "docker.service"},
    {"0::/system.slice/_cpu.service\n", NULL, "cpu.service"},
    {"0::/jobs/0123456789abcdef0123456789abcdef\n", NULL, NULL},
    {"0::/\n", NULL, NULL},
    {NULL, NULL, NULL},
};

TEST(each_engines_cgroups_give_the_container_and_the_unit)
{
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        ck_assert_pstr_eq(test_keep(cgroup_names_container(places[i].text, NULL)),
                          places[i].container);
        ck_assert_pstr_eq(test_keep(cgroup_names_unit(places[i].text)), places[i].unit);
    }
}

TEST(an_id_may_be_shortened_and_a_name_may_not)
{
    ck_assert_pstr_eq(test_keep(cgroup_names_container("0::/docker/" ID, "3f9a")), ID);
    ck_assert_ptr_null(cgroup_names_container("0::/docker/" ID, "9a1c"));
    ck_assert_ptr_null(cgroup_names_container("0::/lxc/website", "web"));
}

TEST(a_unit_in_a_container_is_that_containers_own)
{
    const char *nested = "0::/lxc.payload.web/system.slice/nginx.service\n";
    ck_assert(!cgroup_names_have_unit(nested, "nginx.service", NULL));
    ck_assert(cgroup_names_have_unit(nested, "nginx.service", "web"));
    ck_assert(cgroup_names_have_unit("0::/a.slice/x\\x2dy.service/w", "x\\x2dy.service", NULL));
    ck_assert(!cgroup_names_have_unit("0::/a.slice/my-nginx.service", "nginx.service", NULL));
}

TEST(a_cgroup_takes_in_those_below_it_in_its_own_hierarchy)
{
    const char *text = "3:cpu,cpuacct:/jobs/a\n0::/web/api\n";
    ck_assert(cgroup_names_are_within(text, "/jobs", NULL));
    ck_assert(cgroup_names_are_within(text, "/jobs", "rw,cpu,cpuacct"));
    ck_assert(cgroup_names_are_within(text, "/web/api", ""));
    ck_assert(!cgroup_names_are_within(text, "/jobs", ""));
    ck_assert(!cgroup_names_are_within(text, "/web", "rw,cpu,cpuacct"));
    ck_assert(!cgroup_names_are_within(text, "/we", NULL));
}
