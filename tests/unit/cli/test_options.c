/* What a good command line means. tests/e2e/product/test_cli.py has the refusals. */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/time_parse.h"
#include "cli/args/options.h"
#include "unit.h"

#define auto_options auto_with(options_release)
#define PARSE(...) parse((char *[]){"pyspybpf", __VA_ARGS__, NULL})

static struct options parse(char **argv)
{
    struct options options = {0};
    struct error error;

    if (options_parse(argv, &options, &error) < 0)
        fail_msg("%s", error.text);
    return options;
}

TEST(defaults)
{
    auto_options struct options options = PARSE("--all");

    assert_string_equal(options.command->name, "record");
    assert_int_equal(options.capture.rate_hz, 99);
    assert_int_equal(options.capture.max_depth, 1024);
    assert_int_equal(options.duration_ns, 0);
    assert_int_equal(options.output_count, 1);
    assert_string_equal(options.outputs[0].path, "-");
    assert_string_equal(options.outputs[0].format->name, "text");
}

TEST(each_command_has_its_own_defaults)
{
    auto_options struct options agent = PARSE("agent", "--data-dir=/nowhere", "--retain=1h");
    auto_options struct options calls = PARSE("trace", "-p7", "--call=f");
    auto_options struct options requests =
        PARSE("trace", "-p7", "--request-header=X", "--secret-file=key");

    assert_true(agent.capture.targets.all);
    assert_int_equal(agent.capture.rate_hz, 19);
    assert_int_equal(agent.agent.interval_ns, 15 * NS_PER_SECOND);
    assert_int_equal(agent.agent.retain_ns, 3600 * NS_PER_SECOND);
    assert_true(options_given(&agent, "retain"));
    assert_false(options_given(&agent, "retain-size"));
    assert_int_equal(calls.capture.rate_hz, 0);
    assert_true(calls.capture.max_overhead_percent == 5);
    assert_int_equal(requests.capture.rate_hz, 999);
}

TEST(trace_watches_for_no_events)
{
    auto_options struct options requests =
        PARSE("trace", "--request-header=X", "--secret-file=key", "--", "true");

    assert_int_equal(requests.capture.events, 0);
}

TEST(each_option_of_the_agent_has_a_variable)
{
    static const char *const variables[][2] = {{"PYSPYBPF_STALL_OVER", "2s"},
                                               {"PYSPYBPF_SERVICE", "shop"},
                                               {"PYSPYBPF_MAX_DEPTH", "64"},
                                               {"PYSPYBPF_VERSION", "0.2.0"}};

    for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
        setenv(variables[i][0], variables[i][1], true);

    auto_options struct options agent = PARSE("agent", "--data-dir=/nowhere");

    for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
        unsetenv(variables[i][0]);
    assert_int_equal(agent.capture.stall_ns, 2 * NS_PER_SECOND);
    assert_true(agent.capture.events & EVENT_BIT(STALL));
    assert_string_equal(agent.capture.targets.select.service, "shop");
    assert_int_equal(agent.capture.max_depth, 64);
    assert_false(agent.version);
}

TEST(values_may_be_joined_or_apart)
{
    auto_options struct options options =
        PARSE("record", "-sp7,8", "--pid=9", "--pid", "7", "-r=5");

    assert_true(options.capture.targets.subprocesses);
    assert_int_equal(options.capture.rate_hz, 5);
    assert_int_equal(options.capture.targets.pid_count, 3);
    assert_memory_equal(options.capture.targets.pids, ((pid_t[]){7, 8, 9}), 3 * sizeof(pid_t));
}

TEST(options_may_come_before_the_command)
{
    auto_options struct options named = PARSE("-v", "--service", "doctor", "ps");
    auto_options struct options unnamed = PARSE("-f", "text", "-qo", "ps", "--", "doctor");

    assert_string_equal(named.command->name, "ps");
    assert_string_equal(named.capture.targets.select.service, "doctor");
    assert_true(named.verbose);
    assert_string_equal(unnamed.command->name, "record");
    assert_string_equal(unnamed.outputs[0].path, "ps");
}

TEST(words_after_the_dashes_belong_to_the_command)
{
    auto_options struct options options = PARSE("--", "python", "--help", "--");

    assert_false(options.help);
    assert_string_equal(options.program[1], "--help");
    assert_string_equal(options.program[2], "--");
    assert_null(options.program[3]);
}

TEST(a_selector_looks_at_the_whole_host)
{
    auto_options struct options options = PARSE("--match=--workers");

    assert_true(options.capture.targets.all);
    assert_string_equal(options.capture.targets.select.match, "--workers");
}

static void expect_groups(struct options options, const char *expected)
{
    auto_buffer struct buffer names = {0};

    for (size_t i = 0; i < options.view.group_count; i++)
        buffer_printf(&names, "%s%s", i ? "," : "", profile_group_name(options.view.groups[i]));
    assert_string_equal(buffer_string(&names), expected);
    options_release(&options);
}

TEST(grouping_follows_the_targets)
{
    expect_groups(PARSE("-p", "7"), "");
    expect_groups(PARSE("-p", "7", "-t"), "thread");
    expect_groups(PARSE("-p", "7", "-s"), "service");
    expect_groups(PARSE("-p", "7,8"), "service");
    expect_groups(PARSE("--all", "-t"), "service,thread");
    expect_groups(PARSE("--all", "--group-by", "none"), "");
    expect_groups(PARSE("--all", "-t", "--group-by", "thread,pod,pod"), "thread,pod");
}

static uint64_t duration_ns(const char *text)
{
    uint64_t ns = 0;

    assert_int_equal(time_parse_duration(text, &ns), 0);
    return ns;
}

TEST(durations)
{
    static const char *const bad[] = {"",      "0",  "0.0s", ".",      "s",
                                      "-1",    "+1", "1e3",  "1 ",     "nan",
                                      "1.2.3", "5x", "1sm",  "36526d", "18446744073709551617"};
    uint64_t ns;

    assert_int_equal(duration_ns("30"), 30 * NS_PER_SECOND);
    assert_int_equal(duration_ns("500ms"), 500 * NS_PER_MS);
    assert_int_equal(duration_ns(".25s"), 250 * NS_PER_MS);
    assert_int_equal(duration_ns("1.5m"), 90 * NS_PER_SECOND);
    assert_int_equal(duration_ns("48h"), duration_ns("2d"));
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_int_equal(time_parse_duration(bad[i], &ns), -EINVAL);
}

static size_t rows_that_clash_with(const struct option_row *row)
{
    size_t count = 0;

    for (const struct option_section *section = option_sections; section->title; section++) {
        for (const struct option_row *other = section->rows; other->name; other++) {
            count += other != row && (other->commands & row->commands) &&
                     (strcmp(other->name, row->name) == 0 ||
                      (row->letter && other->letter == row->letter));
        }
    }
    return count;
}

TEST(no_command_has_two_options_with_one_spelling)
{
    for (const struct option_section *section = option_sections; section->title; section++) {
        for (const struct option_row *row = section->rows; row->name; row++)
            assert_int_equal(rows_that_clash_with(row), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults),
        cmocka_unit_test(each_command_has_its_own_defaults),
        cmocka_unit_test(trace_watches_for_no_events),
        cmocka_unit_test(each_option_of_the_agent_has_a_variable),
        cmocka_unit_test(values_may_be_joined_or_apart),
        cmocka_unit_test(options_may_come_before_the_command),
        cmocka_unit_test(words_after_the_dashes_belong_to_the_command),
        cmocka_unit_test(a_selector_looks_at_the_whole_host),
        cmocka_unit_test(grouping_follows_the_targets),
        cmocka_unit_test(durations),
        cmocka_unit_test(no_command_has_two_options_with_one_spelling),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
