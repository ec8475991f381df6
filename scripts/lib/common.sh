# shellcheck shell=bash
# Sourced by every script: where the checkout is, installing and building.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
PATH=$PATH:/usr/sbin:/sbin

say() { printf '%s\n' "$*" >&2; }

die() {
    say "${0##*/}: $*"
    exit 1
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        die "this needs root, and sudo is not installed: $*"
    fi
}

apt_install() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "$@" >/dev/null
}

# install_packages GROUP...: installs what is missing of those groups of packages.txt.
install_packages() {
    local group packages package missing=()
    while read -r group packages; do
        [[ " $* " == *" $group "* ]] || continue
        for package in $packages; do
            [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
                missing+=("$package")
        done
    done <"$root/scripts/packages.txt"
    ((${#missing[@]})) || return 0
    say "Installing ${missing[*]}"
    as_root apt-get -qq update
    apt_install "${missing[@]}"
}

# build PRESET [TARGET...]: presets are in CMakePresets.json.
build() {
    local preset=$1 werror=OFF
    shift
    [[ ${CI:-} != true ]] || werror=ON
    (
        cd "$root"
        cmake --preset "$preset" -DIOLENS_WERROR=$werror --log-level=WARNING >/dev/null
        cmake --build --preset "$preset" --parallel "$(nproc)" --target "${@:-all}" >&2
    )
}
