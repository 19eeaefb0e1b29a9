// The Cholesky factor of large matrices, or its leading columns, in place and in one launch.
//
// A block takes a tile of 64 by 64 entries. It subtracts each earlier panel of 16 columns as soon as other
// blocks have published that, and then solves for its own four panels and publishes each. A pivot that is not
// positive leaves NaN.
//
// A block waits for others, which is safe only if those have started. Each block therefore takes its tile
// from an atomic counter when it starts, and waits only for earlier tiles.
//
//   RESIDENT_BLOCKS  The blocks that should fit on a multiprocessor.
//
// `TilesArguments` is defined in by_tiles.rs.
#include "arguments.cuh"
#include "progress.cuh"
#include "submatrix.cuh"
#include "vector.cuh"

constexpr int TILE = 64;
constexpr int PANEL = 16;
constexpr int PANELS = TILE / PANEL;
constexpr int THREADS = 256;
// Each counter has a line of the cache, since many blocks poll it.
constexpr int COUNTER_PITCH = 32;

// A panel's part in the rows of one tile. A thread reads four entries of each column.
struct Panel {
    Vector vectors[PANEL][TILE / VECTOR];

    INLINE Scalar& operator()(int place, int col) { return vectors[col][place / VECTOR].at[place % VECTOR]; }

    // Sixteen threads share a column. This is the row of entry `turn` of thread number `sharer` among them.
    static INLINE int place_of(int sharer, int turn) {
        return (turn / VECTOR * 16 + sharer) * VECTOR + turn % VECTOR;
    }

    INLINE void read(Scalar (&entries)[4], int sharer, int col) {
        UNROLL for (int first = 0; first < 4; first += VECTOR) {
            Vector vector = vectors[col][place_of(sharer, first) / VECTOR];
            UNROLL for (int at = 0; at < VECTOR; at++) entries[first + at] = vector.at[at];
        }
    }
};

struct Memory {
    // The panel in this tile's rows, before and after it is solved for.
    Panel unsolved;
    Panel own;
    // Its conjugate in the rows of the diagonal tile, which lie in the order of `mirrored_place`.
    Panel mirrored;
};

extern __shared__ Memory memory[];

// In this order, a thread's four entries are its own column of each panel of the tile.
INLINE int mirrored_place(int row) { return Panel::place_of(row % PANEL, row / PANEL); }

// A thread has four rows, and one column of each panel.
typedef Scalar Entries[PANELS][4];

INLINE int own_row(int turn) { return Panel::place_of(threadIdx.x % 16, turn); }
INLINE int own_col() { return threadIdx.x / 16; }

// Subtracts the staged panel's product from the tile's panels from `first` on.
INLINE void subtract_panel(Entries& entries, int first) {
    UNROLL for (int term = 0; term < PANEL; term++) {
        Scalar left[4], right[PANELS];
        memory->own.read(left, threadIdx.x % 16, term);
        memory->mirrored.read(right, own_col(), term);
        UNROLL for (int panel = 0; panel < PANELS; panel++) {
            UNROLL for (int turn = 0; turn < 4 && panel >= first; turn++) entries[panel][turn] =
                minus_product(entries[panel][turn], left[turn], right[panel]);
        }
    }
}

class Tile {
    Submatrix l;
    int rows;
    u32* progress;
    // These count tiles.
    int down;
    int across;
    Entries entries;

    INLINE bool is_diagonal() const { return down == across; }
    INLINE u32* progress_of(int tile_row) const { return progress + tile_row * COUNTER_PITCH; }

    // Waits until these two rows of tiles have finished more than `panels`, and returns how many they have.
    INLINE int await(int one, int other, int panels) const {
        __shared__ int finished;
        // No thread still reads the last count, or the staged panels.
        __syncthreads();
        if (threadIdx.x < 2) {
            int count;
            do
                count = read_progress(progress_of(threadIdx.x == 0 ? one : other));
            while (count <= panels);
            count = min(count, __shfl_xor_sync(3, count, 1));
            if (threadIdx.x == 0) finished = count;
        }
        __syncthreads();
        return finished;
    }

    // A thread loads one row of a finished panel, in every fourth column.
    INLINE void load(Scalar (&loaded)[4], int tile_row, int panel) const {
        int row = tile_row * TILE + threadIdx.x % TILE;
        UNROLL for (int turn = 0; turn < 4; turn++) loaded[turn] =
            row < rows ? l(row, panel * PANEL + threadIdx.x / TILE + 4 * turn) : scalar(0);
    }

    INLINE void stage_mirrored(const Scalar (&loaded)[4]) const {
        UNROLL for (int turn = 0; turn < 4; turn++) memory->mirrored(
            mirrored_place(threadIdx.x % TILE), threadIdx.x / TILE + 4 * turn) = conjugated(loaded[turn]);
    }

    INLINE void subtract_earlier_panels() {
        // A few panels at a time have sums of their own, which keeps the chains of roundings short.
        constexpr int RUN = 2 * PANELS;
        Scalar own[4], mirrored[4];
        // These count the earlier panels: all of them, those known to be published, and those read so far.
        int count = across * PANELS, finished = 0, loaded = 0;
        auto load_next = [&] {
            load(own, down, loaded);
            load(mirrored, across, loaded++);
        };
        NO_UNROLL for (int first = 0; first < count; first += RUN) {
            Entries sums = {};
            NO_UNROLL for (int panel = first; panel < min(first + RUN, count); panel++) {
                if (panel == finished) finished = min(await(down, across, panel), count);
                if (panel == loaded) load_next();
                // No thread still reads the last panel.
                __syncthreads();
                UNROLL for (int turn = 0; turn < 4; turn++)
                    memory->own(threadIdx.x % TILE, threadIdx.x / TILE + 4 * turn) = own[turn];
                stage_mirrored(mirrored);
                __syncthreads();
                if (loaded < finished) load_next();
                subtract_panel(sums, 0);
            }
            UNROLL for (int at = 0; at < 4 * PANELS; at++) entries[at / 4][at % 4] =
                entries[at / 4][at % 4] + sums[at / 4][at % 4];
        }
    }

    INLINE void store(int row, int col, Scalar entry) const {
        int whole_row = down * TILE + row, whole_col = across * TILE + col;
        memory->own(row, col % PANEL) = entry;
        if (whole_row < rows && whole_col <= whole_row) l(whole_row, whole_col) = entry;
    }

    // Half of each warp factors the panel's top square, so that the other half can solve 16 rows below it
    // without a barrier.
    INLINE void factor_panel(int panel) const {
        int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
        int row = lane < PANEL ? panel * PANEL + lane : (panel + warp) * PANEL + lane;
        if (warp > 0 && panel + warp + 1 >= PANELS) return;
        Scalar x[PANEL];
        UNROLL for (int col = 0; col < PANEL; col++) x[col] = memory->unsolved(min(row, TILE - 1), col);
        UNROLL for (int col = 0; col < PANEL; col++) {
            Real pivot = shuffled_part<32>(real_part(x[col]), col);
            Real scale = rsqrt(pivot), root = pivot * scale;
            // A Newton step for each makes them as accurate as a root and a division, in half the time.
            Real exact_root = fma(fma(-root, root, pivot), scale / 2, root);
            if (!DOUBLE) scale = fma(fma(-root, scale, Real(1)), scale / 2, scale);
            Scalar entry = x[col] * scale;
            UNROLL for (int later = col + 1; later < PANEL; later++) x[later] =
                minus_product(x[later], entry, conjugated(shuffled<32>(x[col], later) * scale));
            x[col] = lane == col ? scalar(exact_root) : entry;
        }
        if (row >= TILE || (warp > 0 && lane < PANEL)) return;
        UNROLL for (int col = 0; col < PANEL; col++) {
            store(row, panel * PANEL + col, x[col]);
            memory->mirrored(mirrored_place(row), col) = conjugated(x[col]);
        }
    }

    // A thread solves each row.
    INLINE void solve_panel(int panel) const {
        if (threadIdx.x >= TILE) return;
        auto coefficient = [&](int row, int col) {
            return memory->mirrored(mirrored_place(panel * PANEL + row), col);
        };
        Real own_scale = 1 / real_part(coefficient(threadIdx.x % PANEL, threadIdx.x % PANEL));
        Scalar x[PANEL];
        UNROLL for (int col = 0; col < PANEL; col++) x[col] = memory->unsolved(threadIdx.x, col);
        UNROLL for (int col = 0; col < PANEL; col++) {
            x[col] = x[col] * shuffled_part<32>(own_scale, col);
            UNROLL for (int later = col + 1; later < PANEL; later++) x[later] =
                minus_product(x[later], x[col], coefficient(later, col));
        }
        UNROLL for (int col = 0; col < PANEL; col++) store(threadIdx.x, panel * PANEL + col, x[col]);
    }

    // The last warp waits for the stores, since it solves no rows.
    INLINE void publish(int panels) const {
        if (threadIdx.x == THREADS - 1) publish_progress(progress_of(down), across * PANELS + panels);
    }

public:
    // The tiles go column by column, and those of all matrices side by side.
    INLINE Tile(const TilesArguments& arguments, u32 number)
        : l(arguments.l, number % arguments.batch), rows(arguments.rows) {
        int height = (rows + TILE - 1) / TILE;
        progress = arguments.counters + (1 + u64(number % arguments.batch) * height) * COUNTER_PITCH;
        // Each column of tiles starts on the diagonal, and so is one shorter than the last.
        for (down = number / arguments.batch, across = 0; down >= height; across++)
            down -= height - across - 1;
        UNROLL for (int at = 0; at < 4 * PANELS; at++) {
            int row = down * TILE + own_row(at % 4), col = across * TILE + at / 4 * PANEL + own_col();
            entries[at / 4][at % 4] = row < rows && col <= row ? l(row, col) : scalar(row == col);
        }
    }

    INLINE void factor() {
        subtract_earlier_panels();
        int finished = 0;
        NO_UNROLL for (int panel = 0; panel < PANELS; panel++) {
            UNROLL for (int at = 0; at < PANELS; at++) {
                UNROLL for (int turn = 0; turn < 4 && at == panel; turn++)
                    memory->unsolved(own_row(turn), own_col()) = entries[at][turn];
            }
            if (!is_diagonal()) {
                int whole_panel = across * PANELS + panel;
                if (whole_panel >= finished) finished = await(across, across, whole_panel);
                Scalar mirrored[4];
                load(mirrored, across, whole_panel);
                // No thread still reads the last panel.
                __syncthreads();
                stage_mirrored(mirrored);
            }
            __syncthreads();
            // All others wait for the diagonal, which therefore publishes a panel while it factors the next.
            if (is_diagonal() && panel > 0) publish(panel);
            if (is_diagonal()) {
                factor_panel(panel);
            } else {
                solve_panel(panel);
            }
            // All threads read the solved panel.
            __syncthreads();
            if (!is_diagonal() || panel == PANELS - 1) publish(panel + 1);
            // This also updates finished panels, which is harmless and keeps the indices of the registers
            // constant.
            if (panel < PANELS - 1) subtract_panel(entries, 1);
        }
    }
};

KERNEL void __launch_bounds__(THREADS, RESIDENT_BLOCKS) factor_tiles(TilesArguments arguments) {
    __shared__ u32 number;
    if (threadIdx.x == 0) number = atomicAdd(arguments.counters, 1);
    __syncthreads();
    Tile(arguments, number).factor();
}
