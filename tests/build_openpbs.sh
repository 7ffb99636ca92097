#!/bin/bash
# Usage: build_openpbs.sh ARCHIVE FOLDER
# Compiles OpenPBS, to be run from /run/pbs, and leaves that tree in FOLDER. It does nothing if
# FOLDER exists. The Debian packages that it needs are listed in .ci/run.
set -euo pipefail
archive=$(realpath "$1") target=$(realpath -m "$2")
mkdir -p "$(dirname "$target")"
exec 9>"$target.lock" && flock 9
[[ -d $target ]] && exit

work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
cd "$work" && tar -xf "$archive"
# The server embeds Python, and must find the system's and not that of an environment.
export PATH=/usr/bin:/bin
unset PYTHONPATH
./autogen.sh
# Without optimisation it builds in a fraction of the time.
./configure --prefix=/run/pbs --disable-static --disable-dependency-tracking {C,CXX}FLAGS="-O0 -w"
make --jobs="$(nproc)"
make install DESTDIR="$work/root"
chmod u+s root/run/pbs/sbin/pbs_{iff,rcp}
mv root/run/pbs "$target.partial" && mv "$target.partial" "$target"
