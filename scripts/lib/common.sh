# shellcheck shell=bash
# Sourced by every script: where the checkout is, installing and building.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck disable=SC2034 # for those that source this
cache=${XDG_CACHE_HOME:-$HOME/.cache}/iolens
PATH=$PATH:/usr/sbin:/sbin

say() { printf '%s\n' "$*" >&2; }

die() {
    say "${0##*/}: $*"
    exit 1
}

# phase NAME COMMAND...: runs it and says how long that took, also in the file $PHASES.
phase() {
    local start=$SECONDS
    "${@:2}"
    printf '%5d s  %s\n' $((SECONDS - start)) "$1" | tee -a "${PHASES:-/dev/null}" >&2
}

# Lists the time of each phase, of this script and of those that it calls, when it ends.
time_phases() {
    PHASES=$(mktemp)
    export PHASES
    trap 'printf "\n%s\n%5d s  in all\n" "$(<"$PHASES")" $SECONDS >&2; rm "$PHASES"' EXIT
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

# packages_of GROUP...: those groups of packages.txt, a package on each line.
packages_of() {
    awk -v groups=" $* " 'index(groups, " " $1 " ") { for (i = 2; i <= NF; i++) print $i }' \
        "$root/scripts/packages.txt"
}

# install_packages GROUP...: installs what is missing of them. `build` and `test` bring their libraries.
install_packages() {
    local package missing=() groups=("$@")
    [[ " $* " != *" build "* ]] || groups+=(libraries)
    [[ " $* " != *" test "* ]] || groups+=(test-libraries)
    for package in $(packages_of "${groups[@]}"); do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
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

# run_tests CTEST_FLAG...: one more at a time than there are CPUs, since many mostly wait.
run_tests() {
    ctest --test-dir "$root/build" --parallel $(($(nproc) + 1)) --output-on-failure --no-tests=error "$@"
}

# build_image CONTAINERFILE CONTEXT NAME ARCHIVE [BUILDAH FLAG...]: with a store that goes afterwards.
build_image() {
    local store
    store=$(mktemp -d)
    rm -f "$4"
    buildah --root "$store/root" --runroot "$store/run" --storage-driver vfs build --quiet --pull-never \
        --isolation chroot -f "$1" -t "docker-archive:$4:$3" "${@:5}" "$2" >/dev/null
    rm -rf "$store"
}
