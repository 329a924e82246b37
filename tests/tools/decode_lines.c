/*
 * Runs the line index over tables that an interpreter dumped, for test_lines.py. It writes an
 * int32_t line for each byte of each code object's bytecode.
 */
#include <err.h>

#include "line_request.h"

int main(void)
{
    for (size_t number = 0;; number++) {
        auto_with(line_index_freep) struct line_index *index = NULL;
        uint32_t code_bytes;
        int result = line_request_read(stdin, &index, &code_bytes);

        if (result < 0)
            errx(1, "cannot decode table %zu", number);
        if (result == 0)
            return fflush(stdout) == 0 ? 0 : 1;
        for (uint32_t offset = 0; offset < code_bytes; offset++) {
            int32_t line = line_index_find(index, offset);

            if (fwrite(&line, sizeof(line), 1, stdout) != 1)
                err(1, "cannot write");
        }
    }
}
