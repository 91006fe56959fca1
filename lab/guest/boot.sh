#!/bin/bash
# Process 1 of a guest: turns a view of the host into nodeN. The kernel's command line sets $node.
set -e
source /run/lab/settings
export PATH

mkdir -p /dev/pts /dev/shm
mount -t devpts -o gid=5,mode=620,ptmxmode=666 devpts /dev/pts
mount -t tmpfs tmpfs /dev/shm
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr

# Root gets a home of its own, so that the host's shell profile and keys play no part.
sed -i -E -e '/^(alice|bob):/d' -e 's|^root:.*|root:x:0:0::/run/lab/root:/bin/bash|' /etc/passwd
sed -i -E '/^(alice|bob):/d' /etc/group
uid=42001
for user in alice bob; do
  echo "$user:x:$uid:$uid::/run/lab/$user:/bin/bash" >>/etc/passwd
  echo "$user:x:$uid:" >>/etc/group
  install -d -o $uid -g $uid "/run/lab/$user"
  uid=$((uid + 1))
done

# Those users have to reach the checkout, Node and the shared folder, wherever the host keeps them.
folders=()
for folder in "$checkout" "$nodeFolder" "${shared%/*}"; do
  while [ -n "$folder" ]; do
    folders+=("$folder")
    folder=${folder%/*}
  done
done
chmod o+rx "${folders[@]}"

rm -f /etc/{hostname,hosts,resolv.conf,fstab}
touch /etc/resolv.conf /etc/fstab
echo "node$node" | tee /etc/hostname >/proc/sys/kernel/hostname
{
  echo "127.0.0.1 localhost"
  for ((n = 1; n <= guests; n++)); do
    echo "192.0.2.$n node$n"
    echo "2001:db8::$n node$n-v6"
    echo "198.51.100.$n node$n-mgmt"
  done
} >/etc/hosts

echo 0 >/proc/sys/net/ipv6/conf/eth0/accept_dad
# When a test lowers the MTU, Soft-RoCE's own packets are too big and the kernel learns the small MTU as the path's.
# That would outlive the test and lose every later test's large packets, so a guest learns no path MTUs.
echo 2 >/proc/sys/net/ipv4/ip_no_pmtu_disc
ip -batch - <<COMMANDS
address add 192.0.2.$node/24 dev eth0
address add 2001:db8::$node/64 dev eth0 nodad
address add 198.51.100.$node/24 dev eth1
address add 203.0.113.15/24 dev eth2
link set lo up
link set eth0 up
link set eth1 up
link set eth2 up
COMMANDS
/run/lab/device.sh add rxe
ulimit -l unlimited

if [ -b /dev/vda ]; then
  mkdir -p /mnt/disk
  mount -t ext4 /dev/vda /mnt/disk
fi

mkdir -p /etc/dropbear
dropbear -s -R -p 203.0.113.15:22 -P /run/lab/dropbear.pid

# SIGUSR1 hands process 1 over to systemd.
trap 'exec /run/lab/systemd.sh' USR1
echo 'lab: ready'
while true; do
  sleep infinity &
  wait || true
done
