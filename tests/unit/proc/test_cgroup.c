/* Containers, pods and services in the paths of cgroups. */
#include <string.h>

#include "proc/cgroup.h"
#include "proc/unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OUTER "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"
#define UID "2c48913c-b29f-11e7-9350-020968147796"
#define U_ID "2c48913c_b29f_11e7_9350_020968147796"
#define STATIC_UID "a2830d0d9bcb7a0a0c1e5e1d2b0c3f4e"

TEST(each_runtime_spells_its_ids_another_way)
{
    static const struct {
        const char *path, *id, *uid;
    } cases[] = {
        {"/kubepods/burstable/pod" UID "/" ID, ID, UID},
        {"/kubepods.slice/kubepods-pod" U_ID ".slice/cri-containerd-" ID ".scope", ID, UID},
        {"/system.slice/containerd.service/kubepods-pod" U_ID ".slice:cri-containerd:" ID, ID, UID},
        {"/../../kubepods-besteffort-pod" U_ID ".slice/crio-" ID ".scope/container", ID, UID},
        {"/docker/" OUTER "/kubepods/pod" STATIC_UID "/" ID, ID, STATIC_UID},
        {"/kubepods/pod" UID "/crio-conmon-" ID, "", UID},
        {"/system.slice/docker-" ID ".scope", ID, ""},
        {"/user.slice/user@1000.service/user.slice/libpod-" ID ".scope", ID, ""},
        {"/docker/" ID "0", "", ""},
        {"/", "", ""},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char id[CONTAINER_ID_LENGTH + 1] = "", uid[POD_UID_LENGTH + 1] = "";

        assert_int_equal(cgroup_container_id(cases[i].path, id), cases[i].id[0] != '\0');
        assert_int_equal(cgroup_pod_uid(cases[i].path, uid), cases[i].uid[0] != '\0');
        assert_string_equal(id, cases[i].id);
        assert_string_equal(uid, cases[i].uid);
    }
}

TEST(the_hierarchy_that_says_most_is_chosen)
{
    static const char *const cases[][3] = {
        {"0::/a:b\n", "/a:b", "/a:b\n"},
        {"4:memory:/m\n1:name=systemd:/s\n0::/\n", "/s", "/m\n/s\n/\n"},
        {"3:cpu,cpuacct:/docker/" ID "\n0::/s\n", "/docker/" ID, "/docker/" ID "\n/s\n"},
        {"nonsense\n1:cpu\n", "", ""},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        auto_buffer struct buffer best = {0}, all = {0};

        cgroup_parse(cases[i][0], &best, &all);
        assert_string_equal(buffer_string(&best), cases[i][1]);
        assert_string_equal(buffer_string(&all), cases[i][2]);
    }
}

TEST(only_a_programs_own_unit_is_its_service)
{
    static const char *const cases[][2] = {
        {"/system.slice/shop.service", "shop"},
        {"/system.slice/shop.service/workers", "shop"},
        {"/system.slice/system-web.slice/web@my\\x2dblog.service", "web@my-blog"},
        {"/user.slice/user@1000.service/app.slice/sync.service", "sync"},
        {"/user.slice/user@1000.service/app.slice/vte-spawn-1.scope", ""},
        {"/user.slice/user-1000.slice/session-3.scope", ""},
        {"/system.slice/cron.service", ""},
        {"/system.slice/ssh.service", ""},
        {"/system.slice/runner.service/" ID, ""},
        {"/docker/" ID "/system.slice/shop.service", "shop"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        auto_buffer struct buffer service = {0};

        assert_int_equal(cgroup_service(cases[i][0], &service), cases[i][1][0] != '\0');
        assert_string_equal(buffer_string(&service), cases[i][1]);
    }
}

TEST(what_is_found_in_noise_is_in_it)
{
    static const char *const pieces[] = {"0::/", "/",   ":",        "\n",   ID,        "pod",
                                         UID,    "\\x", ".service", "\\x0", "conmon-", "0"};
    uint64_t seed = 1;

    for (int i = 0; i < 20000; i++) {
        auto_buffer struct buffer text = {0}, best = {0}, all = {0}, service = {0};
        char id[CONTAINER_ID_LENGTH + 1], uid[POD_UID_LENGTH + 1];

        noise_text(&seed, pieces, ARRAY_SIZE(pieces), &text);
        cgroup_parse(buffer_string(&text), &best, &all);

        const char *path = buffer_string(&best);

        assert_non_null(strstr(buffer_string(&all), path));
        assert_true(!cgroup_container_id(path, id) || strstr(path, id));
        assert_true(!cgroup_pod_uid(path, uid) || strstr(path, uid));
        assert_true(!cgroup_service(path, &service) || service.size > 0);
        assert_int_equal(strlen(buffer_string(&service)), service.size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_runtime_spells_its_ids_another_way),
        cmocka_unit_test(the_hierarchy_that_says_most_is_chosen),
        cmocka_unit_test(only_a_programs_own_unit_is_its_service),
        cmocka_unit_test(what_is_found_in_noise_is_in_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
