/* Whole-file reads and the event loop. */
#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/loop.h"
#include "unit.h"

TEST(a_read_stops_at_its_limit)
{
    static const char data[10000] = "start";
    auto_close int fd = memfd_create("data", MFD_CLOEXEC);
    auto_buffer struct buffer out = {0};

    assert_int_equal(file_write_all(fd, data, sizeof(data)), 0);
    lseek(fd, 0, SEEK_SET);
    assert_int_equal(file_read_fd(fd, sizeof(data), &out), 0);
    assert_int_equal(out.size, sizeof(data));
    assert_memory_equal(out.data, data, sizeof(data));
    lseek(fd, 0, SEEK_SET);
    assert_int_equal(file_read_fd(fd, sizeof(data) - 1, &out), -EFBIG);
    assert_int_equal(out.size, sizeof(data) - 1);
    assert_int_equal(file_read_at(AT_FDCWD, "/", 100, &out), -EISDIR);
}

static void count_call(void *context)
{
    ++*(int *)context;
}

static struct loop *new_loop(void)
{
    struct loop *loop = NULL;

    assert_int_equal(loop_new(&loop), 0);
    return loop;
}

TEST(a_timer_fires_once_and_not_early)
{
    auto_with(loop_freep) struct loop *loop = new_loop();
    uint64_t due_ns = clock_now_ns() + 5 * NS_PER_MS;
    int calls = 0, timer = loop_timer_add(loop, count_call, &calls);

    loop_timer_set(loop, timer, due_ns + 3600 * NS_PER_SECOND);
    loop_timer_advance(loop, timer, due_ns);
    loop_timer_advance(loop, timer, due_ns + 3600 * NS_PER_SECOND);
    assert_int_equal(loop_step(loop, due_ns + 10 * NS_PER_SECOND), 0);
    assert_int_equal(calls, 1);
    assert_true(clock_now_ns() >= due_ns);
    assert_int_equal(loop_step(loop, 0), 0);
    assert_int_equal(calls, 1);
}

TEST(a_descriptor_is_served_while_it_is_readable_and_watched)
{
    auto_with(loop_freep) struct loop *loop = new_loop();
    auto_close int fd = eventfd(0, EFD_CLOEXEC);
    int calls = 0;

    assert_int_equal(loop_watch(loop, fd, count_call, &calls), 0);
    loop_step(loop, 0);
    assert_int_equal(calls, 0);
    eventfd_write(fd, 1);
    loop_step(loop, 0);
    assert_int_equal(calls, 1);
    loop_unwatch(loop, fd);
    loop_step(loop, 0);
    assert_int_equal(calls, 1);
}

TEST(a_full_loop_refuses_and_reuses_what_is_removed)
{
    auto_with(loop_freep) struct loop *loop = new_loop();
    int result = 0;

    for (int i = 0; i < 1000 && result >= 0; i++)
        result = loop_timer_add(loop, count_call, NULL);
    assert_int_equal(result, -ENOSPC);
    loop_timer_remove(loop, 3);
    assert_int_equal(loop_timer_add(loop, count_call, NULL), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_read_stops_at_its_limit),
        cmocka_unit_test(a_timer_fires_once_and_not_early),
        cmocka_unit_test(a_descriptor_is_served_while_it_is_readable_and_watched),
        cmocka_unit_test(a_full_loop_refuses_and_reuses_what_is_removed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
