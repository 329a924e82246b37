/* Preloaded, makes uname() report $FAKE_RELEASE and $FAKE_VERSION in place of the real kernel. */

#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

static void replace(char *field, size_t size, const char *variable)
{
    const char *value = getenv(variable);

    if (value)
        snprintf(field, size, "%s", value);
}

int uname(struct utsname *name)
{
    if (syscall(SYS_uname, name) < 0)
        return -1;
    replace(name->release, sizeof(name->release), "FAKE_RELEASE");
    replace(name->version, sizeof(name->version), "FAKE_VERSION");
    return 0;
}
