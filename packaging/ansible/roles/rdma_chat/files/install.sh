#!/bin/sh
# Usage: install.sh PACKAGE CHECKSUM
# Installs a .deb or an .rpm without the network, records its checksum for inspect.sh, and deletes the file.
# The package's own scripts restart a running service. An older version is refused, because it cannot open a newer store.
set -eu
package=$1 checksum=$2
record=/var/cache/rdma-chat.installed
export PATH="$PATH:/usr/sbin:/sbin"
trap 'rm -f "$package"' EXIT

install_deb() {
  offered=$(dpkg-deb --field "$package" Version)
  present=$(dpkg-query --show --showformat '${Version}' rdma-chat 2>/dev/null || true)
  # dpkg's own --refuse-downgrade skips the package, but exits 0.
  if dpkg --compare-versions "$offered" lt "$present"; then
    echo "rdma-chat $present, which is newer than $offered, is already installed." >&2
    exit 1
  fi
  dpkg --install "$package"
}

install_rpm() {
  offered=$(rpm --query --package "$package")
  if rpm --query --quiet "$offered"; then rpm --reinstall "$package"; else rpm --upgrade "$package"; fi
}

case $package in
  *.deb) install_deb ;;
  *) install_rpm ;;
esac
echo "$checksum" >$record
