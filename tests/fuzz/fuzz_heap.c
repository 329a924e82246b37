/* The census, on damaged memory. */
#include "fuzz.h"

#include <errno.h>

#include "image.h"
#include "python/heap/census.h"

#define SPECIMEN_LINES 20

static void run(const struct image *image, bool whole)
{
    auto_with(heap_paths_release) struct heap_paths paths = {0};
    auto_with(heap_census_release) struct heap_census census = {0};
    struct heap_progress progress = {0};
    int64_t lines = 0;
    int result;

    if (heap_census_obstacle(image->runtime.build))
        return;
    result = heap_census_take(&image->runtime, image->pid, &paths, &progress, &census);
    require(result == 0 || (!whole && (result == -EAGAIN || result == -ESRCH)));
    for (size_t i = 0; i < census.count; i++) {
        const struct heap_row *row = &census.rows[i];

        require(row->path > 0 && row->path < paths.count && row->objects > 0 && row->bytes >= 0);
        require(paths.items[row->path].parent < row->path);
        if (strcmp(heap_name_text(&paths, row->type), "__main__.Line") == 0)
            lines += row->objects;
    }
    if (whole) {
        require(lines == SPECIMEN_LINES && !census.is_cut);
        image_note_all();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    image_fuzz_script("tests/fuzz/heap_specimen.py", data, size, run);
    return 0;
}
