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

# NVIDIA's own kernels do not pass these two tools. Unlike ours, their names are mangled or hold digits.
only_ours=()
if [[ ${2:-} == racecheck || ${2:-} == synccheck ]]; then only_ours=(--kernel-name 'regex=^[a-z][a-z_]*$'); fi

case ${1:-all} in
all) tests && examples && "$programs/compare" ;;
test) tests "${@:2}" ;;
examples) examples ;;
# Counting a kernel's parameters ends in an expected API error.
sanitize) compute-sanitizer --tool "${2:?name a tool}" --report-api-errors no --error-exitcode 1 "${only_ours[@]}" "$programs/behaviour" "${@:3}" ;;
*) if [[ -f $programs/$1 ]]; then "$programs/$1" "${@:2}"; else usage >&2 && exit 2; fi ;;
esac
