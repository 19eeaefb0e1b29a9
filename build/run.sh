#!/usr/bin/env bash
# Runs the bundled programs on a GPU machine that has no Rust.
set -euo pipefail

usage() {
    cat <<'END'
usage: run.sh                      the tests, the examples and the benchmark
       run.sh test [FILTER...]     the GPU tests; those on real matrices if CUSAFE_TEST_MATRICES is set
       run.sh examples             the doctor and the examples
       run.sh sanitize TOOL [FILTER...]   the tests under compute-sanitizer's memcheck, racecheck, initcheck or synccheck
       run.sh PROGRAM [ARGUMENT...]       behaviour, settings, soak, compare, sweep, cusafe-doctor or an example
END
}

bundle=$(dirname "$(readlink -f "$0")")
programs=$bundle/programs
if [[ ! $programs -nt $bundle/programs.tar.xz ]]; then
    rm -rf "$programs" && mkdir "$programs"
    tar -xJf "$bundle/programs.tar.xz" -C "$programs" && touch "$programs"
fi

tests() {
    local status=0
    "$programs/behaviour" "$@" || status=1
    if [[ -n ${CUSAFE_TEST_MATRICES:-} ]]; then "$programs/behaviour" --ignored real_matrices || status=1; fi
    "$programs/settings" "$@" || status=1
    return $status
}

examples() {
    for program in cusafe-doctor invert basket_option kalman gaussian_process mimo eigenvalues; do
        "$programs/$program" || return
    done
}

sanitize() {
    # Counting a kernel's parameters ends in an expected API error.
    local options=(--tool "$1" --report-api-errors no --error-exitcode 1)
    if [[ $1 == synccheck ]]; then options+=(--num-cuda-barriers 16); fi
    # The other tools are slow, or fault cuBLAS's triangular solves, so they get the brief tests.
    local tests=(briefly --test-threads=1)
    if [[ $1 == memcheck ]]; then tests=(--skip ::cpu::); fi
    if (($# > 1)); then tests=("${@:2}"); fi
    compute-sanitizer "${options[@]}" "$programs/behaviour" "${tests[@]}"
}

case ${1:-all} in
all) tests && examples && "$programs/compare" ;;
test) tests "${@:2}" ;;
examples) examples ;;
sanitize) sanitize "${2:?name a tool}" "${@:3}" ;;
*) if [[ -f $programs/$1 ]]; then "$programs/$1" "${@:2}"; else usage >&2 && exit 2; fi ;;
esac
