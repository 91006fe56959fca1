#!/bin/bash
# device.sh add rxe|siw    makes that provider's device the one on the fabric NIC
# device.sh remove         takes it away
set -e
source /run/lab/settings

for path in /sys/class/infiniband/{rxe0,siw0}; do
  if [ -e "$path" ] && [ "${path##*/}" != "${2:-}0" ]; then rdma link delete "${path##*/}"; fi
done
[ "$1" = add ] || exit 0

if [ "$2" = siw ] && [ ! -d /sys/module/siw ]; then insmod "$shared/.siw.ko"; fi
[ -e "/sys/class/infiniband/${2}0" ] || rdma link add "${2}0" type "$2" netdev eth0
# On a real node a udev rule of rdma-core does this.
chmod 666 /dev/infiniband/*
