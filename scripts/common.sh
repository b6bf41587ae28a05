# shellcheck shell=bash disable=SC2034
# Sourced by the other scripts, which then run from the root of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

jobs=${NYALA_JOBS:-$(nproc)}
cache=${NYALA_CACHE_DIR:-$HOME/.cache/nyala}
venv=$cache/venv-$(sha256sum <scripts/requirements.txt | cut -c1-12)
playwright=$cache/playwright-$(sha256sum <scripts/requirements-browser.txt | cut -c1-12)
chdb=$cache/chdb-$(sha256sum <scripts/requirements-bench.txt | cut -c1-12)
crate=src/raft/core/Cargo.toml
checker=tests/faults/checker
# The clients' classes name annotations that they do not ship.
compile_java=(javac -J-XX:TieredStopAtLevel=1 -encoding UTF-8 --release 17 "-Xlint:all,-classfile" -Werror)
run_java=(java -ea -Xmx1g -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Duser.timezone=UTC -Dfile.encoding=UTF-8)
PATH=$PATH:$HOME/.cargo/bin:/usr/local/go/bin

die() {
    echo "$0: $*" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif has sudo; then
        sudo "$@"
    else
        die "this needs root, and there is no sudo: $*"
    fi
}

# The folder of a kind of build.
folder_of() {
    if [[ $1 == release ]]; then echo build; else echo "build/$1"; fi
}

c_files() {
    find include examples python src tests bench -name '*.[ch]' -o -name '*.[ch]pp' | sort
}

# Reads paths and prints their targets: tests/wal/crash_test.c is wal_crash_test.
targets_of() {
    sed -E 's|tests/(.*)/(.*)\.c|\1_\2|'
}
