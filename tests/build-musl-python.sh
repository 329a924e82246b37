#!/bin/sh
# Builds Debian's source of CPython 3.13 against musl into PREFIX, with a shared libpython as in
# Alpine images. Modules that need other libraries (zlib, ctypes, ssl) are left out.
set -eu

if [ $# -ne 1 ]; then
    echo "usage: $0 PREFIX" >&2
    exit 2
fi
prefix=$(realpath -m "$1")
here=$(dirname "$(realpath "$0")")
[ ! -x "$prefix/bin/python" ] || exit 0

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

echo "Building CPython against musl into $prefix; this takes some minutes, once"
"$here/private-apt.sh" trixie "$(dpkg --print-architecture)" \
    apt-get -qq -o Acquire::Retries=3 source --download-only python3.13
tar --extract --strip-components 1 --file python3.13_*.orig.tar.xz

# musl-gcc answers --print-multiarch with glibc's triplet, which configure takes for an error.
cat >musl-cc <<'END'
#!/bin/sh
[ "$1" = --print-multiarch ] || exec musl-gcc "$@"
END
chmod +x musl-cc

unset MAKEFLAGS
if ! {
    nice -n 19 ./configure --prefix="$prefix" --enable-shared --disable-test-modules \
        --without-ensurepip --without-static-libpython --with-pkg-config=no \
        CC="$work/musl-cc" OPT='-DNDEBUG -O1' LDFLAGS="-Wl,-rpath,$prefix/lib" &&
        nice -n 19 make -j1 && nice -n 19 make -j1 install COMPILEALL_OPTS=-j1
} >log 2>&1; then
    tail -n 40 log >&2
    exit 1
fi
ln -s python3 "$prefix/bin/python"
