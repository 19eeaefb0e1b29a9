// The steps between the products and the eigenproblems of an SVD from Gram matrices, which through_gram.rs
// describes. Unless a kernel says otherwise, a thread takes one element. The kernels have no compile-time
// parameters, and their PTX is committed.
//
// A column is open until a round has found its length well enough, and is settled from then on. A round
// copies the last columns of each matrix to a window of one width. The matrices have different numbers of
// open columns, so the rest of each window is padding, which comes first and is zero. A matrix that takes no
// part in the round has only padding.
//
// The arguments are defined in gram_support.rs.
#include "any_place.cuh"
#include "arguments.cuh"
#include "spectral.cuh"

INLINE int open_columns(const Round& round, u64 matrix) {
    int open = round.open[matrix];
    return open >= round.least_open && open <= round.width ? open : 0;
}

INLINE int padding(const Round& round, u64 matrix) { return round.width - open_columns(round, matrix); }

// A thread takes one matrix.
KERNEL void open_all_columns(OpenAllArguments arguments) {
    u64 matrix = thread_index();
    if (matrix < arguments.batch) arguments.open[matrix] = arguments.order;
}

// Moves the open columns to the window. They leave zeros behind, to which a product adds them again.
KERNEL void take_open_columns(TakeArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.places.count) return;
    auto [matrix, row, col] = place_of(at, arguments.places);
    const Round& round = arguments.round;
    u64 whole_col = round.order - round.width + col;
    Scalar& entry = arguments.whole[(matrix * round.order + whole_col) * round.order + row];
    bool is_open = col >= padding(round, matrix);
    arguments.window[at] = is_open ? entry : scalar(0);
    if (is_open) entry = scalar(0);
}

// Divides the products with each settled column by its squared length, and clears the others.
KERNEL void divide_by_squares(WeighArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.places.count) return;
    auto [matrix, row, col] = place_of(at, arguments.places);
    const Round& round = arguments.round;
    int open = open_columns(round, matrix);
    Scalar weight = scalar(0);
    if (open > 0 && row < round.order - open) {
        Real length = arguments.reals[matrix * round.order + row];
        weight = arguments.matrices[at] / (length * length);
    }
    arguments.matrices[at] = weight;
}

// Gives the padding a positive eigenvalue, so that its vectors come last and mix with no others. That is no
// larger than the matrix's own entries, and so costs no accuracy. A thread takes one entry of a diagonal.
KERNEL void pad_gram(WeighArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.places.count) return;
    auto [matrix, row, unused] = place_of(at, arguments.places);
    if (row >= padding(arguments.round, matrix)) return;
    Real largest = arguments.reals[matrix];
    arguments.matrices[at * arguments.round.width + row] = scalar(largest > 0 ? largest : 1);
}

// The eigenvectors of the open columns come first, but those columns come last in the window. So this moves
// the vectors right by the padding, whose own columns become zero.
KERNEL void arrange_rotation(ArrangeArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.places.count) return;
    auto [matrix, row, col] = place_of(at, arguments.places);
    int width = arguments.round.width;
    int place = int(col) - padding(arguments.round, matrix);
    const Scalar* eigenvectors = arguments.eigenvectors + matrix * width * width;
    arguments.rotation[at] = place >= 0 ? eigenvectors[u64(place) * width + row] : scalar(0);
}

// The least length of a column that a round settles. `longest` is that of the round's longest column,
// `largest` is the largest singular value, and `norm` is the Frobenius norm of the matrix.
//
// The eigenproblem leaves errors of about ulp × longest² in the products of columns. For a column of length
// σ, such an error is a backward error of ulp × longest² / σ. This keeps that within 16 roundings of the
// largest value. It also keeps it within 2 roundings of the norm, or the errors of many short columns would
// add up beside a few long ones.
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
// the lengths as singular values, and counts the columns that stay open. Some lanes take one matrix.
KERNEL void settle_columns(SettleArguments arguments) {
    Lanes lanes(arguments.lanes);
    u64 matrix = thread_index() / lanes.count;
    if (matrix >= arguments.batch) return;
    const Round& round = arguments.round;
    int open = open_columns(round, matrix);
    int settled = round.order - open;
    Real* values = arguments.values + matrix * round.order;
    const Real* eigenvalues = arguments.eigenvalues + matrix * round.width;
    // A failed eigenproblem settles nothing.
    if (open == 0 || !is_finite(eigenvalues[0])) return;

    auto length = [&](int place) {
        Real square = -eigenvalues[place];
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
    for (int place = lanes.lane; place < open; place += lanes.count) {
        values[settled + place] = fmin(length(place), most);
        still_open += length(place) < least;
    }
    for (int distance = 1; distance < lanes.count; distance *= 2)
        still_open += lanes.across(still_open, distance);
    // All lanes have read the old count before those shuffles.
    if (lanes.lane == 0) round.open[matrix] = still_open;
}
