#!/usr/bin/env bash
# Usage: tarball.sh [FOLDER]
# Writes an archive that runs from wherever it is unpacked, and prints its path.
source "$(dirname "$0")/common.sh"
name=rdma-chat-$version-linux-$(uname -m)
top=$work/$name

bash packaging/files.sh "$top"
# These name /usr. `rdma-chat service install` writes units with the right paths.
rm -r "$top/lib/systemd"
for program in "$top"/bin/*; do
  rm "$program"
  sed "s/@PROGRAM@/${program##*/}/" packaging/tarball/launcher | install -m 755 /dev/stdin "$program"
done

tar --create --gzip --owner=0 --group=0 --numeric-owner --file "$work/archive" --directory "$work" "$name"
mv "$work/archive" "$output/$name.tar.gz"
echo "$output/$name.tar.gz"
