// Factors one panel of a blocked elimination: up to WIDTH neighbouring columns of a matrix, by unblocked
// Gaussian or Gauss-Jordan elimination with partial pivoting. mod.rs describes the whole method.
//
// For LU, the panel is the rows from the diagonal down, and becomes L and U as in LAPACK's getf2. For
// Gauss-Jordan it is all n rows, and becomes the multipliers M that update.cu applies to other columns.
// The multipliers among the panel's own pivot rows form a unit lower triangle, which moves out to `lower`.
//
// One block, or one cluster of blocks, takes one matrix. A thread holds ROWS rows of the panel in registers.
// The rows stay with their threads while the steps run: a swap only exchanges the `positions` of two rows,
// which say where they belong, and the rows move there once at the end. Each step stores its finished
// column and shifts the others one register to the left, so the pivot column is always the first. That
// makes the steps a short loop, which fits the instruction cache.
//
// The pivot search has three levels. Each warp offers its best row in shared memory. Each block picks the
// best of its warps' offers. In a cluster, each block then sends that to all blocks, which pick again.
//
//   METHOD       Method::Lu or Method::GaussJordan.
//   WIDTH        The most columns of a panel, at most 32.
//   ROWS         The rows that one thread holds.
//   THREADS      The most threads of a block.
//   MOST_BLOCKS  The most blocks of a cluster, or 1 for none.
//   STAGES       The steps run as this many loops, each of which leaves out the columns that are finished.
//
// `PanelArguments` and `Method` are defined in steps.rs.
#include "arguments.cuh"
#include "early_launch.cuh"
#include "pivots.cuh"
#include "status.cuh"
#include "submatrix.cuh"

#define COMPILER_VERSION (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__)
#define HAS_CLUSTERS (__CUDA_ARCH__ >= 900 && COMPILER_VERSION >= 1201 && MOST_BLOCKS > 1)
#if HAS_CLUSTERS
#include "cluster.cuh"
#endif

constexpr bool IS_JORDAN = METHOD == Method::GaussJordan;
// The position of a row beyond the end of the matrix.
constexpr int NO_ROW = -1;

// A row that is offered as a step's pivot. It is sent between blocks in pieces of 16 bytes.
struct alignas(16) Offer {
    PivotKey key;
    int position;
    // The `Code` that the matrix gets if this is the pivot.
    u32 outcome;
    // The row's unfinished columns. The first holds the pivot's reciprocal, or 1 if the pivot is unusable.
    alignas(16) Scalar row[WIDTH];
};

// Even and odd steps have separate offers and mailboxes. So a thread may write the next step's offer while
// a slower one still reads this step's, and one barrier for each step is enough.
struct Shared {
    Offer of_warps[2][THREADS / 32];
    // The rows of this block that move at the end. A swap moves two rows, and there are WIDTH swaps.
    int move_count;
    int move_sources[2 * WIDTH];
    int move_targets[2 * WIDTH];
    Scalar moving_values[2 * WIDTH * WIDTH];
#if HAS_CLUSTERS
    Offer of_blocks[2][MOST_BLOCKS];
    Mailbox mailboxes[2];
#endif
};

// The best of up to 32 offers. Every warp works it out for itself, with a lane for each offer.
INLINE const Offer& best_of(const Offer* offers, u32 count) {
    u32 lane = threadIdx.x % 32;
    PivotKey key = lane < count ? offers[lane].key : NO_CANDIDATE;
    return offers[PivotSearch<32, 32>(key, lane).winner()];
}

// The same shared memory, through an address that the compiler cannot derive. It would otherwise read a
// slow special register to derive the address again at every step.
INLINE Shared& kept_in_register(Shared& shared) {
    u32 address = __shfl_sync(WHOLE_WARP, u32(__cvta_generic_to_shared(&shared)), 0);
    return *static_cast<Shared*>(__cvta_shared_to_generic(address));
}

// Stops the compiler from putting off a value's computation until the branch that uses it.
INLINE void compute_here(Scalar& value) {
    Real re = real_part(value);
    Real im = imaginary_part(value);
#if DOUBLE
    asm volatile("" : "+d"(re), "+d"(im));
#else
    asm volatile("" : "+f"(re), "+f"(im));
#endif
    value = scalar(re, im);
}

// One thread's share of the panel.
struct Panel {
    Shared& shared;
    Submatrix target;
    // The panel's first column within the matrix, which is also the row of its first pivot.
    int first;
    int width;
    // The blocks that share the matrix, and this block's position among them.
    int blocks;
    int block;
    // This thread's rows start at `top`, and are `spacing` apart.
    int top;
    int spacing;

    // This thread's first row in the column that the next step finishes.
    Scalar* finished_column;
    // The first failure of any step. It is the same in all threads.
    u32 outcome;
    // Where each of this thread's rows belongs after the swaps so far.
    int positions[ROWS];
    Scalar values[ROWS][WIDTH];
    // For Gauss-Jordan, the reciprocal of a row's pivot once it has one, and 1 before that. A pivot row is
    // never divided in its registers; its multipliers are scaled by this as they are stored.
    Scalar scales[ROWS];
    // Thread k keeps the pivot's position for step k, which spares the steps a store to global memory.
    int recorded_pivot;
    // For Gauss-Jordan, thread k also keeps that pivot's reciprocal, for the screen.
    Scalar recorded_scale;

    // The row of the matrix that this thread's `r`-th row was loaded from, and is stored to.
    INLINE int home(int r) const { return top + r * spacing; }

    INLINE void load(Submatrix source, int n, int* origins) {
        UNROLL for (int r = 0; r < ROWS; r++) {
            positions[r] = home(r) < n ? home(r) : NO_ROW;
            scales[r] = scalar(1);
            // An inversion's first panel starts the record of where each row came from.
            if (IS_JORDAN && first == 0 && positions[r] >= 0) origins[positions[r]] = positions[r];
        }
        // The columns past `width` repeat the last one, which needs no test, and are never stored.
        Scalar* column = &source(top, 0);
        UNROLL for (int c = 0; c < WIDTH; c++) {
            UNROLL for (int r = 0; r < ROWS; r++) {
                if (positions[r] >= 0) values[r][c] = column[r * spacing];
            }
            if (c + 1 < width) column += source.pitch;
        }
    }

    INLINE void prepare_shared_memory() {
        if (threadIdx.x == 0) shared.move_count = 0;
#if HAS_CLUSTERS
        if (blocks > 1) {
            // Each mailbox is opened by its own instruction, since sanitizers track one barrier for each.
            if (threadIdx.x == 0) {
                shared.mailboxes[0].open();
                shared.mailboxes[1].open();
            }
            // No block may send a message before all blocks have started and opened their mailboxes.
            sync_cluster();
        }
#endif
    }

    INLINE void clear(Submatrix source) const {
        NO_UNROLL for (int c = 0; c < width; c++) {
            UNROLL for (int r = 0; r < ROWS; r++) {
                if (positions[r] >= 0) source(home(r), c) = scalar(0);
            }
        }
    }

    // The first level of the search for step k: the lane with the warp's best row writes the warp's offer.
    template <int LIVE> INLINE void offer_best_of_warp(int k) {
        u32 lane = threadIdx.x % 32;
        Candidate candidate;
        UNROLL for (int r = 0; r < ROWS; r++) {
            candidate.consider(positions[r] >= first + k, values[r][0], r);
        }
        PivotSearch<32, 32> search(candidate.key(), lane);
        // Every lane inverts its own candidate while the search is under way.
        u32 verdict = equals(candidate.value, 0)   ? u32(Code::Singular)
                      : is_finite(candidate.value) ? u32(Code::Ok)
                                                   : u32(Code::NotFinite);
        Scalar scale = reciprocal(verdict == u32(Code::Ok) ? candidate.value : scalar(1));
        compute_here(scale);

        Offer& offer = shared.of_warps[k % 2][threadIdx.x / 32];
        bool wins = search.winner() == lane;
        UNROLL for (int r = 0; r < ROWS; r++) {
            if (!wins || candidate.row != r) continue;
            offer.key = candidate.key();
            offer.position = positions[r];
            offer.outcome = verdict;
            UNROLL for (int c = 0; c < LIVE; c++) { offer.row[c] = c == 0 ? scale : values[r][c]; }
        }
    }

#if HAS_CLUSTERS
    // The third level: sends this block's best offer to every block, and waits for all of theirs.
    template <int LIVE> INLINE const Offer& best_of_cluster(int k, const Offer& best_of_block) {
        constexpr int PIECES = 1 + (LIVE * sizeof(Scalar) + 15) / 16;
        Mailbox& mailbox = shared.mailboxes[k % 2];
        const uint4* pieces = reinterpret_cast<const uint4*>(&best_of_block);
        uint4* slot = reinterpret_cast<uint4*>(&shared.of_blocks[k % 2][block]);
        if (threadIdx.x == 0) mailbox.expect(blocks * PIECES * 16);
        NO_UNROLL for (u32 at = threadIdx.x; at < blocks * PIECES; at += blockDim.x) {
            u32 receiver = at / PIECES;
            u32 piece = at % PIECES;
            mailbox.send(receiver, slot + piece, pieces[piece]);
        }
        // Each mailbox serves every other step.
        mailbox.wait(k / 2);
        return best_of(shared.of_blocks[k % 2], blocks);
    }
#endif

    template <int LIVE> INLINE const Offer& find_pivot(int k) {
        offer_best_of_warp<LIVE>(k);
        // All warps' offers must be complete before any warp compares them.
        __syncthreads();
        const Offer& best_of_block = best_of(shared.of_warps[k % 2], blockDim.x / 32);
#if HAS_CLUSTERS
        if (blocks > 1) return best_of_cluster<LIVE>(k, best_of_block);
#endif
        return best_of_block;
    }

    // Step k, on the first LIVE columns: subtracts multiples of the pivot row, stores the finished column,
    // and swaps the pivot's position with the diagonal's.
    template <int LIVE> INLINE void step(int k) {
        const Offer& pivot = find_pivot<LIVE>(k);
        int pivot_position = pivot.position;
        int diagonal = first + k;
        if (outcome == u32(Code::Ok)) outcome = pivot.outcome;
        Scalar pivot_row[LIVE];
        UNROLL for (int c = 0; c < LIVE; c++) { pivot_row[c] = pivot.row[c]; }
        Scalar scale = pivot_row[0];

        UNROLL for (int r = 0; r < ROWS; r++) {
            // Gauss-Jordan also eliminates from the earlier pivot rows, which in LU are finished rows of U.
            bool is_pivot = positions[r] == pivot_position;
            bool stays = is_pivot || (!IS_JORDAN && positions[r] < diagonal);
            Scalar entry = values[r][0];
            Scalar multiplier = stays ? scalar(0) : entry * scale;
            UNROLL for (int c = 1; c < LIVE; c++) {
                values[r][c - 1] = minus_product(values[r][c], multiplier, pivot_row[c]);
            }

            if (positions[r] >= 0) {
                // The update subtracts M times the pivot rows from rows of zeros, so a multiplier of
                // -1 / pivot gives the pivot row divided by its pivot.
                Scalar entry_of_m = is_pivot ? -scale : multiplier * scales[r];
                Scalar entry_of_lu = stays ? entry : multiplier;
                finished_column[r * spacing] = IS_JORDAN ? entry_of_m : entry_of_lu;
            }
            if (is_pivot) scales[r] = scale;
            positions[r] = is_pivot ? diagonal : positions[r] == diagonal ? pivot_position : positions[r];
        }
        if (threadIdx.x == k) recorded_pivot = pivot_position;
        if (IS_JORDAN && threadIdx.x == k) recorded_scale = scale;
        finished_column += target.pitch;
    }

    // Runs the stage that starts at step FIRST, and then the later ones.
    template <int FIRST> INLINE void run_steps() {
        constexpr int END = FIRST + WIDTH / STAGES;
        NO_UNROLL for (int k = FIRST; k < min(END, width); k++) { step<WIDTH - FIRST>(k); }
        if constexpr (END < WIDTH) run_steps<END>();
    }

    // Lists this block's rows whose position has changed. Gauss-Jordan lists all pivot rows too, since part
    // of each goes to `lower`. It also fills `moving_origins` with the origin of each row that moves, and
    // with NO_ROW for the others.
    INLINE void list_moves(const int* origins, int (&moving_origins)[ROWS]) {
        UNROLL for (int r = 0; r < ROWS; r++) {
            int position = positions[r];
            bool has_moved = position != home(r);
            moving_origins[r] = IS_JORDAN && position >= 0 && has_moved ? origins[home(r)] : NO_ROW;
            bool is_split = IS_JORDAN && position < first + width;
            if (position < first || (!has_moved && !is_split)) continue;
            int move = atomicAdd(&shared.move_count, 1);
            shared.move_sources[move] = home(r);
            shared.move_targets[move] = position;
        }
    }

    // Reads the `count` values of the listed rows back from global memory, with eight loads in flight.
    INLINE void read_moving_rows(int count) {
        NO_UNROLL for (int start = threadIdx.x; start < count; start += 8 * blockDim.x) {
            Scalar held[8];
            UNROLL for (int pass = 0; pass < 8; pass++) {
                u32 at = min(start + pass * blockDim.x, count - 1);
                held[pass] = target(shared.move_sources[at / WIDTH], min(at % WIDTH, width - 1));
            }
            UNROLL for (int pass = 0; pass < 8; pass++) {
                u32 at = start + pass * blockDim.x;
                if (at < count) shared.moving_values[at] = held[pass];
            }
        }
    }

    // Writes those rows to their positions. Gauss-Jordan moves what lies left of a pivot out to `lower`.
    INLINE void write_moving_rows(int count, Submatrix lower) {
        NO_UNROLL for (u32 at = threadIdx.x; at < count; at += blockDim.x) {
            int position = shared.move_targets[at / WIDTH];
            int c = at % WIDTH;
            bool is_in_lower = IS_JORDAN && position < first + width && c < position - first;
            if (is_in_lower) lower(position - first, c) = shared.moving_values[at];
            if (c < width) target(position, c) = is_in_lower ? scalar(0) : shared.moving_values[at];
        }
    }

    // A barrier for all threads that share the matrix.
    INLINE void sync_matrix() const {
#if HAS_CLUSTERS
        if (blocks > 1) return sync_cluster();
#endif
        __syncthreads();
    }
};

KERNEL void __launch_bounds__(THREADS) panel(PanelArguments arguments) {
    __shared__ Shared storage;
    Shared& shared = kept_in_register(storage);
    await_earlier_kernel();

    int n = arguments.n;
    int first = arguments.first;
    int blocks = arguments.blocks;
    u64 matrix = blockIdx.x / blocks;
    Submatrix target(arguments.target, matrix);
    Submatrix source(arguments.source, matrix);
    Submatrix lower(arguments.lower, matrix);
    int* origins = arguments.origins + matrix * n;
    int block = blockIdx.x % blocks;
    int spacing = blocks * blockDim.x;
    int top = (IS_JORDAN ? 0 : first) + block * blockDim.x + threadIdx.x;
    Panel panel = {shared, target, first, arguments.width, blocks, block, top, spacing, &target(top, 0)};

    // Phase 1: load the rows into registers. An inversion that takes the panel out of the matrix leaves zeros
    // there, from which the update builds those columns of the inverse.
    panel.load(source, n, origins);
    panel.prepare_shared_memory();
    if (IS_JORDAN && source.corner != target.corner) panel.clear(source);

    // Phase 2: eliminate one column after another. Each row's results go to its home in the target.
    panel.run_steps<0>();
    admit_next_kernel();

    // Phase 3: record the first failure, and the swaps in LAPACK's form, which counts rows from 1.
    if (threadIdx.x == 0 && block == 0 && panel.outcome != u32(Code::Ok))
        fail(arguments.codes + matrix, Code(panel.outcome));
    if (threadIdx.x < panel.width && block == 0) {
        arguments.pivots[matrix * n + first + threadIdx.x] = panel.recorded_pivot + 1;
        if (IS_JORDAN) arguments.pivot_scales[matrix * n + first + threadIdx.x] = panel.recorded_scale;
    }

    // Phase 4: move the swapped rows from their homes to their positions, within the panel's columns.
    int moving_origins[ROWS];
    panel.list_moves(origins, moving_origins);
    // The list is complete, and so are this block's stores of the rows that it names.
    __syncthreads();
    int count = shared.move_count * WIDTH;
    panel.read_moving_rows(count);
    // A row's position is another row's home, maybe in another block. So all must read before any writes.
    panel.sync_matrix();
    UNROLL for (int r = 0; r < ROWS; r++) {
        if (moving_origins[r] >= 0) origins[panel.positions[r]] = moving_origins[r];
    }
    panel.write_moving_rows(count, lower);
}
