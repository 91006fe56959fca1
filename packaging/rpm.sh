#!/usr/bin/env bash
# Usage: rpm.sh [FOLDER]
# Writes the RPM package, and prints its path.
source "$(dirname "$0")/common.sh"

bash packaging/files.sh "$work/usr"
# In an RPM's version, a tilde marks a pre-release and a hyphen is not allowed.
rpmbuild -bb --quiet --define "_topdir $work" --define "_dbpath $work/db" --define "staged $work/usr" \
  --define "package_version ${version//-/\~}" packaging/rpm/rdma-chat.spec >&2
built=$(echo "$work"/RPMS/*/*.rpm)
mv "$built" "$output"
echo "$output/${built##*/}"
