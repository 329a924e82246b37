/* Compresses a stream of small pieces into a file. */
#include "format/gzip.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16) /* 16 asks zlib for the gzip wrapper */
#define GZIP_MEMORY_LEVEL 8
#define BLOCK_BYTES 16384

struct gzip {
    z_stream stream;
    FILE *file;
    size_t held_bytes;
    unsigned char held[BLOCK_BYTES]; /* deflate() is slow on a few bytes at a time */
};

int gzip_new(FILE *file, struct gzip **out)
{
    auto_free struct gzip *gzip = calloc(1, sizeof(*gzip));

    if (!gzip || deflateInit2(&gzip->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                              GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return -ENOMEM;
    gzip->file = file;
    *out = take_ptr(gzip);
    return 0;
}

void gzip_free(struct gzip *gzip)
{
    if (gzip)
        deflateEnd(&gzip->stream);
    free(gzip);
}

static void compress_held(struct gzip *gzip, int flush)
{
    unsigned char packed[BLOCK_BYTES];

    gzip->stream.next_in = gzip->held;
    gzip->stream.avail_in = (uInt)gzip->held_bytes;
    do {
        gzip->stream.next_out = packed;
        gzip->stream.avail_out = sizeof(packed);
        deflate(&gzip->stream, flush);
        fwrite(packed, 1, sizeof(packed) - gzip->stream.avail_out, gzip->file);
    } while (gzip->stream.avail_out == 0);
    gzip->held_bytes = 0;
}

void gzip_write(void *context, const void *data, size_t size)
{
    struct gzip *gzip = context;

    for (size_t done = 0; done < size;) {
        size_t room = sizeof(gzip->held) - gzip->held_bytes;
        size_t step = size - done < room ? size - done : room;

        memcpy(gzip->held + gzip->held_bytes, (const char *)data + done, step);
        gzip->held_bytes += step;
        done += step;
        if (step == room)
            compress_held(gzip, Z_NO_FLUSH);
    }
}

void gzip_finish(struct gzip *gzip)
{
    compress_held(gzip, Z_FINISH);
}
