#!/usr/bin/env bash
# Runs the bundled programs on a GPU machine that has no Rust.
set -euo pipefail

usage() {
    cat <<'END'
usage: run.sh                      the tests, the examples and the benchmark
       run.sh test [FILTER...]     the GPU tests; those on real matrices if CUSAFE_TEST_MATRICES is set
       run.sh quick                the GPU tests without the slowest, in about a minute
       run.sh examples             the doctor and the examples
       run.sh sanitize TOOL [FILTER...]   the tests under compute-sanitizer's memcheck, racecheck, initcheck or synccheck
       run.sh PROGRAM [ARGUMENT...]       behaviour, settings, release, soak, compare, survey, tune, cusafe-doctor or an example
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
    "$programs/release" "$@" || status=1
    return $status
}

# Leaves out the CPU's tests, and those that compile a kernel for each of many sizes.
quick() {
    local skipped=(::cpu:: on_the_cpu orders_up_to_70 orders_at_boundaries ::large_orders triangular_solves
        ::products ::long_products every_layout_at_the_edges gpu_exact::)
    "$programs/behaviour" "${skipped[@]/#/--skip=}"
}

examples() {
    for program in cusafe-doctor invert basket_option kalman gaussian_process mimo eigenvalues; do
        "$programs/$program" || return
    done
}

# A process for each test uses all cores, and a run that is cut short keeps its verdicts.
sanitize() {
    # The other tools are slow, or fault cuBLAS's triangular solves, so they get the brief tests.
    local filters=(briefly ::gpu::sums_and_diagonals ::gpu::reductions)
    if [[ $1 == memcheck ]]; then filters=(""); fi
    if (($# > 1)); then filters=("${@:2}"); fi
    # Under the sanitizer, an empty CUDA_VISIBLE_DEVICES hides no GPU.
    local skipped=(::cpu:: on_the_cpu huge_matrices nested_blocks a_trap_is_one_error hidden_gpus)
    [[ -n ${CUSAFE_TEST_MATRICES:-} ]] || skipped+=(real_matrices)
    local names
    names=$(for program in behaviour settings; do
        "$programs/$program" --list "${filters[@]}" "${skipped[@]/#/--skip=}" | sed -n "s/\(.*\): test$/$program \1/p"
    done | grep -E '^(behaviour |settings on_a_gpu::)') || { echo "no GPU test matches" >&2 && return 2; }
    export -f sanitize_one
    export programs CUSAFE_TEST_SANITIZED=1
    xargs -n 2 -P "$(nproc)" bash -c 'sanitize_one "$@"' - "$1" <<<"$names" || return 1
    echo "$1: all $(wc -l <<<"$names") tests are clean"
}

sanitize_one() {
    local log
    # Counting a kernel's parameters ends in an expected API error, and some tests never start CUDA.
    if log=$(compute-sanitizer --tool "$1" --error-exitcode 1 --report-api-errors no --require-cuda-init no \
        --show-backtrace no --target-processes all "$programs/$2" --include-ignored --exact "$3" 2>&1); then
        echo "clean in $SECONDS s: $3"
    else
        printf 'FAILED in %s s: %s\n%s\n' "$SECONDS" "$3" "$log"
        return 1
    fi
}

case ${1:-all} in
all) tests && examples && "$programs/compare" ;;
test) tests "${@:2}" ;;
quick) quick ;;
examples) examples ;;
sanitize) sanitize "${2:?name a tool}" "${@:3}" ;;
*) if [[ -f $programs/$1 ]]; then "$programs/$1" "${@:2}"; else usage >&2 && exit 2; fi ;;
esac
