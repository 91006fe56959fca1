# rpm.sh defines package_version, and staged, the folder that files.sh has filled.

# The files are finished, so rpmbuild must not strip or rewrite them.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
# RHEL 8's rpm reads this format, and in FIPS mode it needs SHA-256 digests.
%global _rpmformat 4
%global _binary_payload w6.gzdio
%global _binary_filedigest_algorithm 8

Name: rdma-chat
Version: %{package_version}
Release: 1
Summary: Serverless chat and messaging for RDMA clusters
License: MIT

# Automatic requirements would include RDMA's libraries. A login node without them still chats over TCP.
AutoReqProv: no
Requires: libc.so.6(GLIBC_2.28)(64bit), libgcc_s.so.1()(64bit), libstdc++.so.6(GLIBCXX_3.4.25)(64bit)
Requires: coreutils, diffutils
Recommends: libibverbs >= 32, librdmacm

%description
A daemon for every node, and a command for people and scripts.
It carries its own Node, and needs no compiler.

%install
mkdir -p '%{buildroot}'
mv '%{staged}' '%{buildroot}/usr'

%files
%defattr(-,root,root,-)
/usr/bin/*
/usr/lib/rdma-chat
/usr/lib/systemd/*/*
/usr/share/bash-completion/completions/*
/usr/share/fish/vendor_completions.d/*
/usr/share/rdma-chat
/usr/share/zsh/site-functions/*
%doc /usr/share/man/*/*
%doc /usr/share/doc/rdma-chat

# These scripts do what those in packaging/debian do. $1 is how many versions are installed afterwards.
# The package does not own the config or the key, so neither an upgrade nor a removal changes them.
%post
# A first install does not start the service, because the node does not have the cluster's key yet.
if [ "$1" = 1 ]; then /usr/bin/rdma-chat service install || exit; fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
  if [ "$1" != 1 ]; then systemctl try-restart rdma-chatd.service rdma-chat-bridge.service rdma-chat-http.service || true; fi
fi

%preun
if [ "$1" = 0 ]; then
  if [ -d /run/systemd/system ]; then systemctl stop rdma-chat-bridge.service rdma-chat-http.service rdma-chatd.service || true; fi
  rm -f /etc/systemd/system/*.wants/rdma-chatd.service /etc/systemd/system/*.wants/rdma-chat-bridge.service \
    /etc/systemd/system/*.wants/rdma-chat-http.service
fi

%postun
if [ -d /run/systemd/system ]; then systemctl daemon-reload || true; fi
