// Solves least squares from R, assuming full rank, and computes a bound that can prove the assumption. The
// bound is the Frobenius norm of R⁻¹ after the columns of R are scaled to length 1. The least singular value
// is at least that bound's reciprocal. The kernels have no compile-time parameters, and their PTX is
// committed.
//
// The arguments are defined in full_rank.rs.
#include "arguments.cuh"
#include "column_norm.cuh"
#include "wide_coordinates.cuh"

// The bound makes no allowance for rounding to subnormal numbers. So a column that is short enough for that
// to matter is divided by zero, which leaves no bound.
INLINE Real divisor_for(Real length) { return length < Real(DOUBLE ? 0x1p-990 : 0x1p-100) ? 0 : length; }

// Solves from the R factor of [A B], which has at most 32 columns. A few lanes hold it in shared memory, with
// one column each. A lane with a column of A computes a column of R⁻¹, and a lane with a column of B computes
// a solution.
KERNEL void solve_triangle(SolveTriangleArguments arguments) {
    extern __shared__ Scalar all_tiles[];
    Lanes lanes(arguments.lanes);
    u64 matrix = thread_index() / lanes.count;
    if (matrix >= arguments.batch) return;
    int n = arguments.n;
    int width = arguments.width;
    int pitch = width | 1;
    int own = lanes.lane;
    Scalar* triangle = all_tiles + threadIdx.x / lanes.count * arguments.tile_stride;
    Scalar* column = triangle + own * pitch;
    Scalar* unknowns = column + width * pitch;
    Scalar* lengths = triangle + 2 * width * pitch;

    // Phase 1: load the triangle, with a lane for each row.
    const Scalar* stored = arguments.triangles + matrix * width * width;
    UNROLL_BY(4) for (int col = 0; col < width; col++) {
        if (own <= col) triangle[col * pitch + own] = stored[col * width + own];
    }
    // Each lane reads rows that the others have loaded.
    lanes.sync();

    // Phase 2: scale the columns of R to length 1. For a column of B, the norm from row n on is its residual.
    int first = own < n ? 0 : n;
    Real length = own < width ? norm_of(Lanes(1), column + first, own + 1 - first) : 0;
    if (own < n) {
        lengths[own] = scalar(length);
        for (int row = 0; row <= own; row++)
            column[row] = column[row] / divisor_for(length);
    }
    // Each lane reads all the scaled columns.
    lanes.sync();

    // Phase 3: substitute backward.
    Real inverse_squares = 0;
    for (int row = n - 1; row >= 0 && own < width; row--) {
        Scalar sum = own < n ? scalar(row == own) : column[row];
        for (int col = row + 1; col < n; col++) {
            sum = minus_product(sum, triangle[col * pitch + row], unknowns[col]);
        }
        unknowns[row] = sum / real_part(triangle[row * pitch + row]);
        if (own < n) inverse_squares = plus_square(inverse_squares, unknowns[row]);
    }
    // Each lane stores rows of the others' solutions.
    lanes.sync();

    // Phase 4: store the solutions in the original units, the residuals and the bound.
    int rhs_count = width - n;
    for (int rhs = 0; rhs < rhs_count && own < n; rhs++) {
        Scalar scaled = triangle[(width + n + rhs) * pitch + own];
        arguments.x[(matrix * rhs_count + rhs) * n + own] = scaled / real_part(lengths[own]);
    }
    if (own >= n && own < width) arguments.residuals[matrix * rhs_count + own - n] = length;
    Real bound = sqrt(real_part(lanes.sum(scalar(inverse_squares))));
    if (own == 0) arguments.bounds[matrix] = bound;
}

// Divides each column of a batch by its own length. A thread takes one element.
KERNEL void divide_columns(DivideColumnsArguments arguments) {
    u64 at = thread_index();
    if (at >= arguments.extents.count) return;
    arguments.a[at] =
        arguments.a[at] / divisor_for(arguments.lengths[coordinates_of(at, arguments.extents).matrix]);
}
