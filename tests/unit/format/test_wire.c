/* The protobuf and gzip writers. The end-to-end tests give whole profiles to outside readers. */
#include <zlib.h>

#include "base/buffer.h"
#include "format/gzip.h"
#include "format/protobuf.h"
#include "unit.h"

static void collect(void *context, const void *data, size_t size)
{
    buffer_append(context, data, size);
}

static void fill_inner(struct protobuf *out, const void *subject)
{
    protobuf_string(out, 2, subject);
}

static void fill_outer(struct protobuf *out, const void *subject)
{
    protobuf_nested(out, 3, fill_inner, subject);
    protobuf_integer(out, 1, 150);
}

TEST(fields_have_their_wire_form)
{
    static const char expected[] = "\xc0\x3e\x01"
                                   "\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"
                                   "\x32\x00"
                                   "\x22\x09\x1a\x04\x12\x02hi\x08\x96\x01";
    auto_buffer struct buffer bytes = {0};
    struct protobuf out = {.sink = collect, .context = &bytes};

    protobuf_integer(&out, 1000, 1);
    protobuf_integer(&out, 5, 0);
    protobuf_integer(&out, 1, (uint64_t)-1);
    protobuf_string(&out, 6, "");
    protobuf_nested(&out, 4, fill_outer, "hi");
    assert_int_equal(bytes.size, sizeof(expected) - 1);
    assert_int_equal(out.size, bytes.size);
    assert_memory_equal(bytes.data, expected, bytes.size);
}

TEST(gzip_gives_back_pieces_of_any_size)
{
    static unsigned char plain[300000], unpacked[sizeof(plain) + 1];
    auto_with(gzip_freep) struct gzip *gzip = NULL;
    auto_fclose FILE *file = tmpfile();
    uint64_t seed = 1;
    gzFile reader;

    for (size_t i = 0; i < sizeof(plain); i++)
        plain[i] = (unsigned char)random_below(&seed, 256);
    assert_int_equal(gzip_new(file, &gzip), 0);
    for (size_t done = 0, step; done < sizeof(plain); done += step) {
        step = random_below(&seed, 1U << random_below(&seed, 17));
        step = step < sizeof(plain) - done ? step : sizeof(plain) - done;
        gzip_write(gzip, plain + done, step);
    }
    gzip_finish(gzip);

    assert_int_equal(fflush(file), 0);
    lseek(fileno(file), 0, SEEK_SET);
    reader = gzdopen(dup(fileno(file)), "r");
    assert_false(gzdirect(reader));
    assert_int_equal(gzread(reader, unpacked, sizeof(unpacked)), sizeof(plain));
    assert_int_equal(gzclose(reader), Z_OK);
    assert_memory_equal(unpacked, plain, sizeof(plain));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_have_their_wire_form),
        cmocka_unit_test(gzip_gives_back_pieces_of_any_size),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
