/* UTF-8, and making a target's text safe to show. */
#include "base/text.h"

static bool is_scalar_value(uint32_t character)
{
    return character <= 0x10ffff && (character < 0xd800 || character > 0xdfff);
}

size_t text_decode(const char *text, size_t size, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    uint32_t value = bytes[0] & (0x7fU >> length);

    *character = bytes[0] < 0x80 ? bytes[0] : TEXT_REPLACEMENT;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || length > size)
        return 1;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 1;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < smallest[length] || !is_scalar_value(value))
        return 1;
    *character = value;
    return length;
}

void text_append_character(struct buffer *out, uint32_t character)
{
    static const uint8_t lead_bits[] = {0, 0, 0xc0, 0xe0, 0xf0};
    uint8_t bytes[4];
    size_t length;

    if (character == 0 || !is_scalar_value(character))
        character = TEXT_REPLACEMENT;
    length = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--) {
        bytes[i] = 0x80 | (character & 0x3f);
        character >>= 6;
    }
    bytes[0] = (uint8_t)(lead_bits[length] | character);
    buffer_append(out, bytes, length);
}

bool text_is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character < 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

static void append_text(struct buffer *out, const char *text, size_t size, bool escape_controls)
{
    for (size_t at = 0; at < size;) {
        size_t plain = at;
        uint32_t character;

        while (plain < size && text[plain] >= ' ' && text[plain] <= '~')
            plain++;
        buffer_append(out, text + at, plain - at);
        if (plain == size)
            break;
        at = plain + text_decode(text + plain, size - plain, &character);
        if (escape_controls && text_is_control(character))
            buffer_printf(out, character < 0x100 ? "\\x%02x" : "\\u%04x", character);
        else
            text_append_character(out, character);
    }
}

void text_append_valid(struct buffer *out, const char *text, size_t size)
{
    append_text(out, text, size, false);
}

void text_append_printable(struct buffer *out, const char *text, size_t size)
{
    append_text(out, text, size, true);
}

char *text_copy_valid(const char *text)
{
    auto_buffer struct buffer copy = {0};

    text_append_valid(&copy, text, strlen(text));
    return copy.failed ? NULL : strdup(buffer_string(&copy));
}
