/* The life of a process in a capture, and the samples that wait for its verdict or its names. */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "capture/fixture.h"
#include "capture/process/programs.h"
#include "capture/process/tracker.h"

static const struct fixture_options whole_host;

static void tick_unattached(uint64_t process, uint32_t ticks)
{
    kernel_count(
        (struct fake_sample){.process = process, .stack = LOSS_NOT_ATTACHED, .cpu = ticks});
}

static void tick_thread(uint64_t process, size_t thread)
{
    kernel_count((struct fake_sample){.process = process,
                                      .thread = thread,
                                      .has_thread_state = true,
                                      .stack = kernel_send_stack(process, "main"),
                                      .cpu = 1});
}

TEST(running_processes_are_examined_before_the_start)
{
    fake_host.processes[8].program = PROGRAM_OTHER;

    uint64_t process = start_with_python(whole_host);

    assert_int_equal(kernel_verdict(process), TARGET_PYTHON);
    assert_int_equal(kernel_verdict(kernel_process(8)), TARGET_OTHER);
    kernel_tick(process, "main;work", 3);
    assert_window_by("service,pid,tid,python", "shop/7/7/3.12.1/main;work 3");
    assert_int_equal(get_stats().processes, 1);
    assert_false(capture_targets_ended(capture));
}

TEST(ticks_before_the_verdict_are_kept_only_for_python)
{
    start(whole_host);

    uint64_t python = kernel_exec(7, PROGRAM_PYTHON, "shop");
    uint64_t other = kernel_exec(8, PROGRAM_OTHER, "shell");

    tick_unattached(python, 2);
    tick_unattached(other, 5);
    assert_window("");
    assert_false(capture_is_settled(capture));
    run_jobs();
    assert_int_equal(kernel_verdict(python), TARGET_PYTHON);
    assert_int_equal(kernel_verdict(other), TARGET_OTHER);
    assert_window_by("service", "shop/[unknown] 2");
    assert_true(capture_is_settled(capture));
    assert_int_equal(get_stats().modes[0].samples, 2);
    assert_int_equal(get_stats().modes[0].losses[LOSS_NOT_ATTACHED], 2);
}

TEST(settling_waits_only_for_what_was_drained_in_time)
{
    start(whole_host);
    fake_pool_stall(true);
    kernel_count((struct fake_sample){
        .process = kernel_exec(7, PROGRAM_PYTHON, "shop"), .stack = LOSS_UNREADABLE, .cpu = 2});
    capture_drain(capture);

    uint64_t drained_ns = clock_now_ns();

    assert_false(capture_settle(capture, drained_ns));
    pass_time(PATIENCE_NS * 3 / 4);
    tick_unattached(kernel_exec(8, PROGRAM_PYTHON, "mill"), 3);
    capture_drain(capture);
    assert_false(capture_settle(capture, drained_ns));
    pass_time(PATIENCE_NS * 3 / 4);
    assert_true(capture_settle(capture, drained_ns));
    assert_false(capture_is_settled(capture));
    assert_window_by("pid", "7/[unknown] 2");
    fake_pool_stall(false);
}

TEST(a_verdict_that_never_comes_is_given_up)
{
    start(whole_host);
    fake_pool_stall(true);

    uint64_t process = kernel_exec(7, PROGRAM_PYTHON, "shop");

    tick_unattached(process, 2);
    kernel_count((struct fake_sample){.process = process, .stack = LOSS_UNREADABLE, .cpu = 3});
    pass_time(PAST_PATIENCE_NS / 2);
    assert_window("");
    pass_time(PAST_PATIENCE_NS / 2);
    assert_window_by("service,pid", "/7/[unknown] 3");
    assert_true(capture_is_settled(capture));

    /* The labels that had to do without the verdict are not kept for later samples. */
    fake_pool_stall(false);
    run_jobs();
    kernel_tick(process, "main", 1);
    assert_window_by("service,pid", "shop/7/main 1");
}

TEST(a_process_is_examined_again_while_the_loader_runs)
{
    start(whole_host);

    uint64_t process = kernel_exec(7, PROGRAM_LOADING, "shop");

    pass_time(10 * NS_PER_MS);
    assert_int_equal(kernel_verdict(process), TARGET_UNEXAMINED);
    assert_in_range(fake_host.processes[7].examinations, 3, 8);
    fake_host.processes[7].program = PROGRAM_PYTHON;
    pass_time(10 * NS_PER_MS);
    assert_int_equal(kernel_verdict(process), TARGET_PYTHON);
}

TEST(a_loader_that_never_ends_is_given_up_until_the_kernel_asks)
{
    start(whole_host);

    uint64_t process = kernel_exec(7, PROGRAM_LOADING, "shop");

    pass_time(60 * NS_PER_SECOND);
    assert_int_equal(kernel_verdict(process), TARGET_OTHER);
    assert_in_range(fake_host.processes[7].examinations, 3, 16);
    fake_host.processes[7].program = PROGRAM_PYTHON;
    kernel_look(process);
    run_jobs();
    assert_int_equal(kernel_verdict(process), TARGET_PYTHON);
    assert_int_equal(get_stats().processes, 1);
}

TEST(a_fork_inherits_without_an_examination)
{
    uint64_t child = kernel_fork(start_with_python(whole_host), 8);

    kernel_tick(child, "main", 2);
    assert_window_by("service,pid,python", "shop/8/3.12.1/main 2");
    run_jobs();
    assert_int_equal(fake_host.processes[8].examinations, 0);
    assert_int_equal(get_stats().processes, 2);
}

TEST(the_fork_of_an_unexamined_process_is_examined)
{
    start(whole_host);

    uint64_t child = kernel_fork(kernel_exec(7, PROGRAM_PYTHON, "shop"), 8);

    run_jobs();
    assert_int_equal(kernel_verdict(child), TARGET_PYTHON);
}

TEST(samples_keep_the_labels_of_their_side_of_an_exec)
{
    uint64_t before = start_with_python(whole_host);

    kernel_tick(before, "launch", 1);

    uint64_t after = kernel_exec(7, PROGRAM_PYTHON, "worker");

    run_jobs();
    kernel_tick(after, "work", 2);
    assert_window_by("service,pid", "shop/7/launch 1, worker/7/work 2");
}

TEST(an_examination_that_exec_overtook_is_ignored)
{
    start(whole_host);

    uint64_t shell = kernel_exec(7, PROGRAM_OTHER, "shell");
    uint64_t python = kernel_exec(7, PROGRAM_PYTHON, "shop");

    tick_unattached(shell, 4);
    run_jobs();
    assert_int_equal(kernel_verdict(python), TARGET_PYTHON);
    assert_window("");
    assert_int_equal(get_stats().processes, 1);
}

TEST(the_last_samples_of_an_ended_process_keep_their_labels)
{
    uint64_t process = start_with_python((struct fixture_options){.pid = 7});

    kernel_tick(process, "main", 2);
    assert_false(capture_targets_ended(capture));
    /* A process that is exiting has no memory, and looks like no Python. */
    fake_host.processes[7].program = PROGRAM_OTHER;
    kernel_look(process);
    run_jobs();
    kernel_exit(process);
    assert_true(capture_targets_ended(capture));
    assert_window_by("service,python", "shop/3.12.1/main 2");

    pass_time(60 * NS_PER_SECOND);
    kernel_tick(process, "main", 1);
    assert_window_by("service,pid", "/7/main 1");
}

static void keep_event(void *list, json_t *event)
{
    json_array_append(list, event);
}

TEST(a_death_counts_though_its_process_is_examined_while_it_exits)
{
    uint64_t process = start_with_python((struct fixture_options){.events = EVENT_BIT(DEATH)});
    json_auto_t *events = json_array();

    capture_on_event(capture, (struct event_sink){keep_event, events});
    kernel_handle_abort(process, "main");
    fake_host.processes[7].program = PROGRAM_OTHER;
    kernel_look(process);
    run_jobs();
    kernel_exit(process);
    pass_time(PAST_PATIENCE_NS);
    assert_int_equal(json_array_size(events), 1);
    assert_string_equal(event_text(json_array_get(events, 0), "service"), "shop");
}

TEST(a_process_that_ends_before_its_examination_leaves_nothing)
{
    start(whole_host);

    uint64_t process = kernel_exec(7, PROGRAM_PYTHON, "shop");

    tick_unattached(process, 1);
    kernel_exit(process);
    run_jobs();
    assert_window("");
    assert_true(capture_is_settled(capture));
    assert_int_equal(get_stats().processes, 0);
}

TEST(a_lost_exec_is_made_up_for_by_the_first_sample)
{
    start(whole_host);
    kernel_lose_notices(true);

    uint64_t process = kernel_exec(7, PROGRAM_PYTHON, "shop");

    tick_unattached(process, 2);
    capture_drain(capture);
    run_jobs();
    assert_int_equal(kernel_verdict(process), TARGET_PYTHON);
    assert_window_by("service", "shop/[unknown] 2");
}

TEST(a_lost_exit_is_noticed_at_the_next_drain)
{
    uint64_t process = start_with_python((struct fixture_options){.pid = 7});

    kernel_lose_notices(true);
    kernel_fork(process, 8);
    capture_drain(capture);
    assert_false(capture_targets_ended(capture));
    kernel_exit(process);
    capture_drain(capture);
    assert_true(capture_targets_ended(capture));
}

TEST(an_unsupported_build_is_reported_once)
{
    start(whole_host);

    uint64_t process = kernel_exec(7, PROGRAM_UNSUPPORTED, "old");

    kernel_exec(8, PROGRAM_UNSUPPORTED, "old");
    run_jobs();
    assert_int_equal(kernel_verdict(process), TARGET_UNSUPPORTED);
    assert_non_null(strstr(logged(), "skipping process 7 and others of its build: it is too old."));
    assert_null(strstr(logged(), "process 8"));
    kernel_count((struct fake_sample){.process = process, .stack = LOSS_UNSUPPORTED, .cpu = 2});
    assert_window_by("service,python", "old/3.1.0/[unknown] 2");
    assert_int_equal(get_stats().processes, 0);
    assert_int_equal(get_stats().processes_skipped, 2);
}

TEST(forbidden_processes_are_reported_once)
{
    start(whole_host);
    kernel_exec(7, PROGRAM_FORBIDDEN, NULL);
    kernel_exec(8, PROGRAM_FORBIDDEN, NULL);
    run_jobs();
    assert_int_equal(kernel_verdict(kernel_process(7)), TARGET_OTHER);
    assert_non_null(strstr(logged(), "skipping process 7 and any others that we may not read"));
    assert_null(strstr(logged(), "process 8"));
}

TEST(a_pid_that_cannot_be_profiled_is_refused)
{
    static const int errors[] = {[PROGRAM_NONE] = -ESRCH,
                                 [PROGRAM_OTHER] = -ENOEXEC,
                                 [PROGRAM_LOADING] = -ENOEXEC,
                                 [PROGRAM_UNSUPPORTED] = -ENOTSUP,
                                 [PROGRAM_FORBIDDEN] = -EACCES};

    for (size_t program = 0; program < ARRAY_SIZE(errors); program++) {
        struct error error = {0};

        fake_host.processes[7].program = program;
        if (program != PROGRAM_PYTHON)
            assert_int_equal(try_open((struct fixture_options){.pid = 7}, &error), errors[program]);
    }
    assert_string_equal(logged(), "");
}

TEST(a_sample_waits_for_the_name_of_its_thread)
{
    uint64_t process = start_with_python(whole_host);

    fake_host.processes[7].thread_names[1] = "worker";
    tick_thread(process, 1);
    assert_window("");
    run_jobs();
    assert_window_by("tid,thread", "107/worker/main 1");
}

TEST(an_announced_thread_is_named_before_its_process_ends)
{
    uint64_t process = start_with_python(whole_host);

    fake_host.processes[7].thread_names[1] = "brief";
    kernel_announce_thread(process, 1);
    run_jobs();
    tick_thread(process, 1);
    kernel_exit(process);
    assert_window_by("thread", "brief/main 1");
}

TEST(a_thread_without_a_name_is_looked_up_twice)
{
    tick_thread(start_with_python(whole_host), 0);
    for (int lookups = 0; lookups < 2; lookups++) {
        assert_window("");
        pass_time(10 * NS_PER_MS);
    }
    assert_window_by("thread", "/main 1");
}

TEST(a_name_that_never_comes_is_given_up)
{
    uint64_t process = start_with_python(whole_host);

    fake_host.processes[7].thread_names[0] = "MainThread";
    fake_pool_stall(true);
    tick_thread(process, 0);
    pass_time(PAST_PATIENCE_NS);
    assert_window_by("service,thread", "shop//main 1");
}

TEST(a_renamed_thread_gets_its_new_name)
{
    uint64_t process = start_with_python(whole_host);

    fake_host.processes[7].thread_names[0] = "first";
    kernel_announce_thread(process, 0);
    pass_time(20 * NS_PER_SECOND);
    fake_host.processes[7].thread_names[0] = "second";
    tick_thread(process, 0);
    assert_window_by("thread", "first/main 1");
    run_jobs();
    tick_thread(process, 0);
    assert_window_by("thread", "second/main 1");
}

TEST(a_missed_fork_and_exit_are_made_up_for)
{
    start_with_python((struct fixture_options){0});
    fake_host.processes[7].program = PROGRAM_NONE;
    fake_host.processes[8] = (struct fake_process){.program = PROGRAM_PYTHON, .service = "mail"};
    pass_time(3 * NS_PER_SECOND);
    assert_int_equal(kernel_process(8), 0);

    kernel_miss_lifecycle();
    pass_time(2 * NS_PER_SECOND);
    assert_int_equal(kernel_process(7), 0);
    assert_int_equal(kernel_verdict(kernel_process(8)), TARGET_PYTHON);
    assert_int_equal(get_stats().runs_missed, 1);
}

TEST(a_missed_exec_is_made_up_for_but_not_at_every_drain)
{
    uint64_t process = start_with_python((struct fixture_options){0});
    unsigned examinations = fake_host.processes[7].examinations;

    for (int i = 0; i < 5; i++) {
        kernel_miss_lifecycle();
        pass_time(NS_PER_SECOND);
    }
    assert_int_equal(fake_host.processes[7].examinations, examinations + 1);
    fake_host.processes[7].program = PROGRAM_OTHER;
    pass_time(10 * NS_PER_SECOND);
    assert_int_equal(kernel_verdict(process), TARGET_OTHER);
}

TEST(a_missed_exit_of_the_named_process_ends_the_recording)
{
    start_with_python((struct fixture_options){.pid = 7});
    fake_host.processes[7].program = PROGRAM_NONE;
    kernel_miss_lifecycle();
    pass_time(2 * NS_PER_SECOND);
    assert_true(capture_targets_ended(capture));
}

static struct python_runtime runtime_loaded_at(uint64_t base)
{
    return (struct python_runtime){.verdict = PYTHON_FOUND,
                                   .interpreters = base + 0x1100,
                                   .code_type = base + 0x1200,
                                   .base = base,
                                   .code = base + 0x100,
                                   .statics[STATIC_FLOAT_TYPE] = base + 0x1300};
}

/* Otherwise each process that ends before its examination would take one of the 64 layouts. */
TEST(a_recalled_runtime_moves_with_its_executable)
{
    static struct programs programs;
    struct python_runtime first = runtime_loaded_at(0x10000), recalled;
    struct python_runtime expected = runtime_loaded_at(0x50000);

    programs_learn(&programs, NULL, &(struct program_image){1, 0x11000, 0x12000}, &first, 0);
    programs_recall(&programs, &(struct program_image){1, 0x51000, 0x52000}, &recalled);
    assert_int_equal(recalled.interpreters, expected.interpreters);
    assert_int_equal(recalled.code_type, expected.code_type);
    assert_int_equal(recalled.base, expected.base);
    assert_int_equal(recalled.code, expected.code);
    assert_memory_equal(recalled.statics, expected.statics, sizeof(expected.statics));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_recalled_runtime_moves_with_its_executable),
        CAPTURE_TEST(a_missed_fork_and_exit_are_made_up_for),
        CAPTURE_TEST(a_missed_exec_is_made_up_for_but_not_at_every_drain),
        CAPTURE_TEST(a_missed_exit_of_the_named_process_ends_the_recording),
        CAPTURE_TEST(running_processes_are_examined_before_the_start),
        CAPTURE_TEST(ticks_before_the_verdict_are_kept_only_for_python),
        CAPTURE_TEST(settling_waits_only_for_what_was_drained_in_time),
        CAPTURE_TEST(a_verdict_that_never_comes_is_given_up),
        CAPTURE_TEST(a_process_is_examined_again_while_the_loader_runs),
        CAPTURE_TEST(a_loader_that_never_ends_is_given_up_until_the_kernel_asks),
        CAPTURE_TEST(a_fork_inherits_without_an_examination),
        CAPTURE_TEST(the_fork_of_an_unexamined_process_is_examined),
        CAPTURE_TEST(samples_keep_the_labels_of_their_side_of_an_exec),
        CAPTURE_TEST(an_examination_that_exec_overtook_is_ignored),
        CAPTURE_TEST(the_last_samples_of_an_ended_process_keep_their_labels),
        CAPTURE_TEST(a_death_counts_though_its_process_is_examined_while_it_exits),
        CAPTURE_TEST(a_process_that_ends_before_its_examination_leaves_nothing),
        CAPTURE_TEST(a_lost_exec_is_made_up_for_by_the_first_sample),
        CAPTURE_TEST(a_lost_exit_is_noticed_at_the_next_drain),
        CAPTURE_TEST(an_unsupported_build_is_reported_once),
        CAPTURE_TEST(forbidden_processes_are_reported_once),
        CAPTURE_TEST(a_pid_that_cannot_be_profiled_is_refused),
        CAPTURE_TEST(a_sample_waits_for_the_name_of_its_thread),
        CAPTURE_TEST(an_announced_thread_is_named_before_its_process_ends),
        CAPTURE_TEST(a_thread_without_a_name_is_looked_up_twice),
        CAPTURE_TEST(a_name_that_never_comes_is_given_up),
        CAPTURE_TEST(a_renamed_thread_gets_its_new_name),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
