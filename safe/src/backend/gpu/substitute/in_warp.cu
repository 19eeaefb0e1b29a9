// Substitution with a large batch of triangles and a few right-hand sides, in place and in one launch.
//
// A warp solves RHS_COUNT columns of one system, 32 steps at a time, with a lane for each equation. It
// subtracts the earlier unknowns from those equations, and then solves their diagonal block. The triangle
// goes straight from global memory to registers, so many warps fit a multiprocessor, and none waits for
// another.
//
//   RHS_COUNT  The right-hand sides of a warp.
//
// `InWarpArguments` is defined in in_warp.rs.
#include "arguments.cuh"
#include "division.cuh"
#include "submatrix.cuh"
#include "triangle.cuh"

constexpr int WARPS = 2;
// The coefficients of an equation whose reads are in flight together.
constexpr int AHEAD = sizeof(Scalar) == 16 ? 8 : 16;

KERNEL void __launch_bounds__(32 * WARPS) solve_in_warp(InWarpArguments arguments) {
    __shared__ Unknowns<RHS_COUNT> unknowns_of_warps[WARPS][AHEAD];
    Unknowns<RHS_COUNT>* known = unknowns_of_warps[threadIdx.x / 32];
    int lane = threadIdx.x % 32;

    u64 index = thread_index() / 32;
    u64 first_col = take_digit(index, arguments.warps_per_matrix) * RHS_COUNT;
    u64 matrix = index;
    if (matrix >= arguments.batch) return;
    Triangle triangle(arguments.triangle, matrix);
    Submatrix solutions(arguments.x, matrix);
    int n = arguments.triangle.order;
    int rhs_count = min(arguments.cols - first_col, u64(RHS_COUNT));
    auto read_row = [&](int step) {
        Unknowns<RHS_COUNT> row;
        UNROLL for (int rhs = 0; rhs < RHS_COUNT; rhs++) {
            row.at[rhs] =
                rhs < rhs_count ? solutions(triangle.row_of_step(step), first_col + rhs) : scalar(0);
        }
        return row;
    };

    Real taint = 0;
    NO_UNROLL for (int top = 0; top < n; top += 32) {
        // Phase 1: load the right-hand sides. An equation past the end repeats the last.
        int step = min(top + lane, n - 1);
        Unknowns<RHS_COUNT> sums = read_row(step);
        Scalar pivot = triangle.pivot(step);
        Scalar coefficients[AHEAD];

        // Phase 2: subtract the earlier unknowns.
        NO_UNROLL for (int first = 0; first < top; first += AHEAD) {
            UNROLL for (int turn = 0; turn < AHEAD; turn++) {
                coefficients[turn] = triangle(step, first + turn);
            }
            // The unknowns have been stored, and no lane still reads the previous ones.
            __syncwarp();
            if (lane < AHEAD) known[lane] = read_row(first + lane);
            // Every lane reads the unknowns that a few have fetched.
            __syncwarp();
            UNROLL for (int turn = 0; turn < AHEAD; turn++) {
                Unknowns<RHS_COUNT> row = known[turn];
                UNROLL for (int rhs = 0; rhs < RHS_COUNT; rhs++) {
                    sums.at[rhs] = minus_product(sums.at[rhs], coefficients[turn], row.at[rhs]);
                }
                taint = tainted(taint, coefficients[turn]);
            }
        }

        // Phase 3: solve the diagonal block. A solved lane goes on with coefficients of zero, so an infinite
        // unknown turns it into NaN. `finish_solutions` solves such a column again in any case.
        Scalar scale = reciprocal(pivot);
        taint = tainted(taint, pivot);
        NO_UNROLL for (int first = top; first < min(top + 32, n - 1); first += AHEAD) {
            UNROLL for (int turn = 0; turn < AHEAD; turn++) {
                coefficients[turn] = first + turn < step ? triangle(step, first + turn) : scalar(0);
            }
            UNROLL for (int turn = 0; turn < AHEAD; turn++) {
                UNROLL for (int rhs = 0; rhs < RHS_COUNT; rhs++) {
                    Scalar unknown = shuffled<32>(sums.at[rhs] * scale, first + turn - top);
                    sums.at[rhs] = minus_product(sums.at[rhs], coefficients[turn], unknown);
                }
                taint = tainted(taint, coefficients[turn]);
            }
        }

        // Phase 4: store the unknowns.
        UNROLL for (int rhs = 0; rhs < RHS_COUNT; rhs++) {
            if (rhs < rhs_count && top + lane < n)
                solutions(triangle.row_of_step(step), first_col + rhs) = sums.at[rhs] * scale;
        }
    }

    // Bad input outranks a zero pivot, so this replaces any code that the triangle has.
    if (taint != 0 && arguments.checks_triangle) arguments.triangle_codes[matrix] = Code::NotFinite;
}
