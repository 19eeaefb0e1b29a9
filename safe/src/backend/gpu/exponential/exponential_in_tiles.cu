// The exponentials of small matrices, by the method of exponential.cuh. A matrix is padded with zeros to a
// square of tiles, each of which one thread holds. The operands of a product pass through shared memory.
//
//   TILE  The rows and columns of a tile.
//
// `TilesArguments` is defined in in_tiles.rs.
#include "arguments.cuh"
#include "exponential.cuh"
#include "vector.cuh"

typedef Small<Scalar, TILE, TILE> Tile;
// The vectors of one row or column of a tile.
constexpr int VECTORS = TILE / VECTOR;

// The threads of one matrix. All teams of a block keep in step.
class Team {
    int n;
    int side;
    // The tiles along one side of all the block's matrices.
    int width;
    // This thread's position among those, for its rows and for its columns.
    int down;
    int across;
    // The left operand by columns and the right one by rows, with the tiles of all matrices side by side.
    Vector* left = reinterpret_cast<Vector*>(shared_memory);
    Vector* right = left + side * TILE * VECTORS * width;
    // Room for three numbers from each thread, and three for each row of tiles.
    Real* terms = reinterpret_cast<Real*>(right + side * TILE * VECTORS * width);

    // `entry` gives each entry of each of the tile's lines.
    template <class Entry>
    INLINE void store(Vector* operand, int first_line, int position, Entry entry) const {
        UNROLL for (int line = 0; line < TILE; line++) {
            UNROLL for (int part = 0; part < VECTORS; part++) {
                Vector vector;
                UNROLL for (int at = 0; at < VECTOR; at++) vector.at[at] = entry(line, part * VECTOR + at);
                if (exists) operand[((first_line + line) * VECTORS + part) * width + position] = vector;
            }
        }
    }

    template <int COUNT, class Combine> INLINE void fold(Real (&own)[COUNT], Combine combine) const {
        if (side == 1) return;
        Real* of_rows = terms + COUNT * blockDim.x;
        auto gather = [&](const Real* first, int step) {
            UNROLL for (int k = 0; k < COUNT; k++) own[k] = 0;
            UNROLL_BY(2) for (int at = 0; at < side; at++) {
                UNROLL for (int k = 0; k < COUNT; k++) own[k] = combine(own[k], first[at * step * COUNT + k]);
            }
        };
        UNROLL for (int k = 0; k < COUNT; k++) terms[threadIdx.x * COUNT + k] = own[k];
        __syncthreads();
        if (exists && first_col == 0) {
            gather(terms + threadIdx.x * COUNT, side);
            UNROLL for (int k = 0; k < COUNT; k++) of_rows[down * COUNT + k] = own[k];
        }
        __syncthreads();
        gather(of_rows + down / side * side * COUNT, 1);
    }

public:
    // A thread after the block's last matrix only keeps to the barriers.
    bool exists;
    int matrix;
    int first_row;
    int first_col;

    INLINE explicit Team(const TilesArguments& arguments)
        : n(arguments.n), side(arguments.side), width(arguments.in_block * side) {
        exists = threadIdx.x < width * side;
        int thread = exists ? threadIdx.x : 0;
        matrix = thread / (side * side);
        down = matrix * side + thread % side;
        across = thread / side;
        first_row = thread % side * TILE;
        first_col = across % side * TILE;
    }

    INLINE bool is_diagonal(int row, int col) const { return row == col && first_row == first_col; }
    INLINE bool any(bool holds) const { return __syncthreads_or(holds); }

    INLINE Real largest(Real size) const {
        Real own[1] = {size};
        fold(own, [](Real a, Real b) { return fmax(a, b); });
        return own[0];
    }

    INLINE void sum(Real (&own)[3]) const {
        fold(own, [](Real a, Real b) { return a + b; });
    }

    INLINE void share(const Real (&ones)[TILE], Real (&of_rows)[TILE], Real (&of_cols)[TILE]) const {
        UNROLL for (int k = 0; k < TILE; k++) {
            if (exists && is_diagonal(k, k)) terms[k * width + down] = ones[k];
        }
        __syncthreads();
        UNROLL for (int k = 0; k < TILE; k++) {
            of_rows[k] = terms[k * width + down];
            of_cols[k] = terms[k * width + across];
        }
    }

    // Each product ends in a barrier, so its operands may be replaced at once.
    INLINE void keep_as_left(const Tile& tile) const {
        store(left, first_col, down, [&](int col, int row) { return tile(row, col); });
    }

    INLINE Tile times(const Tile& tile) const {
        store(right, first_row, across, [&](int row, int col) { return tile(row, col); });
        __syncthreads();
        Tile product = {};
        const Vector *of_left = left + down, *of_right = right + across;
        UNROLL_BY(2) for (int k = 0; k < n; k++) {
            Vector column[VECTORS], row[VECTORS];
            UNROLL for (int part = 0; part < VECTORS; part++, of_left += width, of_right += width) {
                column[part] = *of_left;
                row[part] = *of_right;
            }
            UNROLL for (int at = 0; at < TILE * TILE; at++) {
                int r = at % TILE, c = at / TILE;
                product(r, c) = plus_product(product(r, c), column[r / VECTOR].at[r % VECTOR],
                                             row[c / VECTOR].at[c % VECTOR]);
            }
        }
        __syncthreads();
        return product;
    }
};

KERNEL void __launch_bounds__(256, COMPLEX ? 1 : 2) exponential(TilesArguments arguments) {
    Team team(arguments);
    int n = arguments.n;
    u64 matrix = u64(blockIdx.x) * arguments.in_block + team.matrix;
    bool has_matrix = team.exists && matrix < arguments.batch;
    u64 corner = (matrix * n + team.first_col) * n + team.first_row;
    auto is_stored = [&](int row, int col) {
        return has_matrix && team.first_row + row < n && team.first_col + col < n;
    };
    Tile tile = {};
    for_each_entry<TILE>([&](int row, int col) {
        if (is_stored(row, col)) tile(row, col) = arguments.a[corner + col * n + row];
    });
    Code code = exponentiate(team, tile);
    for_each_entry<TILE>([&](int row, int col) {
        Scalar entry = code == Code::Ok ? tile(row, col) : not_a_number();
        if (is_stored(row, col)) arguments.out[corner + col * n + row] = entry;
    });
    if (has_matrix && team.first_row + team.first_col == 0) report(arguments.outcomes, matrix, code);
}
