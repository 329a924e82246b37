/* Stands in for libFuzzer, so that any compiler can run a fuzzer on the files that it is given. */
#include <fcntl.h>

#include "base/file.h"
#include "fuzz.h"

int main(int argc, char **argv)
{
    require(argc > 1);
    for (int i = 1; i < argc; i++) {
        auto_buffer struct buffer input = {0};

        require(file_read_at(AT_FDCWD, argv[i], 1 << 20, &input) == 0);
        LLVMFuzzerTestOneInput((const uint8_t *)buffer_string(&input), input.size);
    }
    printf("%s: %d inputs passed\n", argv[0], argc - 1);
    return 0;
}
