# Lists and installs the system packages that each job needs. The other scripts source this file.

# The columns are the job, a command or file that shows the package is installed, and its names for apt and dnf.
package_table() {
  cat <<'TABLE'
build  cmake                            cmake              cmake
build  make                             make               make
build  g++                              g++                gcc-c++
build  python3                          python3            python3
rdma   /usr/include/rdma/rdma_cma.h     librdmacm-dev      rdma-core-devel
rdma   /usr/include/infiniband/verbs.h  libibverbs-dev     rdma-core-devel
rdma   /etc/libibverbs.d/rxe.driver     ibverbs-providers  libibverbs
lab    qemu-system-x86_64               qemu-system-x86    qemu-system-x86
lab    /usr/share/doc/busybox-static    busybox-static     busybox
lab    depmod                           kmod               kmod
lab    cpio                             cpio               cpio
lab    mkfs.ext4                        e2fsprogs          e2fsprogs
lab    xz                               xz-utils           xz
lab    rdma                             iproute2           iproute
lab    dropbear                         dropbear-bin       dropbear
lab    ssh                              openssh-client     openssh-clients
lab    rping                            rdmacm-utils       librdmacm-utils
lab    ibv_rc_pingpong                  ibverbs-utils      libibverbs-utils
lab    ib_send_lat                      perftest           perftest
bench  ib_send_bw                       perftest           perftest
bench  nats-server                      nats-server        nats-server
bench  rdma                             iproute2           iproute
deb    dpkg-deb                         dpkg               dpkg
rpm    rpmbuild                         rpm                rpm-build
test   ansible-playbook                 ansible-core       ansible-core
test   ccache                           ccache             ccache
test   curl                             curl               curl
test   dbus-daemon                      dbus               dbus-daemon
test   fish                             fish               fish
test   git                              git                git
test   jq                               jq                 jq
test   man                              man-db             man-db
test   openssl                          openssl            openssl
test   strace                           strace             strace
test   ps                               procps             procps-ng
lab    socat                            socat              socat
test   systemd-analyze                  systemd            systemd
test   tmux                             tmux               tmux
test   zsh                              zsh                zsh
interop apprise                         apprise            apprise
interop chromium                        chromium           chromium
interop munged                          munge              munge
interop prometheus-alertmanager         prometheus-alertmanager alertmanager
interop promtool                        prometheus         golang-github-prometheus
interop sbatch                          slurm-client       slurm
interop slurmctld                       slurmctld          slurm-slurmctld
interop slurmd                          slurmd             slurm-slurmd
TABLE
}

# Fills the arrays for_apt and for_dnf with the packages that the named jobs lack. Succeeds if none is missing.
have_packages() {
  local job probe apt dnf PATH=$PATH:/usr/sbin:/sbin
  for_apt=() for_dnf=()
  while read -r job probe apt dnf; do
    [[ " $* " == *" $job "* ]] || continue
    if [[ $probe == /* && -e $probe ]] || command -v "$probe" >/dev/null; then continue; fi
    for_apt+=("$apt")
    [[ " ${for_dnf[*]} " == *" $dnf "* ]] || for_dnf+=("$dnf")
  done <<<"$(package_table)"
  [ ${#for_apt[@]} = 0 ]
}

print_install_commands() {
  echo "Some system packages are missing. Install them with one of:"
  echo "  sudo apt-get update && sudo apt-get install --no-install-recommends ${for_apt[*]}"
  echo "  sudo dnf install ${for_dnf[*]}"
}

# Installs the packages that the named jobs lack, if this user is root or can use sudo without a password.
# Otherwise it prints the commands that would install them, and fails.
install_packages() {
  have_packages "$@" && return
  local server as_root=(env DEBIAN_FRONTEND=noninteractive)
  [ "$(id -u)" = 0 ] || as_root=(sudo --non-interactive "${as_root[@]}")
  if "${as_root[@]}" true 2>/dev/null; then
    if command -v apt-get >/dev/null; then
      echo "setup: installing ${for_apt[*]}"
      "${as_root[@]}" apt-get update -qq || true
      "${as_root[@]}" apt-get install -qq -y -o DPkg::Lock::Timeout=300 --no-install-recommends "${for_apt[@]}" \
        </dev/null >/dev/null || true
      # Debian starts these servers when they are installed. Stop them, because the tests start their own.
      for server in nats-server munge prometheus-alertmanager slurmctld slurmd; do
        [[ " ${for_apt[*]} " == *" $server "* ]] || continue
        "${as_root[@]}" systemctl disable --quiet --now "$server" 2>/dev/null || true
      done
    elif command -v dnf >/dev/null; then
      echo "setup: installing ${for_dnf[*]}"
      "${as_root[@]}" dnf install -q -y "${for_dnf[@]}" </dev/null || true
    fi
  fi
  have_packages "$@" && return
  print_install_commands
  return 1
}
