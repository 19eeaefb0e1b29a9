// Multiplies columns by the reflectors of one pass, one reflector after another, as LAPACK's unm2r does.
//
// A team of LANES neighbouring lanes holds one tile's rows of COLS columns in registers, and its lanes take
// the rows in turn. Teams never wait for each other. Neighbouring ones have the same tile, and so find its
// reflectors in the first-level cache.
//
//   LANES     The lanes of a team: a power of two up to 32.
//   ROWS      The rows that one lane holds.
//   COLS      The columns that one team holds.
//   IS_STACK  Whether the tiles are stacks of triangles. Then LANES is 32.
//
// A pass has at most SEGMENT reflectors. `ApplyArguments` is defined in factorisation.rs.
#include "early_launch.cuh"
#include "reflector_tile.cuh"
#include "submatrix.cuh"
#include "wide_coordinates.cuh"

// A lane's rows from this one on are under the diagonal in every reflector.
constexpr int BELOW = SEGMENT / LANES;

// One lane's share of a reflector.
struct HeldReflector {
    Scalar v[ROWS];
    Scalar tau;
};

// One lane's share of a tile's reflectors.
struct StoredReflectors {
    // Its first row in the first reflector, and the elements to its next row and to the next reflector.
    const Scalar* corner;
    u64 row_step;
    u64 pitch;
    const Scalar* taus;
    int lane;
    // The rows that this lane has.
    int own_rows;

    // The rows that this lane lacks are zero already.
    INLINE void load(int k, HeldReflector& reflector) const {
        Scalar(&v)[ROWS] = reflector.v;
        const Scalar* entry = corner + k * pitch;
        UNROLL for (int r = 0; r < ROWS; r++) {
            int row = r * LANES + lane;
            if (r < BELOW) {
                // In a stack, a reflector has nothing but its 1 in the first triangle.
                v[r] = scalar(row == k);
                if (!IS_STACK && row > k && r < own_rows) v[r] = *entry;
            } else {
                if (IS_STACK) v[r] = scalar(0);
                if (r < own_rows && !(IS_STACK && lane > k)) v[r] = *entry;
            }
            entry += row_step;
        }
        reflector.tau = taus[k];
    }
};

KERNEL void __launch_bounds__(128) apply(ApplyArguments launch) {
    const PassOperands& arguments = launch.operands;
    // Teams past the end repeat the last one's work, since the shuffles need the whole warp.
    u64 team = thread_index() / LANES;
    bool exists = team < launch.teams.count;
    auto [matrix, group, tile] = coordinates_of(min(team, launch.teams.count - 1), launch.teams);
    int lane = threadIdx.x % LANES;
    TileRows rows(arguments.pass, tile);
    int own_rows = (int(rows.height) + LANES - 1 - lane) / LANES;
    u64 row_step = IS_STACK ? rows.segment_step : LANES;
    int steps = arguments.pass.steps;
    Submatrix factors(arguments.factors, matrix);
    const Scalar* taus = arguments.taus + matrix * arguments.tau_stride + tile * steps;
    StoredReflectors reflectors = {
        &factors(rows.top + lane, 0), row_step, factors.pitch, taus, lane, own_rows};

    // Phase 1: load the columns.
    await_earlier_kernel();
    Scalar columns[COLS][ROWS];
    Submatrix source(arguments.source, matrix);
    UNROLL for (int c = 0; c < COLS; c++) {
        u64 col = group * COLS + c;
        int height = exists && col < arguments.cols ? own_rows : 0;
        const Scalar* entry = &source(rows.top + lane, col);
        UNROLL for (int r = 0; r < ROWS; r++) {
            columns[c][r] = r < height ? entry[r * row_step] : scalar(0);
        }
    }

    // Phase 2: reflect them. With one column there is little else to do while a reflector is on its way from
    // memory, so the next one is asked for a whole step early. Otherwise its rows replace this one's as those
    // are done with, which takes no more registers.
    bool is_adjoint = arguments.op != Op::Plain;
    auto reflector_at = [&](int step) {
        return is_adjoint ? min(step, steps - 1) : max(steps - 1 - step, 0);
    };
    HeldReflector next = {};
    reflectors.load(reflector_at(0), next);
    NO_UNROLL for (int step = 0; step < steps; step++) {
        HeldReflector current = next;
        if (COLS == 1) reflectors.load(reflector_at(step + 1), next);
        reflect<LANES, 0, 0>(columns, current.v, is_adjoint ? conjugated(current.tau) : current.tau, false);
        if (COLS > 1) reflectors.load(reflector_at(step + 1), next);
    }
    admit_next_kernel();

    // Phase 3: store them.
    Submatrix out(arguments.out, matrix);
    UNROLL for (int c = 0; c < COLS; c++) {
        u64 col = group * COLS + c;
        int height = exists && col < arguments.cols ? own_rows : 0;
        Scalar* entry = &out(rows.top + lane, col);
        UNROLL for (int r = 0; r < ROWS; r++) {
            if (r < height) entry[r * row_step] = columns[c][r];
        }
    }
}
