/*
 * Exports what marks a program as CPython 3.11, with a runtime in which every word leads back to
 * the runtime. It talks to its test as harness.py does.
 */
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): CPython's name */
void *_PyRuntime[4096] __attribute__((section(".PyRuntime")));
void *PyCode_Type[64] = {PyCode_Type};
const unsigned long Py_Version = 0x030b02f0;

int main(void)
{
    char byte;

    for (size_t i = 0; i < sizeof(_PyRuntime) / sizeof(_PyRuntime[0]); i++)
        _PyRuntime[i] = _PyRuntime;
    while (write(STDOUT_FILENO, "{}\n", 3) == 3 && read(STDIN_FILENO, &byte, 1) == 1) {
        for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
            ;
    }
    return 0;
}
