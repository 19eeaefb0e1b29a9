// Multiplies columns by the reflectors of one pass, one reflector after another, as LAPACK's unm2r does.
//
// A team of LANES neighbouring lanes holds one tile's rows of COLS columns in registers, and its lanes take
// the rows in turn. Teams never wait for each other. Neighbouring ones have the same tile, and so find its
// reflectors in the first-level cache.
//
//   LANES  The lanes of a team: a power of two up to 32.
//   ROWS   The rows that one lane holds.
//   COLS   The columns that one team holds.
//
// `ApplyArguments` is defined in apply.rs.
#include "arguments.cuh"
#include "any_place.cuh"
#include "reflector_tile.cuh"
#include "submatrix.cuh"

// One lane's share of a tile's reflectors.
struct StoredReflectors {
    // Its first row in the first reflector, and the elements to its next row and to the next reflector.
    const Scalar* corner;
    u64 row_step;
    u64 pitch;
    const Scalar* taus;
    int lane;
    int height;
    bool has_triangles;

    INLINE void load(int k, Scalar (&v)[ROWS], Scalar& tau) const {
        // In a stack of triangles, a reflector has nothing but its 1 in the first triangle.
        int first_stored = has_triangles ? SEGMENT : k + 1;
        u32 stored = has_triangles && lane > k ? 0 : max(height - first_stored, 0);
        const Scalar* entry = corner + k * pitch;
        UNROLL for (int r = 0; r < ROWS; r++) {
            int row = r * LANES + lane;
            v[r] = u32(row - first_stored) < stored ? entry[r * row_step] : scalar(row == k);
        }
        tau = taus[k];
    }
};

KERNEL void __launch_bounds__(128) apply(ApplyArguments arguments) {
    // Teams past the end repeat the last one's work, since the shuffles need the whole warp.
    u64 team = thread_index() / LANES;
    bool exists = team < arguments.teams.count;
    auto [matrix, group, tile] = place_of(min(team, arguments.teams.count - 1), arguments.teams);
    int lane = threadIdx.x % LANES;
    TileRows rows(arguments.pass, tile);
    int height = rows.height;
    u64 row_step = rows.step_for(LANES);
    int steps = arguments.pass.steps;
    Submatrix factors(arguments.factors, matrix);
    const Scalar* taus = arguments.taus + matrix * arguments.tau_stride + tile * steps;
    StoredReflectors reflectors = {
        &factors(rows.top + lane, 0), row_step, factors.pitch, taus, lane, height, rows.has_triangles};

    // Phase 1: load the columns.
    Scalar columns[COLS][ROWS];
    Submatrix source(arguments.source, matrix);
    UNROLL for (int c = 0; c < COLS; c++) {
        u64 col = group * COLS + c;
        int own_height = exists && col < arguments.cols ? height : 0;
        const Scalar* entry = &source(rows.top + lane, col);
        UNROLL for (int r = 0; r < ROWS; r++) {
            columns[c][r] = r * LANES + lane < own_height ? entry[r * row_step] : scalar(0);
        }
    }

    // Phase 2: reflect them. The next reflector is on its way from memory while this one is applied.
    bool is_adjoint = arguments.op != Op::Plain;
    auto reflector_at = [&](int step) {
        return is_adjoint ? min(step, steps - 1) : max(steps - 1 - step, 0);
    };
    Scalar v[2][ROWS];
    Scalar tau[2];
    reflectors.load(reflector_at(0), v[0], tau[0]);
    NO_UNROLL for (int first = 0; first < steps; first += 2) {
        UNROLL for (int turn = 0; turn < 2; turn++) {
            if (first + turn == steps) break;
            reflectors.load(reflector_at(first + turn + 1), v[1 - turn], tau[1 - turn]);
            reflect<LANES, 0, 0>(columns, v[turn], is_adjoint ? conjugated(tau[turn]) : tau[turn], false);
        }
    }

    // Phase 3: store them.
    Submatrix out(arguments.out, matrix);
    UNROLL for (int c = 0; c < COLS; c++) {
        u64 col = group * COLS + c;
        int own_height = exists && col < arguments.cols ? height : 0;
        Scalar* entry = &out(rows.top + lane, col);
        UNROLL for (int r = 0; r < ROWS; r++) {
            if (r * LANES + lane < own_height) entry[r * row_step] = columns[c][r];
        }
    }
}
