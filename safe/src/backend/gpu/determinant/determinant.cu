// The determinant of each matrix in a batch, as the product of its factor's diagonal. The product has an
// unbounded exponent, so only the final value can overflow.
//
// `lane_count` neighbouring threads take one matrix. There are no compile-time parameters, and the PTX is
// committed. `DeterminantArguments` is defined in mod.rs.
#include "arguments.cuh"
#include "equilibrate.cuh"

KERNEL void determinant(DeterminantArguments arguments) {
    Lanes lanes(arguments.lane_count);
    u64 matrix = thread_index() / lanes.count;
    if (matrix >= arguments.batch) return;
    int n = arguments.n;
    FactorBatch factors = arguments.factors;
    Shifts shifts = Shifts::of(factors.shifts, matrix, n);
    bool is_scaled = factors.has_shifts && shifts.flag();

    // Phase 1: each lane multiplies some of the pivots. Each swap negates the determinant.
    Wide product(scalar(1));
    for (int k = lanes.lane; k < n; k += lanes.count) {
        Scalar entry = factors.a[(matrix * n + k) * n + k];
        bool is_swapped = factors.form == Form::Lu && factors.pivots[matrix * n + k] != k + 1;
        Wide factor(is_swapped ? -entry : entry, is_scaled ? -shifts.row(k) - shifts.col(k) : 0);
        product = product * factor;
        if (factors.form == Form::Cholesky) product = product * factor;
    }

    // Phase 2: the lanes multiply their products.
    for (int distance = 1; distance < lanes.count; distance *= 2) {
        product = product * product.across(lanes, distance);
    }
    if (lanes.lane != 0) return;

    // Phase 3: store the result. A singular matrix has the determinant 0, and is no failure here. Any
    // other failure gives NaN.
    Code verdict = factors.codes[matrix];
    bool is_singular = verdict == Code::Singular;
    Code outcome = is_singular || verdict == Code::Grown ? Code::Ok : verdict;
    report(arguments.outcomes, matrix, outcome);
    if (outcome != Code::Ok) product = Wide(not_a_number());
    if (!arguments.is_logarithmic) {
        arguments.values[matrix] = is_singular ? scalar(0) : product.narrow();
        return;
    }
    constexpr double LN_2 = 0.6931471805599453;
    Real size = magnitude(product.fraction);
    Scalar sign = scalar(real_part(product.fraction) / size, imaginary_part(product.fraction) / size);
    arguments.values[matrix] = is_singular ? scalar(0) : sign;
    arguments.logarithms[matrix] =
        is_singular ? -real_infinity() : log(double(size)) + product.exponent * LN_2;
}
