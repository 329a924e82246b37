/* Keeps the static program from loading the host's name service modules, built for another libc. */
#include <nss.h>

__attribute__((constructor)) static void use_only_account_files(void)
{
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
    __nss_configure_lookup("initgroups", "files");
}
