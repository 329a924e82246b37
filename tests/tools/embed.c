/*
 * A program that is no Python until it is resumed, and then loads one: embed LIBPYTHON STEP...
 *
 * A step is Python source to run, or "new" to go on in a new sub-interpreter, or "restart" to
 * finalize the interpreter and initialise it again.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *need(void *result)
{
    if (!result) {
        fprintf(stderr, "embed: %s\n", dlerror());
        exit(1);
    }
    return result;
}

static void *start(const char *path)
{
    void *library = need(dlopen(path, RTLD_NOW | RTLD_GLOBAL));
    void (*initialize)(void) = need(dlsym(library, "Py_Initialize"));

    initialize();
    return library;
}

int main(int argc, char **argv)
{
    void *library;
    char byte;

    if (argc < 2 || write(STDOUT_FILENO, "{}\n", 3) != 3 || read(STDIN_FILENO, &byte, 1) != 1)
        return 2;
    library = start(argv[1]);
    for (int i = 2; i < argc; i++) {
        int (*run)(const char *) = need(dlsym(library, "PyRun_SimpleString"));
        void *(*new_interpreter)(void) = need(dlsym(library, "Py_NewInterpreter"));
        void (*finalize)(void) = need(dlsym(library, "Py_Finalize"));

        if (strcmp(argv[i], "new") == 0) {
            new_interpreter();
        } else if (strcmp(argv[i], "restart") == 0) {
            finalize();
            library = start(argv[1]);
        } else if (run(argv[i]) != 0) {
            return 1;
        }
    }
    return 0;
}
