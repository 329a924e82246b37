#!/bin/sh
# Makes FOLDER/vmlinuz, FOLDER/initrd and FOLDER/busybox from a Debian release's current kernel.
set -eu

if [ $# -ne 3 ]; then
    echo "usage: $0 RELEASE ARCHITECTURE FOLDER" >&2
    exit 2
fi
release=$1
architecture=$2
folder=$(realpath -m "$3")
here=$(dirname "$(realpath "$0")")
PATH=$PATH:/usr/sbin

in_release() {
    "$here/../private-apt.sh" "$release" "$architecture" "$@"
}

mkdir -p "$(dirname "$folder")"
work=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"

# dependencies PACKAGE PATTERN
dependencies() {
    in_release apt-cache depends "$1" | awk -v name="$2" '$1 == "Depends:" && $2 ~ name { print $2 }'
}

# The smaller cloud flavour has no 9p.
image=$(dependencies "linux-image-$architecture" '^linux-image-')
version=${image#linux-image-}
# From Debian 14, that package only names the packages that hold the files.
parts=$(dependencies "$image" '^linux-(base|binary|modules)-')
echo "Fetching $image" >&2
# shellcheck disable=SC2086 # a list of names
in_release apt-get -qq -o Acquire::Retries=3 download "$image" $parts busybox-static
for package in ./*.deb; do
    dpkg-deb --extract "$package" tree
done
if [ -d tree/usr/lib/modules ]; then
    ln -s usr/lib tree/lib
fi

mkdir -p result initrd/bin initrd/modules
find tree -name 'vmlinuz*' -type f -exec cp {} result/vmlinuz \;
test -f result/vmlinuz
find tree -path '*/bin/busybox' -type f -exec cp {} result/busybox \;
cp result/busybox initrd/bin

# Numbered, so that the guest loads each module after those that it needs. brd is a disk to swap to.
depmod --basedir tree "$version"
modprobe --dirname tree --set-version "$version" --config /dev/null --show-depends --all \
    virtio_pci 9pnet_virtio 9p brd >needed
awk '$1 == "insmod" && !seen[$2]++ { printf "%02d %s\n", NR, $2 }' needed |
    while read -r number module; do
        xz --decompress --stdout --force "$module" >"initrd/modules/$number.ko"
    done
(cd initrd && find . | cpio --quiet --create --format newc) >result/initrd

# Another run may have finished first.
mv --no-target-directory result "$folder" || test -f "$folder/initrd"
