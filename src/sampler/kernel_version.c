/* Reads kernel versions as distributions spell them. */
#include "sampler/kernel_version.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static struct kernel_version parse_numbers(const char *text)
{
    unsigned numbers[3] = {0};

    for (int i = 0; i < 3 && isdigit((unsigned char)*text); i++) {
        char *end;

        numbers[i] = (unsigned)strtoul(text, &end, 10);
        if (*end != '.')
            break;
        text = end + 1;
    }
    return (struct kernel_version){numbers[0], numbers[1], numbers[2]};
}

/* Takes the highest patch level that a word of `text` gives for the same series. */
static void raise_patch(struct kernel_version *version, const char *text)
{
    for (const char *word = text; *word; word += strspn(word, " ")) {
        struct kernel_version found = parse_numbers(word);

        if (found.major == version->major && found.minor == version->minor &&
            found.patch > version->patch)
            version->patch = found.patch;
        word += strcspn(word, " ");
    }
}

struct kernel_version kernel_version_parse(const char *release, const char *uname_version,
                                           const char *signature)
{
    struct kernel_version version = parse_numbers(release);

    raise_patch(&version, uname_version);
    raise_patch(&version, signature);
    return version;
}

bool kernel_version_is_unsafe(struct kernel_version version)
{
    if (version.major == 5)
        return version.minor >= 19;
    if (version.major != 6)
        return false;
    return version.minor == 0 || (version.minor == 1 && version.patch < 36) || version.minor == 2 ||
           (version.minor == 3 && version.patch < 10);
}
