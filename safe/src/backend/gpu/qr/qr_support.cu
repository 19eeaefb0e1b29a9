// What every route needs around a QR factorisation. Unless a kernel says otherwise, a thread takes one
// element. The kernels have no compile-time parameters, and their PTX is committed.
//
// The arguments are defined in support.rs, and `ApplyArguments` in apply.rs.
#include "arguments.cuh"
#include "any_place.cuh"
#include "column_norm.cuh"
#include "range.cuh"
#include "reflector.cuh"
#include "reflector_tile.cuh"
#include "status.cuh"
#include "submatrix.cuh"

// Copies the top of some matrices, with zeros below. The first rows may be multiplied by the phases of the
// factors' diagonal, which turns the stored Q and R into those whose diagonal is real and not negative.
KERNEL void copy_top(CopyTopArguments arguments) {
    if (thread_index() >= arguments.places.count) return;
    auto [matrix, row, col] = place_of(thread_index(), arguments.places);
    bool is_stored = arguments.part == Part::Whole || (arguments.part == Part::Upper && row <= col);
    Scalar value = scalar(arguments.part == Part::Identity && row == col);
    if (is_stored && row < arguments.source_rows) value = Submatrix(arguments.source, matrix)(row, col);
    if (row < arguments.phased_rows) {
        Scalar phase = phase_of(Submatrix(arguments.factors, matrix)(row, row));
        // Adding to zero leaves no negative zeros.
        value = plus_product(scalar(0), value, arguments.op == Op::Plain ? phase : conjugated(phase));
        if (arguments.part == Part::Upper && row == col && is_finite(value)) value = scalar(real_part(value));
    }
    Submatrix(arguments.out, matrix)(row, col) = value;
}

// Multiplies an element by 2 to the power of `sign` times the exponent of its column's largest entry. If that
// is not finite, the element becomes `instead`.
INLINE void rescale(const ScaleColumnsArguments& arguments, Region region, int sign, Scalar instead) {
    u64 at = thread_index();
    if (at >= arguments.places.count) return;
    auto [matrix, row, col] = place_of(at, arguments.places);
    if (row > col && !has_below(region)) return;
    Real largest = arguments.largest[matrix * arguments.places.cols.value + col];
    int exponent = largest == 0 ? 0 : exponent_of(scalar(largest));
    arguments.out[at] = is_finite(largest) ? shifted(arguments.a[at], sign * exponent) : instead;
}

// Brings each column's largest entry near 1, since the vendor's norms overflow and underflow.
KERNEL void scale_columns(ScaleColumnsArguments arguments) {
    rescale(arguments, Region::Whole, -1, scalar(0));
}

// Undoes that in R. The reflectors under it do not depend on the scales.
KERNEL void unscale_columns(ScaleColumnsArguments arguments) {
    rescale(arguments, Region::Upper, 1, not_a_number());
}

// Fails each matrix that has NaN or infinity in the screened rows of its result, or among its norms.
KERNEL void mark_non_finite(ScreenArguments arguments) {
    u64 at = thread_index();
    if (at < arguments.screened.count) {
        auto [matrix, row, col] = place_of(at, arguments.screened);
        if (!is_finite(Submatrix(arguments.result, matrix)(row, col)))
            fail(&arguments.outcomes.codes[matrix], Code::NotFinite);
    }
    if (at < arguments.batch * arguments.norms_each && !is_finite(arguments.norms[at]))
        fail(&arguments.outcomes.codes[at / arguments.norms_each], Code::NotFinite);
}

// Reports the failed matrices, and fills their results with NaN. `fillers` threads take each matrix.
KERNEL void fill_failed(ScreenArguments arguments) {
    u64 matrix = thread_index() >> arguments.log_fillers;
    u64 fillers = u64(1) << arguments.log_fillers;
    u64 first = thread_index() & (fillers - 1);
    if (matrix >= arguments.batch) return;
    bool has_failed = arguments.outcomes.codes[matrix] != Code::Ok;
    if (arguments.ranks && first == 0)
        arguments.ranks[matrix] =
            has_failed ? 0 : arguments.found_ranks[matrix * arguments.found_rank_stride];
    if (!has_failed) return;
    if (first == 0) *arguments.outcomes.failure_flag = 1;
    Scalar* result = Submatrix(arguments.result, matrix).corner;
    u64 size = arguments.result.pitch * arguments.screened.cols.value;
    for (u64 at = first; at < size; at += fillers)
        result[at] = not_a_number();
    Real* norms = arguments.norms + matrix * arguments.norms_each;
    for (u64 at = first; at < arguments.norms_each; at += fillers)
        norms[at] = real_nan();
}

// Factors each matrix of a batch in global memory, as LAPACK's geqr2 does. It stands in for cuBLAS's batched
// QR, which gives a Q that is not orthonormal for a matrix of ones. What is left of each column there is far
// smaller than the last, and its squares underflow. Some lanes or a block take a matrix, and each warp takes
// one column at a time.
KERNEL void factor_plainly(FactorPlainlyArguments arguments) {
    Group group = arguments.members > 32 ? Group::whole_block() : Group{Lanes(arguments.members), 0, 1};
    const Lanes& lanes = group.lanes;
    u64 matrix = thread_index() / arguments.members;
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
        for (u64 row = group.member(); row < height; row += group.size())
            v[row] = row == 0 ? scalar(reflector.beta / factor) : v[row] * factor * reflector.scale;
        if (group.member() == 0) arguments.taus[matrix * steps + k] = reflector.tau;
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
    auto [matrix, col, tile] = place_of(team, launch.teams);
    TileRows rows(arguments.pass, tile);
    Submatrix factors(arguments.factors, matrix);
    Scalar* column = &Submatrix(arguments.out, matrix)(0, col);
    const Scalar* source = &Submatrix(arguments.source, matrix)(0, col);
    for (u64 row = lanes.lane; row < rows.height; row += lanes.count) {
        column[rows.place_of(row)] = source[rows.place_of(row)];
    }

    int steps = arguments.pass.steps;
    bool is_adjoint = arguments.op != Op::Plain;
    NO_UNROLL for (int step = 0; step < steps; step++) {
        int k = is_adjoint ? step : steps - 1 - step;
        auto v = [&](u64 row) {
            return row > k && rows.has(row, k) ? factors(rows.place_of(row), k) : scalar(row == k);
        };
        Scalar dot = scalar(0);
        // A column may have millions of rows, so the sums of its runs are added up with Kahan's correction.
        constexpr int RUN = 16;
        Scalar lost = scalar(0);
        for (u64 first = lanes.lane; first < rows.height; first += RUN * lanes.count) {
            Scalar of_run = lost;
            u64 end = min(first + RUN * lanes.count, u64(rows.height));
            for (u64 row = first; row < end; row += lanes.count) {
                of_run = plus_product(of_run, conjugated(v(row)), column[rows.place_of(row)]);
            }
            Scalar total = dot + of_run;
            lost = of_run - (total - dot);
            dot = total;
        }
        Scalar tau = arguments.taus[matrix * arguments.tau_stride + tile * steps + k];
        Scalar weight = (is_adjoint ? conjugated(tau) : tau) * lanes.sum(dot);
        for (u64 row = lanes.lane; row < rows.height; row += lanes.count) {
            Scalar& entry = column[rows.place_of(row)];
            entry = minus_product(entry, v(row), weight);
        }
    }
}
