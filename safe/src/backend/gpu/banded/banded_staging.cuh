// What a block of banded_in_parts.cu keeps in shared memory: first its rows, then its pivots' equations, and
// last its solutions.
#pragma once
#include "async_copy.cuh"
#include "banded_tree.cuh"

// A row that a lane moves between global and shared memory. Each lane owns a run of ROWS rows. ROWS
// neighbouring lanes move their runs together, one run at a time and one row each, so that the accesses
// coalesce however short the systems are.
struct MovedRow {
    Scalar* staged;
    bool exists;
    // Which of those lanes has the row in its run.
    int owner;
    // Whether their runs follow each other in one system.
    bool are_consecutive;

    // The row's address in a column of global memory. The whole warp calls this, each lane with the address
    // of its own run there.
    template <class T> INLINE T* in(T* own_run) const {
        int position = threadIdx.x % ROWS;
        // This goes back to the first of the runs, and on to the owner's, whose offset is a constant.
        if (are_consecutive) return own_run + (position - position * ROWS) + owner * ROWS;
        return reinterpret_cast<T*>(__shfl_sync(WHOLE_WARP, u64(own_run), owner, ROWS)) + position;
    }
};

// The block's rows in shared memory: each diagonal, and then the right-hand side. The rows past the end are
// the identity's.
class StagedRows {
    static constexpr int PITCH = ROWS + 1;
    const Tree& tree;
    const PartsArguments& arguments = tree.arguments;
    Scalar* of_lane;
    // This lane's first row, and how many of its rows lie within the system.
    u64 start = u64(tree.part) * ROWS;
    int existing = min(arguments.n - min(start, arguments.n), u64(ROWS));

    // Of this lane's own rows, the first `count` are to be moved.
    template <class Move> INLINE void move_rows(int count, Move move) const {
        int position = threadIdx.x % ROWS;
        Scalar* staged = of_lane - position * PITCH + position;
        if (__all_sync(WHOLE_WARP, tree.lanes >= ROWS && count == ROWS)) {
            // Whole runs of one system need neither shuffles nor checks of their bounds.
            UNROLL for (int owner = 0; owner < ROWS; owner++) {
                move(MovedRow{staged + owner * PITCH, true, owner, true});
            }
            return;
        }
        UNROLL_BY(4) for (int owner = 0; owner < ROWS; owner++) {
            bool exists = position < __shfl_sync(WHOLE_WARP, count, owner, ROWS);
            move(MovedRow{staged + owner * PITCH, exists, owner, false});
        }
    }

public:
    static constexpr int COLUMNS = WIDTH + 2;

    INLINE StagedRows(const Tree& tree, Scalar* memory) : tree(tree), of_lane(memory + threadIdx.x * PITCH) {}

    INLINE Scalar& own(int row, int column) const { return of_lane[blockDim.x * PITCH * column + row]; }

    INLINE void load() const {
        u64 n = arguments.n, matrix = tree.system / arguments.rhs_count;
        const Scalar* bands = arguments.bands + matrix * arguments.bands_stride;
        const Scalar* b = arguments.b + matrix * arguments.b_stride + tree.system % arguments.rhs_count * n;
        int below = arguments.below, above = arguments.above;
        auto is_stored = [&](int column) { return column <= below + above || column > WIDTH; };
        move_rows(existing, [&](MovedRow row) {
            const Scalar *of_bands = row.in(bands + start), *of_b = row.in(b + start);
            UNROLL for (int column = 0; column < COLUMNS; column++) {
                fetch_if(row.exists && is_stored(column), row.staged + blockDim.x * PITCH * column,
                         column > WIDTH ? of_b : of_bands + column * n);
            }
        });
        // Each lane fills what is not fetched of its own rows.
        bool is_padded = below + above < WIDTH || start + ROWS > n;
        NO_UNROLL for (int row = 0; row < ROWS && is_padded; row++) {
            UNROLL for (int column = 0; column < COLUMNS; column++) {
                if (start + row >= n || !is_stored(column)) own(row, column) = scalar(column == below);
            }
        }
        await_fetches();
        // Other lanes have fetched this one's rows.
        __syncthreads();
        // The corners lie outside the matrix.
        NO_UNROLL for (int row = 0; row < below && start == 0; row++) {
            NO_UNROLL for (int column = 0; column < below - row; column++) own(row, column) = scalar(0);
        }
        NO_UNROLL for (u64 row = max(start, n - min(n, u64(above))); row < min(start + ROWS, n); row++) {
            NO_UNROLL for (int column = below + (n - row); column <= below + above; column++)
                own(row - start, column) = scalar(0);
        }
    }

    // One of this lane's rows, scaled by the power of two that brings its largest entry near 1.
    INLINE Equation<WIDTH + 1> equation(int row) const {
        constexpr u32 EXPONENT_BITS = DOUBLE ? 0x7ff00000 : 0x7f800000;
        constexpr u32 BITS_OF_PRODUCT = DOUBLE ? 2 * 1023u << 20 : 2 * 127u << 23;
        Equation<WIDTH + 1> equation;
        u32 exponent = 0;
        UNROLL for (int column = 0; column < COLUMNS; column++) equation.at[column] = own(row, column);
        UNROLL for (int column = 0; column <= WIDTH; column++) {
            Real size = abs1(equation.at[column]);
            exponent = max(exponent, DOUBLE ? u32(__double2hiint(size)) : __float_as_uint(size));
        }
        u32 bits = BITS_OF_PRODUCT - (exponent & EXPONENT_BITS);
        Real factor = DOUBLE ? __hiloint2double(bits, 0) : __uint_as_float(bits);
        UNROLL for (int column = 0; column < COLUMNS; column++) equation.at[column] =
            equation.at[column] * factor;
        UNROLL for (int probe = 0; probe < SIDES - 1; probe++) {
            equation.at[WIDTH + 2 + probe] =
                scalar(probe_entry(probe * u32(arguments.n) + tree.part * ROWS + row));
        }
        return equation;
    }

    // Stores the first column as the solution.
    INLINE void store() const {
        // Each lane stores rows that others have solved.
        __syncthreads();
        Scalar* x = arguments.x + tree.system * arguments.n;
        move_rows(tree.writes ? existing : 0, [&](MovedRow row) {
            Scalar* unknown = row.in(x + start);
            if (row.exists) *unknown = *row.staged;
        });
    }
};

// The pivots' equations of a lane's rows, from the elimination until the substitution. Their first entries
// take the place of the rows that they were made from, which leaves registers for more warps.
class Pivots {
    typedef Equation<2 * WIDTH + 1> Pivot;
    const StagedRows& staged;
    Pivot in_registers[ROWS - WIDTH];

public:
    INLINE explicit Pivots(const StagedRows& staged) : staged(staged) {}

    INLINE void set(int row, const Pivot& pivot) {
        in_registers[row - WIDTH] = pivot;
        UNROLL for (int col = 0; col < StagedRows::COLUMNS; col++) staged.own(row, col) = pivot.at[col];
    }

    INLINE Pivot of(int row) const {
        Pivot pivot = in_registers[row - WIDTH];
        UNROLL for (int col = 0; col < StagedRows::COLUMNS; col++) pivot.at[col] = staged.own(row, col);
        return pivot;
    }
};
