#!/usr/bin/env bash
# Puts Debian's kernel, and the modules that guests load, into a cache. Needs no root and installs nothing.
# Prints the folder that holds them.
#
#   kernel.sh         the kernel, with Soft-RoCE
#   kernel.sh siw     soft-iWARP as well
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

wanted=(virtio_pci virtio_net virtio_rng 9pnet_virtio 9p overlay autofs4 crc32_generic crc32c_generic libcrc32c
  virtio_blk ext4 rdma_ucm rdma_rxe sch_netem sch_prio cls_u32 dummy veth tcp_diag)
# The name changes with the module list, so that a cache made for another list is never used.
cache=${RDMA_LAB_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rdma-chat}/kernel-$(cksum <<<"${wanted[*]}" | cut -d' ' -f1)
work=$cache/work

# Package lists of our own: the system's may be stale, and only root may refresh them.
private_apt() {
  "$1" -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/apt" -o "APT::Sandbox::User=$(id -un)" \
    -o Debug::NoLocking=true "${@:2}"
}

open_work_folder() {
  [ ! -d "$work/lists" ] || return 0
  mkdir -p "$work/lists/partial" "$work/apt/archives/partial"
  cd "$work"
  private_apt apt-get update
}

dependencies_of() { private_apt apt-cache depends "$1" | awk '$1 == "Depends:" && $2 ~ /^linux-/ { print $2 }'; }

unpack() {
  private_apt apt-get download "$@"
  for archive in ./*.deb; do
    dpkg-deb --extract "$archive" root
    rm "$archive"
  done
}

copy_module() {
  case $1 in
    *.xz) xz --decompress --stdout "$1" ;;
    *) cat "$1" ;;
  esac >"$2"
}

needs_debian() {
  echo "lab: found no linux-image-amd64. The lab needs Debian on x86-64; see docs/lab.md for a real adapter."
  exit 1
}

fetch_kernel() {
  echo "lab: fetching Debian's kernel (once)"
  if [ ! -e /etc/debian_version ] || [ "$(uname -m)" != x86_64 ]; then needs_debian; fi
  open_work_folder
  local package release path count=0
  package=$(dependencies_of linux-image-amd64 | grep '^linux-image') || needs_debian
  release=${package#linux-image-}
  unpack "$package"
  [ -d root/lib/modules ] || ln -s usr/lib root/lib
  depmod --basedir root "$release"
  rm -rf "$cache/modules" "$cache/siw.ko"
  mkdir "$cache/modules"
  # Numbered, because the guest loads them in the order of their names.
  for path in $(modprobe --dirname root --set-version "$release" --show-depends --all "${wanted[@]}" |
    awk '$1 == "insmod" && !listed[$2]++ { print $2 }'); do
    copy_module "$path" "$cache/modules/$((100 + ++count))-$(basename "${path%.xz}")"
  done
  path=$(find root/lib/modules/ -name 'siw.ko*')
  [ -z "$path" ] || copy_module "$path" "$cache/siw.ko"
  echo "$release" >"$cache/release"
  mv "root/boot/vmlinuz-$release" "$cache/vmlinuz"
}

build_siw() {
  open_work_folder
  # The archive drops old kernels, and the headers have to match ours.
  private_apt apt-cache show "linux-headers-$(<"$cache/release")" >/dev/null 2>&1 || fetch_kernel
  [ ! -e "$cache/siw.ko" ] || return 0
  echo "lab: building soft-iWARP, which this Debian kernel leaves out (once)"
  local release headers
  release=$(<"$cache/release")
  mapfile -t headers < <(dependencies_of "linux-headers-$release" | grep -E '^linux-(headers|kbuild)')
  unpack "linux-headers-$release" "${headers[@]}" "linux-source-$(grep -oE '^[0-9]+\.[0-9]+' <<<"$release")"
  mkdir siw
  tar --extract --file root/usr/src/linux-source-*.tar.xz --directory siw --strip-components 5 \
    --wildcards '*/drivers/infiniband/sw/siw/*'
  make --silent --jobs "$(nproc)" --directory root/usr/src/linux-headers-*-common \
    "O=$work/root/usr/src/linux-headers-$release" "M=$work/siw" "KERNELRELEASE=$release" \
    CONFIG_RDMA_SIW=m CONFIG_DEBUG_INFO_BTF_MODULES= modules
  mv siw/siw.ko "$cache/siw.ko"
}

mkdir -p "$cache"
exec 9>"$cache/lock"
flock 9
rm -rf "$work"
trap 'rm -rf "$work"' EXIT
{
  [ -e "$cache/vmlinuz" ] || fetch_kernel
  if [ "${1:-}" = siw ] && [ ! -e "$cache/siw.ko" ]; then build_siw; fi
} >&2
echo "$cache"
