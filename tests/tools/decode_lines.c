/*
 * Runs the line index over tables that an interpreter dumped, for test_lines.py.
 *
 * Input: a `struct request` and then the table, for each code object. Output: an int32_t line for
 * each byte of each code object's bytecode.
 */
#include <stdio.h>
#include <stdlib.h>

#include "python/lines.h"

struct request {
    int32_t format; /* enum line_format */
    int32_t first_line;
    uint32_t table_bytes;
    uint32_t code_bytes;
};

static int decode(const struct request *request)
{
    auto_with(line_index_freep) struct line_index *index = NULL;
    auto_free void *table = malloc(request->table_bytes + 1UL);

    if (!table || fread(table, 1, request->table_bytes, stdin) != request->table_bytes)
        return -1;
    if (line_index_build((enum line_format)request->format, table, request->table_bytes,
                         request->first_line, &index) < 0)
        return -1;
    for (uint32_t offset = 0; offset < request->code_bytes; offset++) {
        int32_t line = line_index_find(index, offset);

        if (fwrite(&line, sizeof(line), 1, stdout) != 1)
            return -1;
    }
    return 0;
}

int main(void)
{
    struct request request;

    for (size_t number = 0; fread(&request, sizeof(request), 1, stdin) == 1; number++) {
        if (decode(&request) < 0) {
            fprintf(stderr, "cannot decode table %zu\n", number);
            return 1;
        }
    }
    return fflush(stdout) == 0 ? 0 : 1;
}
