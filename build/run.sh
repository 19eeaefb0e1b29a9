#!/usr/bin/env bash
# Runs the bundled programs on a GPU machine that has no Rust.
set -euo pipefail

usage() {
    cat <<'END'
usage: run.sh                      the tests, the examples and the benchmark
       run.sh test [FILTER...]     the GPU tests; those on real data if CUSAFE_TEST_MATRICES or CUSAFE_TEST_DATA is set
       run.sh quick                the GPU tests without the slowest, in about a minute
       run.sh examples             the doctor and the examples
       run.sh python               the exchange with NumPy, PyTorch, CuPy and JAX; it needs those and pytest
       run.sh card ARCHITECTURE [FILTER...]   the behaviour tests with the plans and code of sm_75, say
       run.sh sanitize TOOL [FILTER...]   the tests under compute-sanitizer's memcheck, racecheck, initcheck or synccheck
       run.sh PROGRAM [ARGUMENT...]       behaviour, settings, release, soak, compare, fusion, survey, tune, cusafe-doctor or an example
END
}

bundle=$(dirname "$(readlink -f "$0")")
programs=$bundle/programs
if [[ ! $programs -nt $bundle/programs.tar.xz ]]; then
    rm -rf "$programs" && mkdir "$programs"
    tar -xJf "$bundle/programs.tar.xz" -C "$programs" && touch "$programs"
fi

# Runs the behaviour tests that the arguments select, a few to each process. Within one process, NVRTC
# compiles only a few kernels at a time however many cores there are.
behaviour() {
    local names
    names=$("$programs/behaviour" --list "$@" | sed -n 's/: test$//p')
    # Neighbours in the list need the same kernels, so a checksum spreads them out.
    while read -r name; do echo "$(cksum <<<"$name") $name"; done <<<"$names" | sort | cut -d ' ' -f 3 |
        xargs -r -n 12 -P "$(($(nproc) * 3 / 4 + 1))" \
            "$programs/behaviour" --include-ignored --exact --test-threads 2
}

tests() {
    local status=0
    # The short suites go first, so that a run that is cut short has their verdicts.
    "$programs/settings" "$@" || status=1
    "$programs/release" "$@" || status=1
    behaviour "$@" "${unasked[@]/#/--skip=}" || status=1
    return $status
}

# Leaves out the CPU's tests, and those that compile a kernel for each of many sizes.
quick() {
    local skipped=(::cpu:: on_the_cpu orders_up_to_70 orders_at_boundaries ::large_orders triangular_solves
        ::products ::long_products every_layout_at_the_edges gpu_exact::)
    "$programs/behaviour" "${skipped[@]/#/--skip=}"
}

examples() {
    for program in cusafe-doctor invert basket_option kalman gaussian_process mimo inertia \
        point_clouds curve_fit regression ensemble_filter stiff_ensemble; do
        "$programs/$program" || return
    done
}

# Prints the program and the name of each test that the arguments after the first select.
list_tests() {
    "$programs/$1" --list "${@:2}" | sed -n "s/\(.*\): test$/$1 \1/p"
}

# Runs the tests that `list_tests` printed, under the command in the other arguments, if there are any.
# A process for each test uses all cores, and a run that is cut short keeps its verdicts.
run_each() {
    local names=$1
    [[ -n $names ]] || { echo "no GPU test matches" >&2 && return 2; }
    export -f run_one
    export programs
    xargs -I {} -P "$(nproc)" bash -c 'run_one "$@"' - {} "${@:2}" <<<"$names" || return 1
    echo "all $(wc -l <<<"$names") tests passed"
}

run_one() {
    local program name log
    read -r program name <<<"$1"
    if log=$("${@:2}" "$programs/$program" --include-ignored --exact "$name" 2>&1); then
        echo "passed in $SECONDS s: $name"
    else
        printf 'FAILED in %s s: %s\n%s\n' "$SECONDS" "$name" "$log"
        return 1
    fi
}

# These tests need more memory or time than they can have beside the others, or data that is not there.
unasked=(huge_matrices nested_blocks)
[[ -n ${CUSAFE_TEST_MATRICES:-} ]] || unasked+=(real_matrices)
[[ -n ${CUSAFE_TEST_DATA:-} ]] || unasked+=(nist stcollection function_tables)
# Sanitizers and other cards make no difference to the CPU's tests.
left_out=("${unasked[@]}" ::cpu:: on_the_cpu)

card() {
    CUSAFE_TEST_CARD=$1 run_each "$(list_tests behaviour "${@:2}" "${left_out[@]/#/--skip=}")"
}

sanitize() {
    # The other tools are slow, so they get the brief tests.
    local filters=(briefly ::gpu::sums_and_diagonals ::gpu::reductions)
    if [[ $1 == memcheck ]]; then filters=(""); fi
    if (($# > 1)); then filters=("${@:2}"); fi
    # Under the sanitizer, an empty CUDA_VISIBLE_DEVICES hides no GPU.
    local skipped=("${left_out[@]}" a_trap_is_one_error hidden_gpus)
    local selection=("${filters[@]}" "${skipped[@]/#/--skip=}")
    local names
    names=$(list_tests behaviour "${selection[@]}" && list_tests settings "${selection[@]}" | sed -n '/ on_a_gpu::/p')
    # racecheck and synccheck judge each kernel by itself, so they can leave out NVIDIA's, which have C++ names. The first is
    # very slow on those, and the second faults the barriers in cuBLAS's triangular solves.
    local unchecked=()
    if [[ $1 == racecheck || $1 == synccheck ]]; then unchecked=(--kernel-name-exclude 'regex=^_Z'); fi
    # racecheck can lose track of launches, or hang, in a test that makes them from several threads.
    if [[ $1 == racecheck ]]; then export RAYON_NUM_THREADS=1; fi
    # Counting a kernel's parameters ends in an expected API error, and some tests never start CUDA.
    CUSAFE_TEST_SANITIZED=1 run_each "$names" compute-sanitizer --tool "$1" --error-exitcode 1 \
        --report-api-errors no --require-cuda-init no --show-backtrace no --target-processes all "${unchecked[@]}"
}

case ${1:-all} in
all) tests && examples && "$programs/compare" ;;
test) tests "${@:2}" ;;
quick) quick ;;
examples) examples ;;
python) PYTHONPATH=$programs python3 -m pytest --quiet "$programs/python_tests" "${@:2}" ;;
card) card "${2:?name an architecture}" "${@:3}" ;;
sanitize) sanitize "${2:?name a tool}" "${@:3}" ;;
*) if [[ -f $programs/$1 ]]; then "$programs/$1" "${@:2}"; else usage >&2 && exit 2; fi ;;
esac
