#!/bin/bash
# Becomes systemd, with the journal and D-Bus but none of the host's services or early boot:
# that would empty /tmp, and probe hardware for a minute.
set -e
rm -rf /.dockerenv /etc/systemd/system /etc/machine-id
# Generators would run at every daemon-reload, for many seconds.
rm -rf /lib/systemd/{system,user}-generators
mkdir /etc/systemd/system
tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
cd /etc/systemd/system
for wanted in /lib/systemd/system/{sysinit,basic,sockets,timers,local-fs,multi-user}.target.wants/*; do
  case ${wanted##*/} in
    systemd-journald* | dbus.* | '*') ;;
    *) ln -sf /dev/null "${wanted##*/}" ;;
  esac
done
cd /
exec /lib/systemd/systemd --unit=multi-user.target --show-status=false
