/* Analyses of values and names at the ends of their ranges. */
#include <string.h>

#include "analysis/call_tree.h"
#include "analysis/census/holders.h"
#include "analysis/census/shape.h"
#include "analysis/findings/evidence.h"
#include "profile/sketch.h"
#include "unit.h"

static void a_call_trees_sums_saturate(void **state)
{
    auto_profile struct profile *profile = sketch_new(PROFILE_UNLIMITED);
    auto_with(weights_release) struct weights weights = {0};
    auto_with(call_tree_release) struct call_tree tree = {0};

    (void)state;
    sketch_add(profile, "main:1", "", INT64_MAX / SKETCH_PERIOD_NS);
    sketch_add(profile, "main:2", "", INT64_MAX / SKETCH_PERIOD_NS);
    assert_int_equal(weights_add_all(&weights, profile, 1), 0);
    assert_int_equal(call_tree_build(profile, &weights, NULL, &tree), 0);
    assert_int_equal(call_tree_node(&tree, 0)->total, INT64_MAX);
}

static void a_long_package_of_a_census_keeps_its_start(void **state)
{
    auto_profile struct profile *census = NULL, *picture = NULL;
    char package[201] = "", stack[256];

    (void)state;
    memset(package, 'p', sizeof(package) - 1);
    assert_int_equal(profile_new(PROFILE_UNLIMITED, &census), 0);
    assert_int_equal(profile_set_sampled(census, CENSUS_SPACE, 1), 0);
    for (int i = 0; i < 60; i++) {
        snprintf(stack, sizeof(stack), "%s.v%d:1|[type dict]", package, i);
        sketch_add(census, stack, "", 1);
    }
    assert_int_equal(census_reshape(census, CENSUS_FOR_PICTURES, &picture), 0);
    assert_non_null(picture);

    const struct profile_function *root =
        profile_get_function(picture, profile_stack_function(picture, 1));

    snprintf(stack, sizeof(stack), "[package %s]", package);
    assert_string_equal(profile_get_string(picture, root->name), stack);
}

static void a_cpu_limit_is_quoted_in_full(void **state)
{
    auto_profile struct profile *profile = sketch_new(PROFILE_UNLIMITED);
    auto_with(findings_release) struct findings findings = {0};
    const struct throttling throttling = {"shop", 7, 1.25, 10, 10};
    const struct evidence evidence = {profile, .span_ns = 1000000000, .throttlings = &throttling,
                                      .throttling_count = 1};

    (void)state;
    sketch_add(profile, "main:1", "service=shop|pid=7", 125);
    assert_int_equal(evidence_judge(&evidence, &findings), 0);
    assert_int_equal(findings.count, 1);
    assert_non_null(strstr(findings.items[0].summary, "a CPU limit of 1.25 cores"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_trees_sums_saturate),
        cmocka_unit_test(a_long_package_of_a_census_keeps_its_start),
        cmocka_unit_test(a_cpu_limit_is_quoted_in_full),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
