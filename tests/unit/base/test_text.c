/* UTF-8 repair and escaping. */
#include <locale.h>

#include "base/text.h"
#include "unit.h"

static void expect_printable(const char *text, const char *expected)
{
    auto_buffer struct buffer out = {0};

    text_append_printable(&out, text, strlen(text));
    assert_string_equal(buffer_string(&out), expected);
}

TEST(controls_are_spelled_out)
{
    expect_printable("größe 数 🐍", "größe 数 🐍");
    expect_printable("\033[0m\n\x7f", "\\x1b[0m\\x0a\\x7f");
    expect_printable("\xc2\x9b\xe2\x80\xa8\xe2\x81\xa9", "\\x9b\\u2028\\u2069");
}

TEST(each_bad_byte_is_replaced)
{
    expect_printable("\xc0\xaf", "\ufffd\ufffd");                     /* overlong */
    expect_printable("\xed\xa0\x80", "\ufffd\ufffd\ufffd");           /* a surrogate */
    expect_printable("\xf4\x90\x80\x80", "\ufffd\ufffd\ufffd\ufffd"); /* beyond Unicode */
    expect_printable("\xe6\x95x\xe6", "\ufffd\ufffdx\ufffd");         /* cut short */
}

TEST(every_character_survives_encoding)
{
    auto_buffer struct buffer out = {0};

    for (uint32_t character = 1; character <= 0x10ffff; character++) {
        bool is_surrogate = character >= 0xd800 && character <= 0xdfff;
        uint32_t decoded;

        buffer_truncate(&out, 0);
        text_append_character(&out, character);
        assert_int_equal(text_decode(out.data, out.size, &decoded), out.size);
        assert_int_equal(decoded, is_surrogate ? TEXT_REPLACEMENT : character);
    }
}

TEST(any_bytes_become_what_the_c_library_can_decode)
{
    uint64_t seed = 1;

    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    for (int round = 0; round < 5000; round++) {
        auto_buffer struct buffer out = {0};
        char bytes[12];

        for (size_t i = 0; i < sizeof(bytes); i++)
            bytes[i] = (char)random_below(&seed, 256);
        text_append_valid(&out, bytes, sizeof(bytes));
        assert_int_equal(strlen(out.data), out.size);
        assert_true(mbstowcs(NULL, out.data, 0) <= sizeof(bytes));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(controls_are_spelled_out),
        cmocka_unit_test(each_bad_byte_is_replaced),
        cmocka_unit_test(every_character_survives_encoding),
        cmocka_unit_test(any_bytes_become_what_the_c_library_can_decode),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
