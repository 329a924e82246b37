/* An image is one file's unwind table and symbols. The least recently used is evicted. */
#include "native/images.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>
#include <zlib.h>

#include "native/cfi.h"
#include "native/demangle.h"
#include "native/symbols.h"

#define MAX_IMAGES_BYTES (48 << 20)
/* For libelf's and libdw's own records, which also bounds the number of images. */
#define IMAGE_OVERHEAD_BYTES (32 << 10)
#define MAX_CHECKED_BYTES (1 << 30)
#define NOTE_HEADER_BYTES 16

struct image {
    struct elf_file file;
    struct cfi cfi;
    struct symbols symbols;
    uint64_t last_use;
};

static void image_free(void *pointer)
{
    struct image *image = pointer;

    if (!image)
        return;
    cfi_release(&image->cfi);
    symbols_release(&image->symbols);
    elf_file_close(&image->file);
    free(image);
}
DEFINE_CLEANUP(struct image, image_free)

static size_t image_bytes(const struct image *image)
{
    return IMAGE_OVERHEAD_BYTES + image->cfi.bytes + symbols_bytes(&image->symbols);
}

static void close_files(struct images *images)
{
    closep(&images->fd);
    closep(&images->debug_fd);
}

void images_release(struct images *images)
{
    idmap_release_with(&images->by_id, image_free);
    close_files(images);
}

static void read_build_id(const struct elf_file *file, char out[BUILD_ID_TEXT_BYTES])
{
    struct elf_section note;
    uint32_t size_bytes = 0;

    out[0] = '\0';
    if (!elf_file_load_section(file, ".note.gnu.build-id", &note) || note.size < NOTE_HEADER_BYTES)
        return;
    memcpy(&size_bytes, note.data + sizeof(uint32_t), sizeof(size_bytes));
    if (size_bytes > note.size - NOTE_HEADER_BYTES || size_bytes > BUILD_ID_TEXT_BYTES / 2)
        return;
    for (size_t i = 0; i < size_bytes; i++)
        snprintf(out + 2 * i, 3, "%02x", note.data[NOTE_HEADER_BYTES + i]);
}

/* .gnu_debuglink holds the debug file's name, padding, and its CRC. */
static void read_debug_link(const struct elf_file *file, struct opened_file *out, uint32_t *crc)
{
    struct elf_section link;

    if (!elf_file_load_section(file, ".gnu_debuglink", &link) || link.size < 2 * sizeof(*crc))
        return;

    size_t length = strnlen((const char *)link.data, link.size - sizeof(*crc));

    if (length < sizeof(out->debug_link))
        memcpy(out->debug_link, link.data, length);
    memcpy(crc, link.data + link.size - sizeof(*crc), sizeof(*crc));
}

static int open_file(struct images *images, struct opened_file *out)
{
    auto_with(elf_file_close) struct elf_file file = {0};

    if (elf_file_open(images->fd, &file) < 0 || !file.is_native)
        return -ENOEXEC;
    out->segments = file.segments;
    read_build_id(&file, out->build_id);
    read_debug_link(&file, out, &images->debug_crc);
    memcpy(images->build_id, out->build_id, sizeof(images->build_id));
    return 0;
}

static bool has_crc(int fd, uint32_t wanted)
{
    uint8_t chunk[65536];
    uLong crc = 0;
    ssize_t got = 1;

    for (off_t at = 0; got > 0 && at < MAX_CHECKED_BYTES; at += got) {
        got = pread(fd, chunk, sizeof(chunk), at);
        if (got > 0)
            crc = crc32(crc, chunk, (uInt)got);
    }
    return got == 0 && crc == wanted;
}

/* The debug file of another build would give wrong names. */
static bool is_debug_file(const struct images *images, int fd)
{
    auto_with(elf_file_close) struct elf_file file = {0};
    char build_id[BUILD_ID_TEXT_BYTES];

    if (elf_file_open(fd, &file) < 0)
        return false;
    read_build_id(&file, build_id);
    return images->build_id[0] ? strcmp(build_id, images->build_id) == 0
                               : has_crc(fd, images->debug_crc);
}

/* Opens the file anew, so that closing it frees libelf's copies of the tables. */
static void add_symbols(struct image *image, int fd)
{
    auto_with(elf_file_close) struct elf_file file = {0};

    if (fd >= 0 && elf_file_open(fd, &file) == 0)
        symbols_add_file(&image->symbols, &file);
}

static void make_room(struct images *images, size_t bytes)
{
    while (images->by_id.count > 0 && images->bytes + bytes > MAX_IMAGES_BYTES) {
        struct idmap_entry oldest = *idmap_from(&images->by_id, 0);

        idmap_for_each(entry, &images->by_id) {
            if (((struct image *)entry->pointer)->last_use <
                ((struct image *)oldest.pointer)->last_use)
                oldest = *entry;
        }
        images->bytes -= image_bytes(oldest.pointer);
        image_free(oldest.pointer);
        idmap_remove(&images->by_id, oldest.id);
    }
}

static int load(struct images *images, uint64_t *out)
{
    auto_with(image_freep) struct image *image = calloc(1, sizeof(*image));

    if (!image || elf_file_open(images->fd, &image->file) < 0)
        return -ENOEXEC;
    cfi_load(&image->file, &image->cfi);
    elf_file_detach(&image->file);
    add_symbols(image, images->fd);
    add_symbols(image, images->debug_fd);

    const uint64_t digests[] = {XXH3_64bits(images->build_id, strlen(images->build_id)),
                                image->cfi.digest, symbols_sort(&image->symbols)};

    *out = XXH3_64bits(digests, sizeof(digests)) | 1;
    if (idmap_find(&images->by_id, *out))
        return 0;
    make_room(images, image_bytes(image));

    struct idmap_entry *entry = idmap_insert(&images->by_id, *out);

    if (!entry)
        return -ENOMEM;
    images->bytes += image_bytes(image);
    image->last_use = ++images->uses;
    entry->pointer = take_ptr(image);
    return 0;
}

static int find(struct images *images, uint64_t id, uint64_t address, struct found_code *out)
{
    struct image *image = idmap_pointer(&images->by_id, id);

    if (!image)
        return -ENOENT;
    image->last_use = ++images->uses;

    struct symbol_match symbol = symbols_find(&image->symbols, address);
    uint64_t rule_end = cfi_find_rule(&image->cfi, address, &out->rule);

    out->end = !rule_end ? address + 1 : rule_end < symbol.end ? rule_end : symbol.end;
    if (symbol.name) {
        out->function = symbol.start;
    } else {
        out->function = (rule_end ? cfi_function_start(&image->cfi, address) : 0) ?: address;
        /* A function in assembly may have a symbol without a size. */
        symbol = symbols_find(&image->symbols, out->function);
    }
    if (symbol.name && symbol.start == out->function)
        native_demangle(symbol.name, &image->symbols, out);
    return 0;
}

void images_answer(struct images *images, const struct helper_request *request, int fd,
                   struct helper_reply *reply)
{
    auto_close int given = fd;

    memset(reply, 0, sizeof(*reply));
    switch (request->type) {
    case REQUEST_OPEN:
        close_files(images);
        images->fd = take_fd(&given);
        reply->error = open_file(images, &reply->file);
        break;
    case REQUEST_DEBUG:
        closep(&images->debug_fd);
        reply->error = is_debug_file(images, given) ? 0 : -ENOEXEC;
        if (reply->error == 0)
            images->debug_fd = take_fd(&given);
        break;
    case REQUEST_LOAD:
        reply->error = load(images, &reply->image);
        close_files(images);
        break;
    default:
        reply->error = find(images, request->image, request->address, &reply->code);
    }
    if (request->type == REQUEST_OPEN && reply->error < 0)
        close_files(images);
}
