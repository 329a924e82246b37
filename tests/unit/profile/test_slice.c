/* The ring of ticks, and slices of it. */
#include "profile/slice.h"
#include "profile/timeline.h"
#include "sketch.h"
#include "unit.h"

#define START_NS UINT64_C(1000000000000)

static struct profile *with_ring(size_t limit)
{
    struct profile *profile = sketch_new(PROFILE_UNLIMITED);

    profile_timeline(profile)->limit = limit;
    return profile;
}

/* Samples have their ids in the order of arrival, so the caller knows `sample`. */
static void add_tick(struct profile *profile, uint32_t sample, uint64_t unix_ns, uint32_t count)
{
    static const char *const stacks[] = {"main:1|work:2", "main:1|rest:3", "main:1|work:2"};

    sketch_add(profile, stacks[sample], sample == 2 ? "pid=7|tid=9" : "pid=7|tid=8", count);
    profile_timeline_add(profile_timeline(profile), &(struct profile_tick){unix_ns, sample, count});
}

TEST(a_full_ring_keeps_the_latest_times_and_all_counts)
{
    auto_profile struct profile *profile = with_ring(4);
    auto_with(slice_release) struct slice slice = {0};

    for (uint64_t i = 0; i < 10; i++)
        add_tick(profile, 0, START_NS + i * SKETCH_PERIOD_NS, 1);
    assert_int_equal(profile_get_timeline(profile)->dropped, 6);
    assert_int_equal(slice_take(profile, &(struct slice_request){.untimed = true}, &slice), 0);
    assert_int_equal(slice.tick_count, 5);
    assert_int_equal(slice.ticks[0].unix_ns, 0);
    assert_int_equal(slice_value(&slice, &slice.ticks[0], 1), 6 * SKETCH_PERIOD_NS);
    for (uint64_t i = 1; i < 5; i++)
        assert_int_equal(slice.ticks[i].unix_ns, START_NS + (i + 5) * SKETCH_PERIOD_NS);
}

TEST(a_long_tick_is_cut_to_the_span)
{
    auto_profile struct profile *profile = with_ring(4);
    auto_with(slice_release) struct slice slice = {0};
    const struct slice_request request = {.since_ns = START_NS + 10 * SKETCH_PERIOD_NS + 1,
                                          .until_ns = START_NS + 20 * SKETCH_PERIOD_NS};

    add_tick(profile, 0, START_NS, 100);
    assert_int_equal(slice_take(profile, &request, &slice), 0);
    assert_int_equal(slice.tick_count, 1);
    assert_int_equal(slice.start_ns, START_NS + 11 * SKETCH_PERIOD_NS);
    assert_int_equal(slice.end_ns, request.until_ns);
    assert_int_equal(slice_value(&slice, &slice.ticks[0], 0), 9);
}

TEST(a_tick_at_the_end_of_time_does_not_wrap)
{
    auto_profile struct profile *profile = with_ring(4);
    auto_with(slice_release) struct slice slice = {0};

    add_tick(profile, 0, UINT64_MAX - 5, UINT32_MAX);
    assert_int_equal(slice_take(profile, &(struct slice_request){0}, &slice), 0);
    assert_int_equal(slice.end_ns, UINT64_MAX);
}

static int64_t checked_total(const struct profile *profile, struct slice_request request)
{
    auto_with(slice_release) struct slice slice = {0};
    int64_t total = 0;

    assert_int_equal(slice_take(profile, &request, &slice), 0);
    for (size_t i = 0; i < slice.thread_count; i++) {
        const struct slice_thread *thread = &slice.threads[i];

        for (size_t j = 0; j < thread->tick_count; j++) {
            const struct slice_tick *tick = &thread->ticks[j];

            assert_int_equal(thread->tid, tick->sample == 2 ? 9 : 8);
            assert_true(request.since_ns <= tick->unix_ns && tick->unix_ns <= tick->end_ns);
            assert_true(j == 0 || tick[-1].end_ns <= tick->unix_ns);
            total += slice_value(&slice, tick, 1);
        }
    }
    return total;
}

TEST(adjoining_spans_add_up_to_the_profile)
{
    for (uint64_t round = 0; round < 100; round++) {
        auto_profile struct profile *profile = with_ring(100);
        uint64_t seed = round, cut_ns = START_NS + random_below(&seed, 1000000000);

        for (uint32_t i = 0; i < 100; i++)
            add_tick(profile, i % 3, START_NS + random_below(&seed, 1000000000),
                     1 + random_below(&seed, 5));
        assert_int_equal(checked_total(profile, (struct slice_request){.until_ns = cut_ns}) +
                             checked_total(profile, (struct slice_request){.since_ns = cut_ns}),
                         profile_total(profile, 1));
    }
}

TEST(an_index_has_only_what_was_added)
{
    auto_profile struct profile *profile = with_ring(4);
    auto_with(slice_index_release) struct slice_index index = SLICE_INDEX;
    uint32_t stack;

    add_tick(profile, 0, START_NS, 1);
    add_tick(profile, 1, START_NS, 1);
    stack = profile_get_sample(profile, 1)->stack;
    assert_int_equal(slice_index_add(&index, profile, stack), 0);
    assert_int_equal(slice_index_add(&index, profile, 0), 1);
    assert_int_equal(slice_index_add(&index, profile, stack), 0);
    assert_int_equal(index.frames.count, 2);
    assert_int_equal(slice_index_id(&index.stacks, 0), stack);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_ring_keeps_the_latest_times_and_all_counts),
        cmocka_unit_test(a_long_tick_is_cut_to_the_span),
        cmocka_unit_test(a_tick_at_the_end_of_time_does_not_wrap),
        cmocka_unit_test(adjoining_spans_add_up_to_the_profile),
        cmocka_unit_test(an_index_has_only_what_was_added),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
