#!/bin/sh
# Unpacks Debian packages and all that they depend on into FOLDER, without running any of them.
# The result serves as a cross-compiler's sysroot and as a guest's root.
set -eu

if [ $# -lt 4 ]; then
    echo "usage: $0 RELEASE ARCHITECTURE FOLDER PACKAGE..." >&2
    exit 2
fi
release=$1
architecture=$2
folder=$(realpath -m "$3")
shift 3

# The list is written last, so it also shows that the folder is whole.
[ "$(cat "$folder/packages" 2>/dev/null)" != "$*" ] || exit 0

archives=$(mktemp -d)
trap 'rm -rf "$archives"' EXIT
echo "Fetching Debian $release for $architecture into $folder"
"$(dirname "$0")/../private-apt.sh" "$release" "$architecture" apt-get -qq -o Acquire::Retries=3 \
    -o Dir::Cache::archives="$archives" install --download-only "$@" >/dev/null

mkdir -p "$folder"
cd "$folder"
mkdir -p dev proc run sys tmp
for package in "$archives"/*.deb; do
    dpkg-deb --extract "$package" .
done
# The linker would follow an absolute link out of the sysroot.
find . -type l -lname '/*' | while read -r link; do
    ln -sfnr ".$(readlink "$link")" "$link"
done
echo "$*" >packages
