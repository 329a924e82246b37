#!/bin/sh
# Makes the Debian package in FOLDER from TREE, which `make install PREFIX=/usr` has filled.
# The maintainer is DEBFULLNAME <DEBEMAIL>, if those are set.
set -eu
umask 022

if [ $# -ne 3 ]; then
    echo "usage: $0 TREE VERSION FOLDER" >&2
    exit 2
fi
here=$(dirname "$(realpath "$0")")
tree=$(realpath "$1")
version=$2
folder=$3

strip --remove-section=.comment "$tree/usr/bin/pyspybpf"
gzip -9n "$tree/usr/share/man/man1/pyspybpf.1"
mv "$tree/usr/share/doc/pyspybpf/LICENSE" "$tree/usr/share/doc/pyspybpf/copyright"
mv "$tree/usr/share/zsh/site-functions" "$tree/usr/share/zsh/vendor-completions"
install -D -m 600 "$here/../systemd/default" "$tree/etc/default/pyspybpf"

# dpkg-shlibdeps insists on a source package around it.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/debian" "$tree/DEBIAN"
: >"$scratch/debian/control"
linked=$(cd "$scratch" && dpkg-shlibdeps -O "$tree/usr/bin/pyspybpf")
linked=${linked#shlibs:Depends=}
size_kib=$(du -sk --apparent-size "$tree" | cut -f1)

for script in postinst prerm postrm; do
    install -m 755 "$here/$script.sh" "$tree/DEBIAN/$script"
done
echo /etc/default/pyspybpf >"$tree/DEBIAN/conffiles"
(cd "$tree" && find usr -type f -print0 | sort -z | xargs -0 md5sum) >"$tree/DEBIAN/md5sums"
# The agent loads libcurl and libmicrohttpd when it needs them, so dpkg-shlibdeps cannot see them.
cat >"$tree/DEBIAN/control" <<END
Package: pyspybpf
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBFULLNAME:-The pyspybpf authors}${DEBEMAIL:+ <$DEBEMAIL>}
Installed-Size: $size_kib
Depends: ${linked:+$linked, }libcurl4, libmicrohttpd12, ca-certificates, init-system-helpers,
 systemd | systemd-standalone-sysusers | systemd-sysusers
Section: devel
Priority: optional
Description: sampling profiler for every Python process on a host
 A BPF program walks Python's frames in the kernel, so no process is stopped,
 changed or restarted. The package has the command, and a systemd service for
 continuous profiling, which it does not enable.
END
dpkg-deb --root-owner-group --build "$tree" "$folder"
