// Factors tiles by Householder's unblocked method, as LAPACK's geqr2 does. A tile is a whole small matrix, or
// some rows of a panel; tree.rs describes how those make up a large factorisation.
//
// The threads of a tile form TEAMS teams of LANES neighbouring lanes, and hold it in registers. The teams
// take the columns in turn, and the lanes of a team take the rows in turn. In each step, the team that owns
// the column makes its reflector and publishes it in shared memory. Then every team reflects its own columns.
//
// A tile with more than 32 threads has a block to itself. Smaller tiles share a warp, and pass through shared
// memory on their way in and out, which keeps the accesses to global memory contiguous. A tile that shares a
// warp has all the rows of its matrix.
//
//   LANES    The lanes of a team: a power of two up to 32.
//   ROWS     The rows that one lane holds.
//   TEAMS    The teams of a tile: a power of two.
//   COLS     The columns that one team holds.
//   THREADS  The threads of a block.
//   EXACT_ROWS, EXACT_COLS, EXACT_A_COLS
//            The extents of whole matrices that share a warp, or 0 to take them from the arguments. Exact
//            ones turn the offsets of the copies into constants. The matrices of `a` and `out` are then
//            packed.
//
// `FactorTileArguments` is defined in tile.rs.
#include "arguments.cuh"
#include "async_copy.cuh"
#include "early_launch.cuh"
#include "group.cuh"
#include "reflector.cuh"
#include "reflector_tile.cuh"
#include "staging.cuh"
#include "status.cuh"
#include "submatrix.cuh"

constexpr int GROUP_SIZE = LANES * TEAMS;
constexpr int MOST_STEPS = LANES * ROWS < TEAMS * COLS ? LANES * ROWS : TEAMS * COLS;
constexpr bool IS_EXACT = EXACT_ROWS > 0;
constexpr bool IS_IN_WARP = GROUP_SIZE <= 32;
// The tiles that share a warp, and the threads of them all.
constexpr int NEIGHBOURS = IS_IN_WARP ? 32 / GROUP_SIZE : 1;
constexpr int SHARERS = NEIGHBOURS * GROUP_SIZE;

// The steps run as several loops of this many. Each loop leaves out the rows and columns that are finished,
// and knows which of a team's columns it factors.
// A large tile has longer loops, since each takes long to compile.
constexpr int SHORTEST_STAGE = COMPLEX && MOST_STEPS > 64 ? 16 : MOST_STEPS > 40 ? 8 : 4;
constexpr int LONGEST_STAGE = LANES > SHORTEST_STAGE ? LANES : SHORTEST_STAGE;
constexpr int STAGE = TEAMS < LONGEST_STAGE ? TEAMS : LONGEST_STAGE;

// With these odd factors, the lanes of a warp find their entries in different banks.
constexpr int PITCH = LANES * (ROWS | 1);
constexpr int STRIDE = GROUP_SIZE * ((ROWS | 1) * COLS | 1);
typedef Staging<PITCH, STRIDE, NEIGHBOURS, IS_EXACT> Staged;

// A lane moves its rows of a reflector 16 bytes at a time.
constexpr int CHUNK_ROWS = 16 / sizeof(Scalar);
constexpr int CHUNKS = (ROWS + CHUNK_ROWS - 1) / CHUNK_ROWS;
struct alignas(16) Chunk {
    Scalar rows[CHUNK_ROWS];
};

// Even and odd steps publish in separate buffers. So an owner may write the next reflector while a slower
// team still reads this one, and one barrier for each step is enough.
struct Shared {
    Chunk reflectors[2][TEAMS > 1 ? CHUNKS : 1][TEAMS > 1 ? NEIGHBOURS * LANES : 1];
    Scalar taus[NEIGHBOURS * MOST_STEPS];
    Scalar staged[IS_IN_WARP ? NEIGHBOURS * STRIDE : 1];
};

INLINE void sync_sharers() {
    if (IS_IN_WARP) {
        __syncwarp();
    } else {
        __syncthreads();
    }
}

// One thread's share of a tile.
struct Factoring {
    const FactorTileArguments& arguments;
    Shared& shared;
    int lane;
    int team;
    int neighbour;
    // The first neighbour's matrix, and how many of the neighbours exist. The others compute on zeros.
    u64 first_matrix;
    u32 existing_neighbours;
    // The tile's position among those of its matrix.
    u64 tile;
    Scalar values[COLS][ROWS];

    INLINE int row(int r) const { return r * LANES + lane; }
    INLINE int col(int c) const { return c * TEAMS + team; }
    INLINE int steps() const { return IS_EXACT ? min(EXACT_ROWS, EXACT_COLS) : arguments.pass.steps; }
    INLINE Scalar& tau(int k) const { return shared.taus[neighbour * steps() + k]; }
    INLINE Scalar& staged(int r, int c) const {
        Scalar* own = shared.staged + (neighbour * STRIDE + team * PITCH + lane);
        return own[c * TEAMS * PITCH + r * LANES];
    }

    // The extents of a tile that shares a warp.
    INLINE u32 rows() const { return IS_EXACT ? EXACT_ROWS : arguments.pass.rows; }
    INLINE u32 cols() const { return IS_EXACT ? EXACT_COLS : arguments.cols; }
    INLINE u32 a_cols() const { return IS_EXACT ? EXACT_A_COLS : arguments.a_cols; }

    INLINE void load_through_shared_memory() {
        auto load = [&](SubmatrixBatch matrices, u32 stride, u32 first_col, u32 end_col) {
            Staged::for_each(
                shared.staged + first_col * PITCH, Submatrix(matrices, first_matrix).corner, stride,
                existing_neighbours, rows(), end_col - first_col,
                [](bool exists, Scalar* staged, const Scalar* stored) { fetch_if(exists, staged, stored); });
        };
        load(arguments.a, IS_EXACT ? rows() * a_cols() : arguments.a.stride, 0, a_cols());
        if (cols() > a_cols()) load(arguments.b, arguments.b.stride, a_cols(), cols());
        await_fetches();
        // Each lane reads entries that other lanes have copied.
        __syncwarp();
        UNROLL for (int c = 0; c < COLS; c++) {
            bool has_column = neighbour < existing_neighbours && col(c) < cols();
            UNROLL for (int r = 0; r < ROWS; r++) {
                // Reading an entry that nothing has written costs less than a branch round it.
                Scalar value = staged(r, c);
                values[c][r] = has_column & (row(r) < rows()) ? value : scalar(0);
            }
        }
    }

    INLINE void store_through_shared_memory(u32 height) const {
        UNROLL for (int c = 0; c < COLS; c++) {
            UNROLL for (int r = 0; r < ROWS; r++) { staged(r, c) = values[c][r]; }
        }
        // Each lane copies entries that other lanes have written.
        __syncwarp();
        auto store = [](bool exists, const Scalar* staged, Scalar* stored) {
            if (exists) *stored = *staged;
        };
        u32 stride = IS_EXACT ? height * cols() : arguments.out.stride;
        Staged::for_each(shared.staged, Submatrix(arguments.out, first_matrix).corner, stride,
                         existing_neighbours, height, cols(), store);
    }

    // The rows of the tile that this lane may touch in its `c`-th column.
    INLINE int height_of(const TileRows& rows, int c) const {
        return col(c) < arguments.cols && rows.has(lane, col(c)) ? rows.height : 0;
    }

    INLINE void load_directly() {
        TileRows rows(arguments.pass, tile);
        Submatrix a(arguments.a, first_matrix);
        Submatrix b(arguments.b, first_matrix);
        UNROLL for (int c = 0; c < COLS; c++) {
            int height = height_of(rows, c);
            const Scalar* column =
                col(c) < arguments.a_cols ? &a(0, col(c)) : &b(0, col(c) - arguments.a_cols);
            column += rows.top + lane;
            UNROLL for (int r = 0; r < ROWS; r++) {
                values[c][r] = row(r) < height ? column[r * rows.step_for(LANES)] : scalar(0);
            }
        }
    }

    INLINE void store_directly() const {
        TileRows rows(arguments.pass, tile);
        if (arguments.output == Output::Triangle) {
            rows.top = tile * arguments.cols;
            rows.height = arguments.cols;
        }
        Submatrix out(arguments.out, first_matrix);
        UNROLL for (int c = 0; c < COLS; c++) {
            int height = height_of(rows, c);
            Scalar* column = &out(rows.top + lane, col(c));
            UNROLL for (int r = 0; r < ROWS; r++) {
                if (row(r) < height) column[r * rows.step_for(LANES)] = values[c][r];
            }
        }
    }

    INLINE void store_taus() const {
        Scalar* taus = arguments.taus + first_matrix * arguments.tau_stride + tile * steps();
        // The taus of neighbours lie one after another, since each of their matrices has just one pass.
        NO_UNROLL for (u32 at = threadIdx.x % SHARERS; at < existing_neighbours * steps(); at += SHARERS) {
            taus[at] = shared.taus[at];
        }
    }

    // A lane's rows before TOP are finished in the stage that starts at step FIRST. Its rows from BELOW on
    // are under the diagonal in all steps of that stage.
    template <int FIRST> static constexpr int TOP = FIRST / LANES;
    template <int FIRST> static constexpr int BELOW = (FIRST + STAGE + LANES - 1) / LANES;

    // Whether this lane's `r`-th row is on or under the diagonal in column k.
    template <int FIRST> INLINE bool is_unfinished(int r, int k) const {
        return r >= BELOW<FIRST> || row(r) >= k;
    }

    template <int FIRST> INLINE Real sum_of_squares(const Scalar (&column)[ROWS], int k) const {
        // Two sums halve the chain of dependent instructions.
        Real sums[2] = {0, 0};
        UNROLL for (int r = TOP<FIRST>; r < ROWS; r++) {
            sums[r % 2] = plus_square(sums[r % 2], is_unfinished<FIRST>(r, k) ? column[r] : scalar(0));
        }
        return sum_across<LANES>(sums[0] + sums[1]);
    }

    // Turns column k into R and v, and gives v and τ. A whole warp calls this. The other teams multiply their
    // own columns by 1, and their results do not count.
    template <int FIRST> INLINE Scalar make_reflector(int k, bool is_owner, Scalar (&v)[ROWS]) {
        Scalar(&column)[ROWS] = values[FIRST / TEAMS];
        Scalar alpha = column[TOP<FIRST>];
        UNROLL for (int r = TOP<FIRST> + 1; r < min(BELOW<FIRST>, ROWS); r++) {
            if (row(r) == k) alpha = column[r];
        }
        alpha = shuffled<LANES>(alpha, k % LANES);
        Real squares = sum_of_squares<FIRST>(column, k);

        Real unscaling = 1;
        if (__builtin_expect(__any_sync(WHOLE_WARP, is_owner && !are_squares_in_range(squares)), 0)) {
            Real factor = is_owner ? rescuing_factor(squares) : 1;
            UNROLL for (int r = TOP<FIRST>; r < ROWS; r++) {
                if (is_unfinished<FIRST>(r, k)) column[r] = column[r] * factor;
            }
            alpha = alpha * factor;
            squares = sum_of_squares<FIRST>(column, k);
            unscaling = 1 / factor;
        }

        Reflector reflector(alpha, squares);
        Scalar scale = is_owner ? reflector.scale : scalar(1);
        UNROLL for (int r = 0; r < ROWS; r++) {
            bool is_below = r >= BELOW<FIRST> || (r >= TOP<FIRST> && row(r) > k);
            bool is_diagonal = r >= TOP<FIRST> && r < BELOW<FIRST> && row(r) == k;
            if (is_below) column[r] = column[r] * scale;
            v[r] = is_below ? column[r] : scalar(is_diagonal);
            if (is_diagonal && is_owner) column[r] = scalar(reflector.beta * unscaling);
        }
        return reflector.tau;
    }

    template <int FIRST> INLINE void publish(int k, const Scalar (&v)[ROWS]) const {
        UNROLL for (int at = TOP<FIRST> / CHUNK_ROWS; at < CHUNKS; at++) {
            Chunk chunk;
            UNROLL for (int r = 0; r < CHUNK_ROWS; r++) {
                chunk.rows[r] = v[min(at * CHUNK_ROWS + r, ROWS - 1)];
            }
            shared.reflectors[k % 2][at][neighbour * LANES + lane] = chunk;
        }
    }

    template <int FIRST> INLINE void read_published(int k, Scalar (&v)[ROWS]) const {
        UNROLL for (int at = TOP<FIRST> / CHUNK_ROWS; at < CHUNKS; at++) {
            Chunk chunk = shared.reflectors[k % 2][at][neighbour * LANES + lane];
            UNROLL for (int r = 0; r < CHUNK_ROWS; r++) {
                if (at * CHUNK_ROWS + r < ROWS) v[at * CHUNK_ROWS + r] = chunk.rows[r];
            }
        }
    }

    template <int FIRST> INLINE void step(int k) {
        int owner = k % TEAMS;
        Scalar v[ROWS];
        Scalar own_tau;
        if (IS_IN_WARP || owner * LANES / 32 == threadIdx.x / 32) {
            bool is_owner = (LANES == 32 && !IS_IN_WARP) || team == owner;
            own_tau = make_reflector<FIRST>(k, is_owner, v);
            if (is_owner && lane == 0) tau(k) = own_tau;
            if (TEAMS > 1 && is_owner) publish<FIRST>(k, v);
        }
        if (TEAMS > 1) {
            // The reflector must be complete before the other teams read it.
            sync_sharers();
            read_published<FIRST>(k, v);
            own_tau = tau(k);
        }
        // With one team, the column of this step is always finished.
        constexpr int FIRST_COL = FIRST / TEAMS + (TEAMS == 1);
        reflect<LANES, TOP<FIRST>, FIRST_COL>(values, v, conjugated(own_tau), TEAMS > 1 && team <= owner);
    }

    // Runs the stage that starts at step FIRST, and then the later ones.
    template <int FIRST> INLINE void run_steps() {
        NO_UNROLL for (int k = FIRST; k < min(FIRST + STAGE, steps()); k++) { step<FIRST>(k); }
        if constexpr (FIRST + STAGE < MOST_STEPS) run_steps<FIRST + STAGE>();
    }

    INLINE void clear_below_diagonal() {
        UNROLL for (int c = 0; c < COLS; c++) {
            UNROLL for (int r = 0; r < ROWS; r++) {
                if (row(r) > col(c)) values[c][r] = scalar(0);
            }
        }
    }

    // NaN or infinity in the input leaves one of them in the factors, and so does an overflow.
    INLINE void report_outcome() {
        Real taint = 0;
        UNROLL for (int c = 0; c < COLS; c++) {
            UNROLL for (int r = 0; r < ROWS; r++) { taint = tainted(taint, values[c][r]); }
        }
        bool has_failed = IS_IN_WARP ? Lanes::in_step(SHARERS > 32 ? 32 : GROUP_SIZE).any(taint != 0)
                                     : __syncthreads_or(taint != 0);
        if (lane == 0 && team == 0 && neighbour < existing_neighbours)
            report(arguments.outcomes, first_matrix + neighbour, has_failed ? Code::NotFinite : Code::Ok);
        if (__builtin_expect(!has_failed, 1)) return;
        UNROLL for (int c = 0; c < COLS; c++) {
            UNROLL for (int r = 0; r < ROWS; r++) { values[c][r] = not_a_number(); }
        }
    }
};

KERNEL void __launch_bounds__(THREADS) factor_tile(FactorTileArguments arguments) {
    __shared__ Shared storage[THREADS / SHARERS];
    int thread = threadIdx.x % GROUP_SIZE;
    int neighbour = threadIdx.x % SHARERS / GROUP_SIZE;
    u64 first_matrix = IS_IN_WARP ? thread_index() / 32 * NEIGHBOURS : blockIdx.x / u32(arguments.pass.tiles);
    u64 tile = IS_IN_WARP ? 0 : blockIdx.x % u32(arguments.pass.tiles);
    if (first_matrix >= arguments.batch) return;
    u32 existing_neighbours = min(arguments.batch - first_matrix, u64(NEIGHBOURS));
    Factoring factoring = {arguments,           storage[threadIdx.x / SHARERS],
                           thread % LANES,      thread / LANES,
                           neighbour,           first_matrix,
                           existing_neighbours, tile};

    // Phase 1: load the tile into registers, with zeros around it.
    await_earlier_kernel();
    if constexpr (IS_IN_WARP) {
        factoring.load_through_shared_memory();
    } else {
        factoring.load_directly();
    }

    // Phase 2: factor one column after another.
    factoring.run_steps<0>();
    admit_next_kernel();

    // Phase 3: store the results.
    bool is_triangle = arguments.output == Output::Triangle;
    if (is_triangle) factoring.clear_below_diagonal();
    if (arguments.output == Output::CheckedFactors) factoring.report_outcome();
    if constexpr (!IS_IN_WARP) {
        factoring.store_directly();
    } else if (is_triangle) {
        factoring.store_through_shared_memory(factoring.cols());
    } else {
        factoring.store_through_shared_memory(factoring.rows());
    }
    if (!is_triangle) factoring.store_taus();
}
