# shellcheck shell=bash disable=SC2154 # common.sh sets $cache
# Packages of other releases and processors, which are unpacked and not installed. Source common.sh first.

# private_apt SUITE ARCHITECTURE: sets $private to options for apt with sources and indexes of its own,
# which leaves the machine's as they are.
private_apt() {
    local state=$cache/apt/$1-$2
    mkdir -p "$state/sources" "$state/lists/partial" "$state/archives/partial"
    echo "deb $(debian_mirror) $1 main" >"$state/sources.list"
    private=(-o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/sources"
        -o "Dir::State::Lists=$state/lists" -o "Dir::Cache::Archives=$state/archives"
        -o "APT::Architecture=$2" -o "APT::Architectures=$2"
        -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= -o APT::Sandbox::User=root)
    # Backports depend on their release, and on its updates.
    [[ $1 != *-backports ]] || find /etc/apt/sources.list /etc/apt/sources.list.d -type f \
        -exec cp -t "$state/sources" {} + 2>/dev/null || true
    apt-get -qq "${private[@]}" update
}

debian_mirror() {
    # shellcheck disable=SC2016 # apt expands it
    local query=(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Codename: bookworm')
    [[ $("${query[@]}") ]] || as_root apt-get -qq update
    "${query[@]}" | sed -n 1p
}

# unpack_root DIRECTORY SUITE ARCHITECTURE PACKAGE...: those packages and all that they need. No script
# of theirs is run. A directory that has them already is left as it is.
unpack_root() {
    local new=$1.new archives=$cache/apt/$2-$3/archives package name link
    [[ $(cat "$1/.packages" 2>/dev/null) != "${*:2}" ]] || return 0
    say "Unpacking Debian $2 for $3 into $1"
    private_apt "$2" "$3"
    apt-get -qq "${private[@]}" -o Dir::State::status=/dev/null -o Debug::NoLocking=true \
        install --download-only --no-install-recommends "${@:4}" >/dev/null
    rm -rf "$1" "$new"
    mkdir -p "$new/var/lib/dpkg/info"
    for name in bin sbin lib lib64; do
        mkdir -p "$new/usr/$name"
        ln -s "usr/$name" "$new/$name"
    done
    for package in "$archives"/*.deb; do
        name=${package##*/}
        dpkg-deb --fsys-tarfile "$package" | tar -xv --keep-directory-symlink -C "$new" |
            cut -c2- >"$new/var/lib/dpkg/info/${name%%_*}.list"
        rm "$package"
    done
    # A linker follows these from outside.
    find "$new/usr" -type l -lname '/*' -name '*.so*' | while read -r link; do
        ln -sfr "$new$(readlink "$link")" "$link"
    done
    echo "${*:2}" >"$new/.packages"
    mv "$new" "$1"
}

# What the preset arm64 builds against, and what its guest runs.
arm64_root=$cache/arm64

unpack_arm64_root() {
    local packages
    mapfile -t packages < <(packages_of libraries test-libraries load base)
    unpack_root "$arm64_root" bookworm arm64 "${packages[@]}"
}

# build_for_arm64 TARGET...
build_for_arm64() {
    install_packages build cross
    unpack_arm64_root
    IOLENS_SYSROOT=$arm64_root build arm64 "$@"
}
