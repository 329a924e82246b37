/* Wall time: each instant of a wait is counted once, by a drain or when the wait ends. */
#include <string.h>

#include "capture/fixture.h"
#include "profile/timeline.h"

static const struct fixture_options wall_mode = {.modes = "wall"};

static void block_in(uint64_t process, size_t thread, const char *frames, enum activity activity,
                     unsigned flags)
{
    kernel_block((struct fake_sample){process, thread, .stack = kernel_send_stack(process, frames),
                                      .activity = activity, .flags = flags});
}

static void block_unwalked(uint64_t process, size_t thread)
{
    kernel_block((struct fake_sample){process, thread, .flags = SAMPLE_NOT_WALKED});
}

/* Every thread is taken to be blocked at the start. Ends those waits, and drops their samples. */
static void skip_first_waits(uint64_t process)
{
    pass_time(PERIOD_NS);
    for (size_t i = 0; i <= fake_host.processes[7].extra_threads; i++) {
        fake_host.processes[7].thread_names[i] = "named"; /* so that no later sample is deferred */
        kernel_resume(process, i);
    }
    capture_drain(capture);
    run_jobs();
    take_window();
}

TEST(a_wait_is_counted_in_the_windows_that_it_spans)
{
    uint64_t process = start_with_python(wall_mode);

    block_in(process, 0, "nap", ACTIVITY_SLEEP, 0);
    pass_time(250 * PERIOD_NS);
    assert_window("nap;[sleep] 250");
    pass_time(10 * PERIOD_NS);
    kernel_wake(process, 0);
    pass_time(3 * PERIOD_NS);
    assert_window("nap;[runnable] 3, nap;[sleep] 10");
    pass_time(2 * PERIOD_NS);
    kernel_resume(process, 0);
    pass_time(5 * PERIOD_NS);
    assert_window("nap;[runnable] 2");
}

TEST(a_wait_from_before_the_start_is_read_from_the_process)
{
    fake_host.processes[7].sleeps_in = "idle";

    uint64_t process = start_with_python(wall_mode);

    pass_time(20 * PERIOD_NS);
    capture_drain(capture);
    pass_time(10 * PERIOD_NS);
    kernel_resume(process, 0);
    pass_time(PAST_PATIENCE_NS);
    assert_window("idle;[sleep] 30");
}

TEST(a_wait_from_before_the_start_is_in_the_first_window)
{
    fake_host.processes[7].sleeps_in = "idle";
    fake_host.processes[7].thread_names[0] = "sleeper";
    start_with_python(wall_mode);
    pass_time(20 * PERIOD_NS);
    assert_window_by("thread", "sleeper/idle;[sleep] 20");
}

TEST(a_short_unwalked_wait_is_left_to_end_by_itself)
{
    fake_host.processes[7].sleeps_in = "idle";

    uint64_t process = start_with_python(wall_mode);

    skip_first_waits(process);
    block_unwalked(process, 0);
    pass_time(3 * PERIOD_NS);
    assert_window("");
    pass_time(2 * PERIOD_NS);
    kernel_resume(process, 0);
    pass_time(PAST_PATIENCE_NS);
    assert_window("[unknown];[other wait] 5");
    assert_int_equal(get_stats().modes[0].losses[LOSS_WAIT_NOT_WALKED], 5);
}

TEST(a_walked_wait_keeps_its_stack_after_a_short_one_that_was_read)
{
    fake_host.processes[7].sleeps_in = "idle";

    uint64_t process = start_with_python(wall_mode);

    run_jobs();
    kernel_resume(process, 0);
    block_in(process, 0, "query", ACTIVITY_NETWORK_WAIT, 0);
    capture_drain(capture);
    pass_time(3 * PERIOD_NS);
    capture_drain(capture);
    pass_time(2 * PERIOD_NS);
    kernel_resume(process, 0);
    pass_time(PAST_PATIENCE_NS);
    assert_window("query;[network wait] 5");
}

TEST(stopping_reads_even_a_short_wait)
{
    fake_host.processes[7].sleeps_in = "idle";

    uint64_t process = start_with_python(wall_mode);

    skip_first_waits(process);
    block_unwalked(process, 0);
    pass_time(3 * PERIOD_NS);
    capture_stop(capture);
    assert_string_equal(summarise(capture_profile(capture), ""), "idle;[sleep] 3");
}

TEST(a_wait_that_cannot_be_read_is_a_loss)
{
    start_with_python(wall_mode);
    pass_time(20 * PERIOD_NS);
    assert_window("[unknown];[other wait] 20");
    assert_int_equal(get_stats().modes[0].losses[LOSS_UNREADABLE], 20);
}

TEST(a_wait_whose_reading_hangs_is_counted_at_the_stop)
{
    start_with_python(wall_mode);
    fake_pool_stall(true);
    pass_time(20 * PERIOD_NS);
    assert_window("");
    capture_stop(capture);
    assert_int_equal(get_stats().modes[0].samples, get_stats().duration_ns / PERIOD_NS);
    assert_int_equal(get_stats().modes[0].losses[LOSS_WAIT_NOT_WALKED],
                     get_stats().modes[0].samples);
}

TEST(clocks_come_with_the_verdict_and_go_with_the_process)
{
    start(wall_mode);

    uint64_t process = kernel_exec(7, PROGRAM_PYTHON, "shop");

    fake_host.processes[7].extra_threads = 2;
    kernel_exec(8, PROGRAM_OTHER, NULL);
    run_jobs();
    assert_int_equal(kernel_clock_count(), 3);
    kernel_exit(process);
    pass_time(5 * PERIOD_NS);
    assert_window("");
    assert_int_equal(kernel_clock_count(), 0);
}

TEST(the_holder_of_the_gil_is_blamed_once_for_each_waiter)
{
    fake_host.processes[7].extra_threads = 2;

    uint64_t process = start_with_python((struct fixture_options){.modes = "gil-blame"});

    skip_first_waits(process);
    block_in(process, 0, "hog", ACTIVITY_DISK_WAIT, SAMPLE_HOLDS_GIL);
    block_in(process, 1, "victim", ACTIVITY_GIL_WAIT, 0);
    block_in(process, 2, "victim", ACTIVITY_GIL_WAIT, 0);
    pass_time(10 * PERIOD_NS);
    assert_window("hog;[disk wait] 20");
    pass_time(4 * PERIOD_NS);
    kernel_resume(process, 0);
    assert_window("hog;[disk wait] 8");
}

#define ROUNDS 40
#define STEPS 300
#define MAX_STEP_NS (15 * PERIOD_NS)
#define MAX_INSTANTS (STEPS * (MAX_STEP_NS / PERIOD_NS + 1))

enum phase {
    RUNNING,
    BLOCKED,
    RUNNABLE,
    PHASES
};

/* What each thread did at each instant, and what the windows' timelines say of it. */
struct history {
    enum phase phases[FAKE_MAX_THREADS];
    bool walked[FAKE_MAX_THREADS];
    size_t instants;
    const char *truth[FAKE_MAX_THREADS][MAX_INSTANTS]; /* the leaf; NULL in an unwalked wait */
    uint8_t counted[FAKE_MAX_THREADS][MAX_INSTANTS];
};

static void note_truth(struct history *history)
{
    static const char *const leaves[PHASES] = {"run", "[poll]", "[runnable]"};

    for (; history->instants < fake_host.now_ns / PERIOD_NS - START_NS / PERIOD_NS;
         history->instants++) {
        for (size_t i = 0; i < FAKE_MAX_THREADS; i++)
            history->truth[i][history->instants] =
                history->walked[i] || history->phases[i] == RUNNING ? leaves[history->phases[i]]
                                                                    : NULL;
    }
}

static void check_timeline(struct history *history, const struct profile *profile)
{
    const struct profile_timeline *timeline = profile_get_timeline(profile);
    int64_t total = 0;

    for (size_t i = 0; i < timeline->count; i++) {
        const struct profile_tick *tick = &timeline->ticks[i];
        const struct profile_sample *sample = profile_get_sample(profile, tick->sample);
        const struct profile_function *leaf =
            profile_get_function(profile, profile_stack_function(profile, sample->stack));
        size_t thread =
            strtoul(profile_label_value(profile, sample->labels, "tid"), NULL, 10) / 100;
        size_t first = (tick->unix_ns - FAKE_UNIX_OFFSET_NS - START_NS) / PERIOD_NS;

        assert_true(first + tick->count <= history->instants);
        for (size_t instant = first; instant < first + tick->count; instant++) {
            history->counted[thread][instant]++;
            if (history->truth[thread][instant])
                assert_string_equal(profile_get_string(profile, leaf->name),
                                    history->truth[thread][instant]);
        }
        total += tick->count;
    }
    assert_int_equal(profile_total(profile, 0), total);
}

static void advance_thread(struct history *history, uint64_t process, size_t thread, bool walks)
{
    enum phase phase = history->phases[thread] = (history->phases[thread] + 1) % PHASES;

    if (phase == BLOCKED)
        history->walked[thread] = walks;
    if (phase == RUNNING)
        kernel_resume(process, thread);
    else if (phase == RUNNABLE)
        kernel_wake(process, thread);
    else if (walks)
        block_in(process, thread, "serve", ACTIVITY_POLL, 0);
    else
        block_unwalked(process, thread);
}

static void play_random_history(uint64_t seed)
{
    static struct history history;

    memset(&history, 0, sizeof(history));
    fake_host.processes[7].extra_threads = FAKE_MAX_THREADS - 1;
    fake_host.processes[7].sleeps_in = "serve";

    uint64_t process =
        start_with_python((struct fixture_options){.modes = "wall", .timeline = true});

    for (size_t i = 0; i < FAKE_MAX_THREADS; i++)
        history.phases[i] = BLOCKED;
    for (int step = 0; step < STEPS; step++) {
        uint32_t action = random_below(&seed, FAKE_MAX_THREADS + 2);

        /* Steps of half a period often land exactly on an instant. */
        pass_time((1 + random_below(&seed, random_below(&seed, 2) ? 3 : 30)) * PERIOD_NS / 2);
        note_truth(&history);
        if (action < FAKE_MAX_THREADS)
            advance_thread(&history, process, action, random_below(&seed, 3) > 0);
        else if (action == FAKE_MAX_THREADS)
            capture_drain(capture);
        else
            check_timeline(&history, take_window()[0]);
    }
    for (size_t i = 0; i < FAKE_MAX_THREADS; i++) {
        if (history.phases[i] == RUNNING)
            advance_thread(&history, process, i, true);
    }
    capture_stop(capture);
    check_timeline(&history, capture_profile(capture));
    for (size_t i = 0; i < FAKE_MAX_THREADS; i++) {
        for (size_t instant = 0; instant < history.instants; instant++)
            assert_int_equal(history.counted[i][instant], 1);
    }
}

TEST(every_instant_of_every_thread_is_counted_exactly_once)
{
    for (uint64_t seed = 1; seed <= ROUNDS; seed++) {
        play_random_history(seed);
        fixture_tear_down(NULL);
        fixture_set_up(NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CAPTURE_TEST(a_wait_is_counted_in_the_windows_that_it_spans),
        CAPTURE_TEST(a_wait_from_before_the_start_is_read_from_the_process),
        CAPTURE_TEST(a_wait_from_before_the_start_is_in_the_first_window),
        CAPTURE_TEST(a_short_unwalked_wait_is_left_to_end_by_itself),
        CAPTURE_TEST(a_walked_wait_keeps_its_stack_after_a_short_one_that_was_read),
        CAPTURE_TEST(stopping_reads_even_a_short_wait),
        CAPTURE_TEST(a_wait_that_cannot_be_read_is_a_loss),
        CAPTURE_TEST(a_wait_whose_reading_hangs_is_counted_at_the_stop),
        CAPTURE_TEST(clocks_come_with_the_verdict_and_go_with_the_process),
        CAPTURE_TEST(the_holder_of_the_gil_is_blamed_once_for_each_waiter),
        CAPTURE_TEST(every_instant_of_every_thread_is_counted_exactly_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
