/* Processes, maps and remote reads, on ourselves and on children. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "proc/maps.h"
#include "proc/process.h"
#include "proc/remote.h"
#include "proc/resident.h"
#include "proc/unit.h"

static const uint64_t known_word = 0x1122334455667788;

static void *wait_for_parent(void *fd)
{
    char byte;

    _exit(read((int)(intptr_t)fd, &byte, 1) != 0);
}

static void wait_until_main_thread_exits(pid_t pid)
{
    struct process_status status = {0};

    while (process_status_read(pid, &status) == 0 && !status.has_exited)
        usleep(1000);
    assert_true(status.has_exited);
}

TEST(a_process_outlives_its_main_thread_but_not_its_last)
{
    auto_with(pid_list_release) struct pid_list children = {0};
    auto_with(maps_release) struct maps maps = {0}, none = {0};
    struct remote remote;
    pthread_t thread;
    int ends[2];
    pid_t pid;

    assert_int_equal(pipe(ends), 0);
    pid = fork();
    if (pid == 0) {
        close(ends[1]);
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        pthread_create(&thread, NULL, wait_for_parent, (void *)(intptr_t)ends[0]);
        syscall(SYS_exit, 0);
    }
    wait_until_main_thread_exits(pid);
    remote = remote_of(pid, 1 << 20);
    assert_int_equal(remote_word(&remote, (uintptr_t)&known_word), known_word);
    assert_int_equal(maps_read(pid, &maps), 0);
    assert_non_null(maps_find(&maps, (uintptr_t)&known_word));
    assert_int_not_equal(maps.thread, pid);
    assert_int_equal(process_of_thread(maps.thread), pid);
    assert_int_equal(process_list_descendants(getpid(), &children), 0);
    assert_int_equal(children.count, 1);
    assert_int_equal(children.pids[0], pid);

    close(ends[0]);
    close(ends[1]);
    assert_int_equal(waitid(P_PID, (id_t)pid, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    assert_int_equal(process_of_thread(pid), -ESRCH);
    assert_int_equal(maps_read(pid, &none), -ESRCH);
    assert_int_equal(remote_word(&remote, (uintptr_t)&known_word), 0);
    waitpid(pid, NULL, 0);
}

TEST(a_lack_of_descriptors_is_not_the_end_of_a_process)
{
    struct resident_sizes sizes;
    struct rlimit limit;
    int result;

    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}), 0);
    result = resident_sizes_read(getpid(), &sizes);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(result, -EMFILE);
}

TEST(reads_end_with_their_allowance)
{
    struct remote remote = remote_of(getpid(), REMOTE_READ_COST_BYTES + 8);
    uint64_t word;

    assert_int_equal(remote_read(&remote, (uintptr_t)&known_word, &word, 8), 0);
    assert_int_equal(remote_read(&remote, (uintptr_t)&known_word, &word, 8), -E2BIG);
}

TEST(a_string_may_end_where_memory_does)
{
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct remote remote = remote_of(getpid(), 1 << 20);
    char *text = pages + page - 4, copy[32];

    assert_int_equal(mprotect(pages + page, page, PROT_NONE), 0);
    memcpy(text, "end", 4);
    assert_int_equal(remote_string(&remote, (uintptr_t)text, copy, sizeof(copy)), 0);
    assert_string_equal(copy, "end");
    assert_int_equal(remote_read(&remote, (uintptr_t)text, copy, 8), -EFAULT);
    text[3] = '!';
    assert_int_equal(remote_string(&remote, (uintptr_t)text, copy, sizeof(copy)), -EFAULT);
    munmap(pages, 2 * page);
}

TEST(only_files_are_listed_as_mappings)
{
    auto_with(maps_release) struct maps maps = {0};

    buffer_puts(&maps.text, "1000-3000 r-xp 00002000 fe:01 77      /a b (deleted)\n"
                            "3000-4000 rw-p 00000000 00:00 0       [heap]\n"
                            "4000-5000 rw\n"
                            "5000-6000 rw-s 00000000 00:05 9       /dev/zero\n");
    assert_int_equal(maps_parse(&maps), 0);
    assert_int_equal(maps.count, 2);
    assert_string_equal(maps_find(&maps, 0x2fff)->path, "/a b (deleted)");
    assert_int_equal(maps.mappings[0].offset_bytes, 0x2000);
    assert_true(maps.mappings[0].executable && !maps.mappings[0].writable);
    assert_null(maps_find(&maps, 0x3000));
    assert_true(maps_find(&maps, 0x5000)->shared);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_outlives_its_main_thread_but_not_its_last),
        cmocka_unit_test(a_lack_of_descriptors_is_not_the_end_of_a_process),
        cmocka_unit_test(reads_end_with_their_allowance),
        cmocka_unit_test(a_string_may_end_where_memory_does),
        cmocka_unit_test(only_files_are_listed_as_mappings),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
