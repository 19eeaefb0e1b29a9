// Householder's QR and the product with Q in global memory, where the vendor has no sound routine.
//
// The arguments are defined in unblocked_qr.rs and factorisation.rs. There are no macros, and the PTX is
// committed.
#include "arguments.cuh"
#include "column_norm.cuh"
#include "range.cuh"
#include "reflector.cuh"
#include "reflector_tile.cuh"
#include "submatrix.cuh"
#include "wide_coordinates.cuh"

// Factors each matrix of a batch in global memory, as LAPACK's geqr2 does. It stands in for cuBLAS's batched
// QR, which gives a Q that is not orthonormal for a matrix of ones. For that matrix, each step leaves a far
// smaller remainder than the one before, until its squares underflow. Some lanes or a block take a matrix,
// and each warp takes one column at a time.
KERNEL void factor_plainly(FactorPlainlyArguments arguments) {
    Group group = arguments.group_size > 32 ? Group::whole_block() : Group{Lanes(arguments.group_size), 0, 1};
    const Lanes& lanes = group.lanes;
    u64 matrix = thread_index() / arguments.group_size;
    if (matrix >= arguments.batch) return;
    Submatrix a(arguments.factors, matrix);
    u64 steps = min(arguments.rows, arguments.cols);
    NO_UNROLL for (u64 k = 0; k < steps; k++) {
        // Each warp makes the same reflector, whose vector replaces the column.
        Scalar* v = &a(k, k);
        u64 height = arguments.rows - k;
        Real squares = sum_of_squares(lanes, v, height);
        Real factor = rescuing_factor(squares);
        if (factor != 1) squares = sum_of_squares(lanes, v, height, factor);
        Reflector reflector(v[0] * factor, squares);
        // Every warp has read the column.
        group.sync();
        for (u64 row = group.thread(); row < height; row += group.size())
            v[row] = row == 0 ? scalar(reflector.beta / factor) : v[row] * factor * reflector.scale;
        if (group.thread() == 0) arguments.taus[matrix * steps + k] = reflector.tau;
        // Each warp reads all of the vector.
        group.sync();

        auto vector = [&](u64 row) { return row == 0 ? scalar(1) : v[row]; };
        for (u64 col = k + 1 + group.warp; col < arguments.cols; col += group.warps) {
            Scalar* column = &a(k, col);
            Scalar dot = scalar(0);
            for (u64 row = lanes.lane; row < height; row += lanes.count)
                dot = plus_product(dot, conjugated(vector(row)), column[row]);
            Scalar weight = conjugated(reflector.tau) * lanes.sum(dot);
            for (u64 row = lanes.lane; row < height; row += lanes.count)
                column[row] = minus_product(column[row], vector(row), weight);
        }
        // The next step gives the rows and the columns to other threads.
        group.sync();
    }
}

// Does the work of apply_tile.cu in global memory, for the batches that the vendor has no routine for. A team
// of lanes takes one tile of one column, and each lane keeps to its own rows.
KERNEL void apply_plainly(ApplyArguments launch) {
    const PassOperands& arguments = launch.operands;
    Lanes lanes(launch.lanes);
    u64 team = thread_index() / lanes.count;
    if (team >= launch.teams.count) return;
    auto [matrix, col, tile] = coordinates_of(team, launch.teams);
    TileRows rows(arguments.pass, tile);
    Submatrix factors(arguments.factors, matrix);
    Scalar* column = &Submatrix(arguments.out, matrix)(0, col);
    const Scalar* source = &Submatrix(arguments.source, matrix)(0, col);
    for (u64 row = lanes.lane; row < rows.height; row += lanes.count) {
        column[rows.matrix_row(row)] = source[rows.matrix_row(row)];
    }

    int steps = arguments.pass.steps;
    bool is_adjoint = arguments.op != Op::Plain;
    NO_UNROLL for (int step = 0; step < steps; step++) {
        int k = is_adjoint ? step : steps - 1 - step;
        auto v = [&](u64 row) {
            return row > k && rows.has(row, k) ? factors(rows.matrix_row(row), k) : scalar(row == k);
        };
        Scalar dot = scalar(0);
        // A column may have millions of rows, so the sums of its runs are added up with Kahan's correction.
        constexpr int RUN = 16;
        Scalar lost = scalar(0);
        for (u64 first = lanes.lane; first < rows.height; first += RUN * lanes.count) {
            Scalar of_run = lost;
            u64 end = min(first + RUN * lanes.count, u64(rows.height));
            for (u64 row = first; row < end; row += lanes.count) {
                of_run = plus_product(of_run, conjugated(v(row)), column[rows.matrix_row(row)]);
            }
            Scalar total = dot + of_run;
            lost = of_run - (total - dot);
            dot = total;
        }
        Scalar tau = arguments.taus[matrix * arguments.tau_stride + tile * steps + k];
        Scalar weight = (is_adjoint ? conjugated(tau) : tau) * lanes.sum(dot);
        for (u64 row = lanes.lane; row < rows.height; row += lanes.count) {
            Scalar& entry = column[rows.matrix_row(row)];
            entry = minus_product(entry, v(row), weight);
        }
    }
}
