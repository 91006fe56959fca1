#!/usr/bin/env bash
# Usage: deb.sh [FOLDER]
# Writes the Debian package, and prints its path.
source "$(dirname "$0")/common.sh"
tree=$work/tree
architecture=$(dpkg --print-architecture)

bash packaging/files.sh "$tree/usr"
# Debian looks for these two in other places than RHEL does.
mkdir -p "$tree/lib/systemd" "$tree/DEBIAN"
mv "$tree/usr/lib/systemd/system" "$tree/lib/systemd"
mv "$tree/usr/share/zsh/"{site-functions,vendor-completions}

# RDMA's libraries are not in Depends: a login node without them still chats over TCP, and may have no mirror.
cat >"$tree/DEBIAN/control" <<CONTROL
Package: rdma-chat
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-rdma-chat} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk --apparent-size "$tree" | cut -f1)
Depends: libc6 (>= 2.28), libgcc-s1 | libgcc1, libstdc++6 (>= 8)
Recommends: libibverbs1 (>= 32), librdmacm1, ibverbs-providers
Section: net
Priority: optional
Description: serverless chat and messaging for RDMA clusters
 A daemon for every node, and a command for people and scripts.
 It carries its own Node $("$tree/usr/lib/rdma-chat/node/bin/node" -p process.versions.node), and needs no compiler.
CONTROL
install -t "$tree/DEBIAN" packaging/debian/{postinst,prerm,postrm}
(cd "$tree" && find lib usr -type f -exec md5sum {} + >DEBIAN/md5sums)

package=$output/rdma-chat_${version}_$architecture.deb
# Debian 11's dpkg cannot read zstd.
dpkg-deb --root-owner-group -Zgzip -z6 --build "$tree" "$package" >/dev/null
echo "$package"
