/* Telling a build from its file. tests/e2e/stacks/test_builds.py has real interpreters. */
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "proc/unit.h"
#include "python/detect/binary.h"

#define VERSION_IN(strings) python_version_in_strings(strings, sizeof(strings))
#define FINAL(minor) (PYTHON_VERSION(3, minor) | 0xf0)

TEST(a_version_string_needs_its_library_folder)
{
    assert_int_equal(VERSION_IN("3.2.0\0"
                                "3.9.2\0"
                                "2.5.1\0lib/python3.9"),
                     0x030902f0);
    assert_int_equal(VERSION_IN("/opt/2.7.18\0lib/python2.7"), 0x020712f0);
    assert_int_equal(VERSION_IN("3.10.0rc2+\0python3.10"), 0x030a00c2);
    assert_int_equal(VERSION_IN("3.1.4\0python3.10"), 0);
    assert_int_equal(VERSION_IN("13.9.2\0python3.9"), 0);
    assert_int_equal(VERSION_IN("3.8.1\0python3.8\0"
                                "3.9.2\0python3.9"),
                     0);
    assert_int_equal(python_version_in_strings("python3.9\0"
                                               "3.9.2",
                                               15),
                     0);
}

TEST(a_getter_gives_its_variable_away)
{
    /* endbr64; mov -0x10(%rip), %rax; ret */
    const uint8_t x86[] = {0xf3, 0x0f, 0x1e, 0xfa, 0x48, 0x8b, 0x05, 0xf0, 0xff, 0xff, 0xff, 0xc3};
    /* adrp x0, +0x5000; add x0, x0, #0x120; ldr x0, [x0, #16]; ret */
    const uint32_t arm[] = {0xb0000020, 0x91048000, 0xf9400800, 0xd65f03c0};

    assert_int_equal(python_returned_variable(EM_X86_64, x86, sizeof(x86), 0x1000), 0xffb);
    assert_int_equal(python_returned_variable(EM_X86_64, x86, 10, 0x1000), 0);
    assert_int_equal(python_returned_variable(EM_AARCH64, (const uint8_t *)arm, 16, 0x1234),
                     0x6130);
    assert_int_equal(python_returned_variable(EM_AARCH64, (const uint8_t *)arm, 8, 0x1234), 0);
}

TEST(every_layout_without_a_debug_table_fits_the_walker)
{
    const uint32_t versions[] = {0x020712f0, FINAL(6),  FINAL(7),  FINAL(8),
                                 FINAL(9),   FINAL(10), FINAL(11), FINAL(12)};

    for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
        struct python_build plain, traced;

        python_build_describe(versions[i], 0, NULL, &plain);
        python_build_describe(versions[i], PYTHON_DEBUG | PYTHON_TRACE_REFS, NULL, &traced);
        assert_null(python_build_obstacle(&plain));
        assert_null(python_build_obstacle(&traced));
        assert_int_equal(traced.offsets.walk.object_type, plain.offsets.walk.object_type + 16);
    }
}

TEST(the_gil_is_larger_on_arm64_with_glibc)
{
    struct python_build plain, arm64;

    python_build_describe(FINAL(12), 0, NULL, &plain);
    python_build_describe(FINAL(12), PYTHON_ARM64_GLIBC, NULL, &arm64);
    assert_int_equal(arm64.offsets.activity.gil_bytes, plain.offsets.activity.gil_bytes + 2 * 8);
    assert_memory_equal(&arm64.offsets.walk, &plain.offsets.walk, sizeof(plain.offsets.walk));
}

TEST(the_gil_moved_in_3_7_4)
{
    struct python_build before, after;

    python_build_describe(0x030703f0, 0, NULL, &before);
    python_build_describe(0x030704f0, 0, NULL, &after);
    assert_int_equal(before.offsets.activity.runtime_gil, 1176);
    assert_int_equal(after.offsets.activity.runtime_gil, 1264);
}

TEST(an_obstacle_names_the_version)
{
    static const struct {
        uint32_t version_hex;
        const char *start;
    } cases[] = {
        {0x030502f0, "Python 3.5.2 is not a supported version. Use"},
        {0x036300f0, "Python 3.99.0 is not a supported version. Use"},
        {0x030f00b2, "Python 3.15.0b2 is a prerelease"},
        {FINAL(13), "Python 3.13.0 has other structures"},
        {0, "Python does not tell its version"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct python_build build;

        python_build_describe(cases[i].version_hex, 0, NULL, &build);
        assert_memory_equal(python_build_obstacle(&build), cases[i].start, strlen(cases[i].start));
    }
}

/* A table of 3.13 in which every offset is 24, with the sizes that its structs really have. */
static void fill_table(uint64_t table[PYTHON_DEBUG_TABLE_WORDS])
{
    enum {
        FRAME_SIZE = 28,
        CODE_SIZE = 34,
        OBJECT_SIZE = 44
    };

    for (size_t i = 0; i < PYTHON_DEBUG_TABLE_WORDS; i++)
        table[i] = 24;
    memcpy(table, (const char[8]){'x', 'd', 'e', 'b', 'u', 'g', 'p', 'y'}, 8);
    table[1] = FINAL(13);
    table[2] = 0;
    table[FRAME_SIZE] = 80;
    table[CODE_SIZE] = 208;
    table[OBJECT_SIZE] = 16;
}

TEST(a_debug_table_overrides_the_headers_but_not_the_bounds)
{
    uint64_t table[PYTHON_DEBUG_TABLE_WORDS], seed = 4;
    struct python_build build;
    const struct layout *layout = &build.offsets.walk;
    int refused = 0;

    fill_table(table);
    python_build_describe(FINAL(13), 0, table, &build);
    assert_null(python_build_obstacle(&build));
    assert_int_equal(layout->thread_id, 24);

    for (int i = 0; i < 20000; i++) {
        fill_table(table);
        table[noise(&seed) % 80] = noise(&seed) >> noise(&seed) % 40;
        python_build_describe(FINAL(13), 0, table, &build);
        if (python_build_obstacle(&build)) {
            refused++;
            continue;
        }
        assert_in_range(layout->thread_bytes, layout->thread_id + 8, LAYOUT_MAX_THREAD_BYTES);
        assert_in_range(layout->frame_bytes, layout->frame_code + 8, LAYOUT_MAX_FRAME_BYTES);
        assert_in_range(layout->code_bytes, layout->code_name + 8, LAYOUT_MAX_CODE_BYTES);
        assert_in_range(layout->string_length, 0, LAYOUT_MAX_HEADER_BYTES - 8);
    }
    assert_true(refused > 0);
}

TEST(a_damaged_program_is_not_python)
{
    auto_close int fd = memfd_create("program", 0);
    auto_buffer struct buffer program = {0};
    uint64_t seed = 5;

    assert_int_equal(file_read_at(AT_FDCWD, "/bin/true", SIZE_MAX / 2, &program), 0);
    for (int i = 0; i < 1000; i++) {
        struct python_binary binary;

        assert_int_equal(pwrite(fd, program.data, program.size, 0), program.size);
        /* The headers and tables are at a file's two ends. */
        for (int k = 0; k < 20; k++) {
            size_t into = noise(&seed) % 2048;
            uint8_t byte = (uint8_t)noise(&seed);

            assert_int_equal(pwrite(fd, &byte, 1, (off_t)(k % 4 ? program.size - 1 - into : into)),
                             1);
        }
        if (i % 8 == 0)
            assert_int_equal(ftruncate(fd, (off_t)(noise(&seed) % program.size)), 0);
        assert_int_equal(python_binary_examine(fd, &binary), 0);
        assert_int_equal(binary.role, BINARY_UNRELATED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_version_string_needs_its_library_folder),
        cmocka_unit_test(a_getter_gives_its_variable_away),
        cmocka_unit_test(every_layout_without_a_debug_table_fits_the_walker),
        cmocka_unit_test(the_gil_is_larger_on_arm64_with_glibc),
        cmocka_unit_test(the_gil_moved_in_3_7_4),
        cmocka_unit_test(an_obstacle_names_the_version),
        cmocka_unit_test(a_debug_table_overrides_the_headers_but_not_the_bounds),
        cmocka_unit_test(a_damaged_program_is_not_python),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
