// Prepares a general matrix for cuSOLVER's Xgeev, and brings its results into the form of eigenpairs.cuh.
//
// The arguments are defined in with_vendor.rs. There are no macros, and the PTX is committed.
#include "arguments.cuh"
#include "eigenpairs.cuh"
#include "status.cuh"

// Fails a matrix that is not finite. A thread takes each element.
KERNEL void refuse(RefuseArguments arguments) {
    u64 at = thread_index(), n = arguments.n;
    Value nan = {real_nan(), real_nan()};
    if (at == 0) report(arguments.outcomes, arguments.matrix, Code::NotFinite);
    if (at < n) static_cast<Value*>(arguments.values)[at] = nan;
    if (at < n * n && arguments.vectors) static_cast<Value*>(arguments.vectors)[at] = nan;
}

// Brings the largest entry near 1. A thread takes each element.
KERNEL void scale_input(ScaleArguments arguments) {
    u64 at = thread_index();
    if (at < arguments.len)
        arguments.out[at] = PowerOfTwo::bringing(*arguments.largest, 0).applied(arguments.a[at]);
}

// Sorts the values and undoes their scaling, normalises the vectors, and rejects the matrix unless their
// residuals are small. A warp takes each value.
KERNEL void arrange(ArrangeArguments arguments) {
    Lanes lanes(32);
    int n = arguments.n, k = thread_index() / 32;
    if (k >= n) return;
    const Value* values = static_cast<const Value*>(arguments.found_values);
    Value value = values[k];
    // A real matrix has the real and imaginary parts of a pair's first vector in their two columns, and that
    // vector's value has the positive imaginary part.
    int sign = COMPLEX ? 0 : (value.im > 0) - (value.im < 0), first = k - (sign < 0);
    bool is_plausible = is_finite(value) && first >= 0 && first + abs(sign) < n &&
                        (sign == 0 || values[k + sign] == conjugated(value));
    int place = place_of(values, n, k) + sign;
    if (!is_plausible || place < 0 || place >= n) {
        *arguments.rejection = 1;
        return;
    }
    PowerOfTwo power = PowerOfTwo::bringing(*arguments.largest, 0);
    Value unscaled = {power.undone(value.re), power.undone(value.im)};
    if (lanes.lane == 0) static_cast<Value*>(arguments.values)[place] = unscaled;
    if (!is_finite(unscaled)) *arguments.rejection = 1;
    if (!arguments.vectors) return;

    auto entry = [&](const Scalar* packed, int row) {
        const Scalar* own = packed + u64(first) * n + row;
        return sign == 0 ? as_value(*own) : Value{real_part(own[0]), sign * real_part(own[n])};
    };
    Value* y = static_cast<Value*>(arguments.vectors) + u64(place) * n;
    Real residual = 0, squares = 0;
    for (int row = lanes.lane; row < n; row += 32) {
        Value own = entry(arguments.found_vectors, row);
        y[row] = own;
        residual += abs1(entry(arguments.products, row) - value * own);
        squares += squared_magnitude(own);
    }
    bool is_small =
        lanes.sum(residual) <= MOST_RESIDUAL * n * ULP * *arguments.norm * sqrt(lanes.sum(squares));
    if (!normalise_eigenvector(lanes, y, n) || !is_small) *arguments.rejection = 1;
}
