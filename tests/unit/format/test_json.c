/* The streaming JSON writer, read back by jansson. */
#include <jansson.h>

#include "base/text.h"
#include "format/json.h"
#include "unit.h"

TEST(any_bytes_come_back_as_valid_text_without_markup)
{
    uint64_t seed = 1;

    for (int round = 0; round < 2000; round++) {
        auto_buffer struct buffer valid = {0};
        auto_with(json_decrefp) json_t *parsed = NULL;
        auto_free char *written = NULL;
        size_t size;
        FILE *file = open_memstream(&written, &size);
        char text[24] = "\xe2\x80\xa8";

        for (size_t i = 3; i < sizeof(text) - 1; i++)
            text[i] = (char)random_below(&seed, 256);
        json_put_string(file, text);
        assert_int_equal(fclose(file), 0);
        assert_null(strpbrk(written, "<>&\n\x1b\x7f"));
        assert_non_null(text_after(written, "\"\\u2028"));
        parsed = json_loads(written, JSON_DECODE_ANY, NULL);
        assert_non_null(parsed);
        text_append_valid(&valid, text, strlen(text));
        assert_string_equal(json_string_value(parsed), buffer_string(&valid));
    }
}

TEST(numbers_are_exact)
{
    auto_free char *written = NULL;
    size_t size;
    FILE *file = open_memstream(&written, &size);

    json_put_comma(file, 0);
    json_put_integer(file, INT64_MIN);
    json_put_comma(file, 1);
    json_put_integer(file, 0);
    json_put_comma(file, 2);
    json_put_decimal(file, UINT64_C(1700000000000000001), 9);
    assert_int_equal(fclose(file), 0);
    assert_string_equal(written, "-9223372036854775808,0,1700000000.000000001");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_bytes_come_back_as_valid_text_without_markup),
        cmocka_unit_test(numbers_are_exact),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
