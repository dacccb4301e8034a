# shellcheck shell=bash
# What the scripts share: the packages that each needs, and how to build.
# Sourcing this moves to the top of the checkout.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Prints the Debian and Ubuntu packages needed for one purpose.
packages_for() {
  case $1 in
    demo)
      echo ccache cmake g++ ninja-build pkg-config
      echo libabsl-dev libcli11-dev libcurl4-openssl-dev libevent-dev
      echo libsimdjson-dev nlohmann-json3-dev
      ;;
    libraries)
      packages_for demo
      echo libhiredis-dev prometheus-cpp-dev
      ;;
    test)
      packages_for libraries
      echo libgmock-dev libgtest-dev relacy-dev redis-server
      echo libasio-dev libcpp-httplib-dev openssl
      ;;
    bench)
      packages_for libraries
      echo libbenchmark-dev
      ;;
    lint)
      packages_for test
      packages_for bench
      echo clang-format-19 clang-tidy-19 flake8 mypy python3-numpy shellcheck
      ;;
    fuzz)
      packages_for sanitize
      echo python3
      ;;
    sanitize)
      packages_for test
      echo clang-19 libclang-rt-19-dev llvm-19
      ;;
  esac
}

# Installs whatever is missing for the given purposes.
install_packages() {
  local purpose package wanted=() missing=() as_root=()
  for purpose in "$@"; do
    mapfile -t -O "${#wanted[@]}" wanted < <(packages_for "$purpose" | xargs -n1)
  done
  mapfile -t wanted < <(printf '%s\n' "${wanted[@]}" | sort -u)

  if ! command -v apt-get >/dev/null; then
    echo "No apt here. Assuming the equivalents of: ${wanted[*]}"
    return
  fi
  for package in "${wanted[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  echo "Installing: ${missing[*]}"
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "There is no sudo. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  # One unreachable source fails the update, though the others may be enough.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq \
    --no-install-recommends --no-remove "${missing[@]}" >/dev/null
}

cores=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)

# configure DIRECTORY [CMAKE_FLAG...]
configure() {
  # CMake reads these two only for a new tree, so an old one keeps its own.
  if command -v ninja >/dev/null; then
    export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}
  fi
  if command -v ccache >/dev/null; then
    export CMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER:-ccache}
  fi
  cmake -S . -B "$@" --log-level=WARNING >/dev/null
}

# build DIRECTORY [TARGET...]
build() {
  cmake --build "$1" --parallel "$cores" --target "${2:-all}" "${@:3}"
}

# Prints the comment at the top of the running script if given --help or -h.
offer_help() {
  if [[ ${1:-} == --help || ${1:-} == -h ]]; then
    sed -n '2,/^$/s/^# \{0,1\}//p' "scripts/$(basename "$0")"
    exit
  fi
}
