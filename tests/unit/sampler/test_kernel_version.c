/* The range of kernels with the usercopy deadlock, as distributions name them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "sampler/kernel_version.h"

static void the_unsafe_range_has_exact_ends(void **state)
{
    static const struct {
        const char *release, *version, *signature;
        bool unsafe;
    } kernels[] = {
        {"5.10.0-33-amd64", "#1 SMP Debian 5.10.226-1 (2024-10-03)", "", false},
        {"5.18.19", "", "", false},
        {"5.19", "", "", true},
        {"6.0.19", "", "", true},
        {"6.1.35", "", "", true},
        {"6.1.36", "", "", false},
        {"6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", "", true},
        {"6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.38-2 (2023-07-27)", "", false},
        {"6.1.0-1010-oem", "#10-Ubuntu SMP", "Ubuntu 6.1.0-1010.10-oem 6.1.25", true},
        {"6.1.0-1020-oem", "#20-Ubuntu SMP", "Ubuntu 6.1.0-1020.20-oem 6.1.43", false},
        {"6.1.0-x", "#1 built from 6.6.99", "", true},
        {"6.2.16", "", "", true},
        {"6.3.9-arch1-1", "", "", true},
        {"6.3.10", "", "", false},
        {"6.4.0", "", "", false},
        {"7.0.1", "", "", false},
        {"", " ", "...", false},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
        struct kernel_version version =
            kernel_version_parse(kernels[i].release, kernels[i].version, kernels[i].signature);

        if (kernel_version_is_unsafe(version) != kernels[i].unsafe)
            fail_msg("wrong about %s %s", kernels[i].release, kernels[i].version);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_unsafe_range_has_exact_ends)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
