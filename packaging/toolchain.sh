# Fetches tools from conda-forge into a cache, without root. The other packaging scripts source this file.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/rdma-chat/packaging

# cached NAME INPUTS COMMAND...: prints a folder that the command has filled. The command gets the folder as its last
# argument, and runs only once for the same inputs.
cached() (
  set -e
  folder=$cache/$1-$(sha256sum <<<"$(uname -m) $2" | cut -c1-16)
  mkdir -p "$cache"
  exec 9>"$folder.lock"
  flock 9
  if [ ! -e "$folder/complete" ]; then
    rm -rf "$folder"
    "${@:3}" "$folder" >&2
    touch "$folder/complete"
  fi
  echo "$folder"
)

conda_create() {
  local conda folder=${*: -1} packages=("${@:1:$#-1}")
  if ! conda=$(type -P micromamba || type -P mamba || type -P conda); then
    echo "This needs micromamba, mamba or conda, to fetch these from conda-forge: ${packages[*]}"
    echo "See https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
    return 1
  fi
  echo "package: fetching ${packages[*]}"
  CONDA_OVERRIDE_GLIBC=2.28 "$conda" create --quiet --yes --prefix "$folder" \
    --override-channels --channel conda-forge "${packages[@]}"
}

# conda_packages NAME PACKAGE...: prints a folder that has these packages installed.
conda_packages() { cached "$1" "${*:2}" conda_create "${@:2}"; }

# Prints a folder that has a compiler for glibc 2.28, and RDMA's headers and libraries.
toolchain() {
  local platform
  platform=linux-$(uname -m | sed s/x86_64/64/)
  conda_packages toolchain "gxx_impl_$platform=12" "sysroot_$platform=2.28" rdma-core=53 patchelf
}
