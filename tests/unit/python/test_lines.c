/* Line tables at their edges. tests/e2e/stacks/test_lines.py has real ones. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "python/code/lines.h"

#define TABLE(...) (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})

static struct line_index *build(enum line_format format, const uint8_t *table, size_t size)
{
    struct line_index *index = NULL;

    assert_int_equal(line_index_build(format, table, size, 10, &index), 0);
    return index;
}

static void refuse(enum line_format format, const uint8_t *table, size_t size)
{
    struct line_index *index = NULL;

    assert_int_equal(line_index_build(format, table, size, 10, &index), -EINVAL);
    assert_null(index);
}

static void only_old_lnotab_steps_are_unsigned(void **state)
{
    auto_with(line_index_freep) struct line_index *old =
        build(LINE_FORMAT_LNOTAB_UNSIGNED, TABLE(0, 1, 6, 254));
    auto_with(line_index_freep) struct line_index *new =
        build(LINE_FORMAT_LNOTAB, TABLE(0, 1, 6, 254));

    (void)state;
    assert_int_equal(line_index_find(old, 5), 11);
    assert_int_equal(line_index_find(old, 6), 265);
    assert_int_equal(line_index_find(new, 6), 9);
    assert_int_equal(line_index_find(new, UINT32_MAX), 9);
}

static void an_empty_table_has_a_line_only_as_lnotab(void **state)
{
    (void)state;
    for (enum line_format format = 0; format <= LINE_FORMAT_LOCATIONS; format++) {
        auto_with(line_index_freep) struct line_index *index = build(format, NULL, 0);

        assert_int_equal(line_index_find(index, 4), format <= LINE_FORMAT_LNOTAB ? 10 : 0);
    }
}

static void gaps_and_the_end_have_no_line(void **state)
{
    auto_with(line_index_freep) struct line_index *ranges =
        build(LINE_FORMAT_RANGES, TABLE(0, 2, 2, 1, 2, 128, 2, 255));
    auto_with(line_index_freep) struct line_index *locations =
        build(LINE_FORMAT_LOCATIONS, TABLE(0xe8, 6, 0xf8, 0xf0, 3, 0, 1, 1));
    static const int32_t expected[] = {13, 13, 0, 0, 12, 12, 0, 0};

    (void)state;
    for (uint32_t offset = 0; offset < ARRAY_SIZE(expected); offset++) {
        assert_int_equal(line_index_find(ranges, offset), expected[offset]);
        assert_int_equal(line_index_find(locations, offset), expected[offset]);
    }
}

static void malformed_tables_are_refused(void **state)
{
    (void)state;
    refuse(LINE_FORMAT_LNOTAB, TABLE(2, 1, 2));
    refuse(LINE_FORMAT_RANGES, TABLE(2));
    refuse(LINE_FORMAT_LOCATIONS, TABLE(0, 0));                            /* no start bit */
    refuse(LINE_FORMAT_LOCATIONS, TABLE(0xd0, 1));                         /* cut short */
    refuse(LINE_FORMAT_LOCATIONS, TABLE(0x80, 0xf8));                      /* no operand */
    refuse(LINE_FORMAT_LOCATIONS, TABLE(0xe8, 64, 64, 64, 64, 64, 64, 0)); /* endless number */
    refuse(LINE_FORMAT_LOCATIONS, TABLE(0xe8, 64, 64, 64, 64, 64, 32));    /* line overflows */
}

/* Thousands of short runs in a few buckets, then bytecode that is vast for its table. */
static void a_lopsided_table_stays_small_and_right(void **state)
{
    enum {
        SHORT_RUNS = 5000,
        ENTRIES = 200000
    };
    static uint8_t table[ENTRIES][2];
    auto_with(line_index_freep) struct line_index *index = NULL;

    (void)state;
    for (int i = 0; i < ENTRIES; i++)
        memcpy(table[i], i < SHORT_RUNS ? "\2\1" : "\376\0", 2);
    index = build(LINE_FORMAT_RANGES, table[0], sizeof(table));
    assert_in_range(line_index_bytes(index), 1, 16 * SHORT_RUNS);
    for (int i = 0; i < SHORT_RUNS; i++)
        assert_int_equal(line_index_find(index, 2 * i + 1), 11 + i);
    assert_int_equal(line_index_find(index, 200 * ENTRIES), 10 + SHORT_RUNS);
}

static void random_ranges_agree_with_a_scan(void **state)
{
    unsigned seed = 1;

    (void)state;
    for (int round = 0; round < 300; round++) {
        auto_with(line_index_freep) struct line_index *index = NULL;
        size_t size = 2 * (size_t)(rand_r(&seed) % 100);
        uint32_t offset = 0;
        uint8_t table[200] = {0};
        int32_t line = 10;

        for (size_t i = 0; i < size; i++)
            table[i] = rand_r(&seed) % (rand_r(&seed) % 4 ? 4 : 256);
        index = build(LINE_FORMAT_RANGES, table, size);
        assert_in_range(line_index_bytes(index), 1, 64 + 6 * size);
        for (size_t i = 0; i < size; i += 2) {
            bool gap = table[i + 1] == 128;

            line += gap ? 0 : (int8_t)table[i + 1];
            for (int byte = 0; byte < table[i]; byte++)
                assert_int_equal(line_index_find(index, offset++), gap || line < 0 ? 0 : line);
        }
        assert_int_equal(line_index_find(index, offset), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_old_lnotab_steps_are_unsigned),
        cmocka_unit_test(an_empty_table_has_a_line_only_as_lnotab),
        cmocka_unit_test(gaps_and_the_end_have_no_line),
        cmocka_unit_test(malformed_tables_are_refused),
        cmocka_unit_test(a_lopsided_table_stays_small_and_right),
        cmocka_unit_test(random_ranges_agree_with_a_scan),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
