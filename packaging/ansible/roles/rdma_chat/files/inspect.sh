#!/bin/sh
# Prints a line for each of these that holds on this node:
#
#   package CHECKSUM   the installed package is the file with this checksum, which install.sh recorded
#   running            the service is running
#   stale              the config or the key has been written since the service started
record=/var/cache/rdma-chat.installed

# The record is out of date if somebody has since removed the package, or installed another.
if [ -e $record ] && [ -e /usr/bin/rdma-chatd ] && [ -z "$(find /usr/bin/rdma-chatd -cnewer $record)" ]; then
  echo "package $(cat $record)"
fi

# In a node image no systemd runs, and systemctl may then succeed without asking it.
[ -d /run/systemd/system ] && systemctl is-active --quiet rdma-chatd || exit 0
echo running

# The daemon makes its socket when it starts.
newer=$(find /etc/rdma-chat/config.toml /etc/rdma-chat/cluster.key -newer /run/rdma-chat/daemon.sock 2>/dev/null)
if [ -n "$newer" ]; then echo stale; fi
