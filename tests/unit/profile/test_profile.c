/* Interning, counting and the size limit. */
#include <errno.h>
#include <string.h>

#include "profile/reader.h"
#include "sketch.h"
#include "unit.h"

TEST(equal_strings_share_an_id_as_the_table_grows)
{
    auto_profile struct profile *profile = sketch_new(PROFILE_UNLIMITED);
    uint64_t seed = 1;
    int ids[5000] = {0};

    for (int round = 0; round < 20000; round++) {
        uint32_t number = random_below(&seed, ARRAY_SIZE(ids));
        char text[16];
        int id = profile_intern_string(profile, text, (size_t)sprintf(text, "%u", number));

        assert_string_equal(profile_get_string(profile, (uint32_t)id), text);
        if (ids[number] != 0)
            assert_int_equal(id, ids[number]);
        ids[number] = id;
    }
}

TEST(strings_are_stored_as_utf8_without_nul)
{
    auto_profile struct profile *profile = sketch_new(PROFILE_UNLIMITED);
    int id = profile_intern_string(profile, "x\xff\0y", 4);

    assert_string_equal(profile_get_string(profile, (uint32_t)id), "x\ufffd\ufffdy");
    assert_int_equal(profile_intern_string(profile, "x\xff\0y", 4), id);
    assert_int_equal(profile_intern_string(profile, NULL, 0), 0);
}

TEST(the_pieces_of_a_native_function_are_one)
{
    auto_profile struct profile *profile = sketch_new(PROFILE_UNLIMITED);
    struct profile_function function = {.kind = PROFILE_NATIVE, .address = 64};
    int id = profile_intern_function(profile, &function);

    function.address = 32;
    assert_int_equal(profile_intern_function(profile, &function), id);
    assert_int_equal(profile_get_function(profile, (uint32_t)id)->address, 64);
}

TEST(labels_are_a_set)
{
    auto_profile struct profile *profile = sketch_new(PROFILE_UNLIMITED);
    const struct profile_sample *sample;

    sketch_add(profile, "main:1", "pid=7|service=shop", 1);
    sketch_add(profile, "main:1", "service=other|pod=|service=shop|pid=7", 2);
    assert_int_equal(profile_count(profile).samples, 1);
    sample = profile_get_sample(profile, 0);
    assert_int_equal(sample->values[0], 3);
    assert_string_equal(profile_label_value(profile, sample->labels, "service"), "shop");
    assert_string_equal(profile_label_value(profile, sample->labels, "pod"), "");
}

TEST(a_full_profile_refuses_new_stacks_and_counts_reserved_ones)
{
    for (size_t limit_bytes = 4096; limit_bytes < 300000; limit_bytes = limit_bytes * 3 / 2) {
        auto_profile struct profile *profile = sketch_new(limit_bytes);
        int stack = 1;

        sketch_add(profile, "[unknown]", "", 0);
        while (stack >= 0)
            stack = profile_intern_stack(profile, (uint32_t)stack, 0);
        assert_int_equal(stack, -ENOSPC);
        assert_in_range(profile_bytes(profile), limit_bytes / 2, limit_bytes);
        sketch_add(profile, "[unknown]", "", 5);
        assert_int_equal(profile_total(profile, 0), 5);
    }
}

TEST(sums_stop_at_the_end_of_the_range)
{
    assert_true(profile_sum(INT64_MAX, 1) == INT64_MAX);
    assert_true(profile_sum(INT64_MIN, -1) == INT64_MIN);
    assert_true(profile_sum(-3, 5) == 2);
}

TEST(the_number_of_values_is_fixed_by_the_first_sample)
{
    auto_profile struct profile *profile = sketch_new(PROFILE_UNLIMITED);

    sketch_add(profile, "main:1", "", 1);
    assert_int_equal(profile_set_header(profile, &(struct profile_header){.value_count = 1}),
                     -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_strings_share_an_id_as_the_table_grows),
        cmocka_unit_test(strings_are_stored_as_utf8_without_nul),
        cmocka_unit_test(the_pieces_of_a_native_function_are_one),
        cmocka_unit_test(labels_are_a_set),
        cmocka_unit_test(a_full_profile_refuses_new_stacks_and_counts_reserved_ones),
        cmocka_unit_test(sums_stop_at_the_end_of_the_range),
        cmocka_unit_test(the_number_of_values_is_fixed_by_the_first_sample),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
