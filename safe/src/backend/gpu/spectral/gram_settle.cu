// Decides which columns a round of an SVD from Gram matrices has found well enough.
//
// The arguments are defined in gram_settle.rs. There are no macros, and the PTX is committed.
#include "arguments.cuh"
#include "gram_round.cuh"

// The least length of a column that a round settles. `longest` is that of the round's longest column,
// `largest` is the largest singular value, and `norm` is the Frobenius norm of the matrix.
//
// The eigenproblem leaves errors of about ulp × longest² in the products of columns. For a column of length
// σ, such an error is a backward error of ulp × longest² / σ. The threshold keeps the backward error within
// 16 ulp × largest. It also keeps it within 2 ulp × norm, or the errors of many short columns would add up
// beside a few long ones.
//
// At the slowest, the rounds settle down to 2⁻¹, 2⁻³, 2⁻⁷, 2⁻¹⁵ and 2⁻³¹ of the largest value, and a sixth
// takes the rest. Single precision ends with the fifth.
INLINE Real least_settled(Real longest, Real largest, Real norm) {
    // Even a length that is all error is then within a rounding of the largest value.
    if (longest * longest <= ULP * largest * largest) return 0;
    Real accurate_share = longest / fmin(16 * largest, 2 * norm);
    // A column of zeros seems to be a few times √ulp × longest long, and must stay open.
    constexpr Real SAFETY_FACTOR = 64;
    return longest * fmax(accurate_share, SAFETY_FACTOR * sqrt(ULP));
}

// The Gram matrix was negated, so each eigenvalue is minus the squared length of an open column. This stores
// the lengths as singular values, and counts the columns that stay open. A group of lanes takes each window.
KERNEL void settle_columns(SettleArguments arguments) {
    Lanes lanes(arguments.lanes);
    u64 window = thread_index() / lanes.count;
    if (window >= arguments.windows) return;
    const Round& round = arguments.round;
    int open = open_columns(round, window);
    if (open == 0) return;
    int settled = round.order - open;
    u64 matrix = member_of(round, window);
    Real* values = arguments.values + matrix * round.order;
    const Real* eigenvalues = arguments.eigenvalues + window * round.width;
    // A failed eigenproblem settles nothing.
    bool has_failed = !is_finite(eigenvalues[0]);

    auto length = [&](int position) {
        Real square = -eigenvalues[position];
        return square > 0 ? sqrt(square) : Real(0);
    };
    Real squares = 0;
    for (int col = lanes.lane; col < round.order; col += lanes.count) {
        Real value = col < settled ? values[col] : length(col - settled);
        squares += value * value;
    }
    Real norm = sqrt(real_part(lanes.sum(scalar(squares))));
    Real least = least_settled(length(0), settled > 0 ? values[0] : length(0), norm);
    // Rounding may make a column a little longer than one that an earlier round has settled.
    Real most = settled > 0 ? values[settled - 1] : length(0);
    int still_open = 0;
    for (int position = lanes.lane; position < open; position += lanes.count) {
        values[settled + position] = fmin(length(position), most);
        still_open += has_failed || length(position) < least;
    }
    for (int distance = 1; distance < lanes.count; distance *= 2)
        still_open += lanes.across(still_open, distance);
    // All lanes have read the old count before those shuffles.
    if (lanes.lane == 0) round.open[matrix] = still_open;
}
