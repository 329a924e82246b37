/* The text summary and collapsed stacks. */
#include <string.h>

#include "format/format.h"
#include "profile/sketch.h"
#include "unit.h"

TEST(formats_are_found_by_name_and_ending)
{
    assert_ptr_equal(format_by_name("RAW"), format_by_ending("a.b.collapsed"));
    assert_string_equal(format_by_ending("job.pb.gz")->name, "pprof");
    assert_null(format_by_ending("job.gz"));
    assert_null(format_by_name("coll"));
}

TEST(the_summary_ranks_services_functions_and_lines)
{
    const struct profile_view view = {.groups = {PROFILE_BY_SERVICE}, .group_count = 1};
    auto_profile struct profile *profile = sketch_new(PROFILE_UNLIMITED);
    auto_buffer struct buffer text = {0};

    sketch_add(profile, "main:2|send:9", "service=mail", 25);
    sketch_add(profile, "main:2|add:5", "service=shop", 75);
    profile_set_span(profile, 0, 2000000000);
    assert_string_equal(sketch_write(profile, &view, "text", &text),
                        "100 samples in 2.0 s; cpu time 1.00 s, 0.50 cores on average\n"
                        "\n"
                        " total%     total  service\n"
                        "  75.0%     0.75s  [service shop]\n"
                        "  25.0%     0.25s  [service mail]\n"
                        "\n"
                        "   own%       own   total%     total  function\n"
                        "  75.0%     0.75s    75.0%     0.75s  add (cart.py)\n"
                        "  25.0%     0.25s    25.0%     0.25s  send (cart.py)\n"
                        "   0.0%     0.00s   100.0%     1.00s  main (cart.py)\n"
                        "\n"
                        "   own%       own   total%     total  line\n"
                        "  75.0%     0.75s    75.0%     0.75s  add (cart.py:5)\n"
                        "  25.0%     0.25s    25.0%     0.25s  send (cart.py:9)\n"
                        "   0.0%     0.00s   100.0%     1.00s  main (cart.py:2)\n");
}

TEST(the_summary_counts_the_minor_callers_that_it_leaves_out)
{
    auto_profile struct profile *profile = sketch_new(PROFILE_UNLIMITED);
    auto_buffer struct buffer text = {0};

    sketch_add(profile, "main|work", "", 99);
    sketch_add(profile, "minor|lesser|work", "", 1);
    assert_null(strstr(sketch_write(profile, NULL, "text", &text), "minor"));
    assert_non_null(strstr(text.data, "main (cart.py)"));
    assert_non_null(strstr(text.data, "and 2 more\n"));
}

TEST(an_empty_profile)
{
    auto_profile struct profile *profile = sketch_new(PROFILE_UNLIMITED);
    auto_buffer struct buffer text = {0};

    assert_string_equal(sketch_write(profile, NULL, "text", &text), "0 samples\n");
    assert_string_equal(sketch_write(profile, NULL, "collapsed", &text), "");
}

TEST(hostile_names_stay_one_frame_on_one_line)
{
    const struct profile_view view = {.groups = {PROFILE_BY_SERVICE}, .group_count = 1};
    auto_profile struct profile *profile = sketch_new(PROFILE_UNLIMITED);
    auto_buffer struct buffer text = {0};

    sketch_add(profile, "a;b 3\n\033[2J\xff%s:1", "service=x;\r\033c", 1);
    assert_string_equal(
        sketch_write(profile, &view, "collapsed", &text),
        "[service x\\x3b\\x0d\\x1bc];a\\x3bb 3\\x0a\\x1b[2J\ufffd%s (cart.py:1) 1\n");
    assert_null(strpbrk(sketch_write(profile, &view, "text", &text), "\033\r\xff"));
    assert_non_null(strstr(text.data, "a;b 3\\x0a\\x1b[2J\ufffd%s (cart.py:1)\n"));
}

TEST(a_sample_with_no_stack_is_kept)
{
    auto_profile struct profile *profile = sketch_new(PROFILE_UNLIMITED);
    auto_buffer struct buffer text = {0};

    sketch_add(profile, "", "", 2);
    sketch_add(profile, "[unknown]", "", 1);
    assert_string_equal(sketch_write(profile, NULL, "collapsed", &text), "[unknown] 3\n");
}

/* A stack's number has a digit from 1 to 3 in base 4 for each of its frames, [1] to [3]. */
static void add_random_stacks(struct profile *profile, uint64_t seed, long *counts)
{
    for (int i = 0; i < 200; i++) {
        auto_buffer struct buffer stack = {0};
        uint32_t count = 1 + random_below(&seed, 9), number = 0;

        for (uint32_t left = 1 + random_below(&seed, 5); left > 0; left--) {
            uint32_t digit = 1 + random_below(&seed, 3);

            buffer_printf(&stack, "[%u]|", digit);
            number = number * 4 + digit;
        }
        sketch_add(profile, stack.data, i % 2 ? "pid=1" : "pid=2", count);
        counts[number] += count;
    }
}

TEST(every_stack_has_one_line_with_its_sum_in_order)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        auto_profile struct profile *profile = sketch_new(PROFILE_UNLIMITED);
        auto_buffer struct buffer text = {0};
        const char *previous = "";
        long counts[1024] = {0};

        add_random_stacks(profile, seed, counts);
        sketch_write(profile, NULL, "collapsed", &text);
        for (char *rest = text.data; rest && *rest;) {
            const char *stack = strsep(&rest, " ");
            size_t number = 0;

            for (const char *at = stack; (at = strchr(at, '[')); at++)
                number = number * 4 + (size_t)(at[1] - '0');
            assert_int_equal(strtol(strsep(&rest, "\n"), NULL, 10), counts[number]);
            assert_true(strcmp(previous, stack) < 0);
            counts[number] = 0;
            previous = stack;
        }
        assert_memory_equal(counts, (long[1024]){0}, sizeof(counts));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(formats_are_found_by_name_and_ending),
        cmocka_unit_test(the_summary_ranks_services_functions_and_lines),
        cmocka_unit_test(the_summary_counts_the_minor_callers_that_it_leaves_out),
        cmocka_unit_test(an_empty_profile),
        cmocka_unit_test(hostile_names_stay_one_frame_on_one_line),
        cmocka_unit_test(a_sample_with_no_stack_is_kept),
        cmocka_unit_test(every_stack_has_one_line_with_its_sum_in_order),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
