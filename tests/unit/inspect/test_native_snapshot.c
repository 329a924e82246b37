/* What merging native and kernel frames into a snapshot must leave as it was. */
#include <string.h>

#include "inspect/native_snapshot.h"
#include "proc/unit.h"

TEST(a_thread_keeps_its_frames_and_labels)
{
    auto_with(python_snapshot_release) struct python_snapshot snapshot = {
        .threads = calloc(1, sizeof(struct python_thread)), .thread_count = 1};
    const struct python_snapshot_request request = {.deadline_ns = UINT64_MAX};
    struct python_stack *stack = &snapshot.threads->stack;
    struct buffer labels = {0};

    python_labels_add(&labels, "endpoint", "/cart");
    *stack = (struct python_stack){calloc(1, sizeof(struct python_frame)), .count = 1,
                                   .labels = labels.data, .truncated = true};
    stack->frames->line = 7;

    assert_int_equal(
        native_snapshot_add(&(struct native_options){.kernel = true}, NULL, &request, &snapshot),
        0);
    stack = &snapshot.threads->stack;
    assert_int_equal(stack->count, 1);
    assert_int_equal(stack->frames->line, 7);
    assert_true(stack->truncated);
    assert_string_equal(python_labels_find(stack->labels, "endpoint") ?: "", "/cart");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_keeps_its_frames_and_labels),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
