// The rank of one problem, and its solution of least norm. The CPU has the same method in pivoted.rs, which
// describes it.
//
// A group (see cooperative_group.cuh) works in memory of its own. Columns never move. In each step of a
// factorisation, every team reads the pivot column and reflects its own columns, so that choosing the next
// pivot is the step's only barrier.
#pragma once
#include "column_norm.cuh"
#include "cooperative_group.cuh"

// The step of a column that has not been a pivot.
constexpr u64 NO_STEP = ~u64(0);

// QR of a wide matrix's adjoint is accurate for the matrix as a whole. It is accurate for each column too if
// either the condition number or the ratio of the columns' lengths is below this.
constexpr Real MOST_IMBALANCE = 64;

// What the condition bound from unpivoted QR (see full_rank.cu) proves about the rank and the solution.
enum class Proof {
    None,
    // The solution is right if the columns prove independent.
    Solved,
    // The rows of a wide matrix are independent, and the solution is right if its columns are alike in
    // length.
    Rank,
    All,
};

INLINE Proof proof_from(Real bound, Real cutoff, u64 rows, u64 cols) {
    // A bound of NaN proves nothing. Without a finite one, the triangle that gave the solution was singular.
    if (!(bound * cutoff < 1)) return is_finite(bound) ? Proof::Solved : Proof::None;
    return rows < cols && bound > MOST_IMBALANCE * rows ? Proof::Rank : Proof::All;
}

// How near to the span of the others a column counts as dependent.
struct Cutoff {
    Real relative;
    // The error that rounding to subnormal numbers may have left in a column: in its entries, and in the
    // products with it.
    Real absolute;

    // `rows` and `cols` are the extents of the original matrix, before any reduction to R.
    INLINE Cutoff(Real relative, Real rows, Real cols)
        : relative(relative),
          absolute((rows / 2 + 2 * sqrt(rows * fmin(rows, cols))) * Real(DOUBLE ? 0x1p-1074 : 0x1p-149)) {}

    // The cut-off relative to a column's length. The term for subnormal rounding is capped, since a wide
    // angle shows independence however few digits the column has.
    INLINE Real of_column(Real length) const { return fmax(relative, fmin(absolute / length, Real(0.125))); }
};

enum class Pivoting {
    // The column that is furthest from the span of the earlier pivots, relative to its length.
    ByAngle,
    // The furthest one in the original units. A column that is within the cut-off is taken to lie in that
    // span.
    ByDistance,
    None,
};

// The Hermitian reflector that takes x to a multiple of e₁. It reads x in place, and stores no vector.
struct Mirror {
    const Scalar* x;
    u64 rows;
    Real inverse_norm;
    // The first entry of the reflector's vector, whose others are those of x over its norm.
    Scalar head;
    Real tau;
    // What x becomes.
    Scalar diagonal;

    INLINE Mirror(const Scalar* x, u64 rows, Real norm) : x(x), rows(rows), inverse_norm(1 / norm) {
        Scalar phase = phase_of(x[0]);
        head = x[0] * inverse_norm + phase;
        // The vector's squared norm is twice the magnitude of its head.
        tau = 1 / sqrt(squared_magnitude(head));
        diagonal = -phase * norm;
    }

    // Reflects `column`, and returns the sum of the squares of its entries below the first.
    INLINE Real reflect(const ColumnThreads& lanes, Scalar* column) const {
        // A lane reads several rows before it uses any, so that their latencies overlap.
        constexpr int AT_ONCE = 4;
        Scalar vector[AT_ONCE];
        Scalar entries[AT_ONCE];
        auto read = [&](u64 first) {
            UNROLL for (int at = 0; at < AT_ONCE; at++) {
                u64 row = first + at * lanes.count;
                vector[at] = row < rows ? x[row] * inverse_norm : scalar(0);
                entries[at] = row < rows ? column[row] : scalar(0);
            }
            if (first == 0) vector[0] = head;
        };

        Scalar dot = scalar(0);
        NO_UNROLL for (u64 first = lanes.lane; first < rows; first += AT_ONCE * lanes.count) {
            read(first);
            UNROLL for (int at = 0; at < AT_ONCE; at++) {
                dot = plus_product(dot, conjugated(vector[at]), entries[at]);
            }
        }
        Scalar weight = lanes.sum(dot) * tau;
        Real squares = 0;
        NO_UNROLL for (u64 first = lanes.lane; first < rows; first += AT_ONCE * lanes.count) {
            read(first);
            UNROLL for (int at = 0; at < AT_ONCE; at++) {
                u64 row = first + at * lanes.count;
                Scalar reflected = minus_product(entries[at], vector[at], weight);
                if (row < rows) column[row] = reflected;
                if (row > 0) squares = plus_square(squares, reflected);
            }
        }
        // The next pass over the column gives the lanes other rows.
        lanes.sync();
        return real_part(lanes.sum(scalar(squares)));
    }
};

// Some packed columns, of which a factorisation takes the first `rows`.
struct PackedColumns {
    Scalar* entries;
    u64 pitch;
    u64 rows;
    u64 count;

    INLINE Scalar* operator[](u64 col) const { return entries + col * pitch; }
};

// One problem with no more rows than unknowns.
struct ReducedProblem {
    const Scalar* a;
    u64 a_pitch;
    // Whether only the upper triangle of `a` is read.
    bool is_triangle;
    const Scalar* b;
    u64 b_pitch;
    Scalar* x;
    // On entry, the residual norms of the rows that the reduction dropped. The solver adds its own part.
    Real* residuals;
    // What is proven about the solution from unpivoted QR, which `x` holds on entry.
    Proof proof;
};

// The memory of one group. least_squares/pivoted.rs allocates as much.
struct SolverMemory {
    Scalar* scalars;
    Real* lengths;
    u64* indices;

    static __device__ constexpr u64 scalar_count(u64 rows, u64 cols, u64 rhs_count) {
        return cols * (2 * rows + rhs_count) + rows * (1 + rhs_count);
    }
    static __device__ constexpr u64 index_count(u64 rows, u64 cols) { return rows + 2 * cols; }
};

struct RankFinding {
    u64 rank;
    // Whether the solver has kept the independent rows, to solve them.
    bool needs_solving;
};

struct PivotedSolver {
    const ReducedProblem& problem;
    CooperativeGroup& group;
    Cutoff cutoff;
    u64 rows;
    u64 cols;
    // The matrix with its columns scaled to length 1, and their original lengths.
    PackedColumns a;
    Real* lengths;
    // The right-hand sides, which have room for the solutions.
    PackedColumns right_sides;
    // The right-hand sides of the independent rows, before those are divided by their pivots.
    Scalar* kept_rhs;
    // The adjoint of the independent rows.
    Scalar* adjoint;
    // The pivot column of each step, what its diagonal entry becomes, and the step of each column.
    u64* pivots;
    Scalar* diagonal;
    u64* steps;
    // The row of `adjoint` that each column of `a` becomes.
    u64* positions;

    INLINE PivotedSolver(const ReducedProblem& problem, CooperativeGroup& group, SolverMemory memory,
                         u64 rows, u64 cols, u64 rhs_count, Cutoff cutoff)
        : problem(problem), group(group), cutoff(cutoff), rows(rows), cols(cols) {
        Scalar* scalars = memory.scalars;
        a = {scalars, rows, rows, cols};
        adjoint = scalars + rows * cols;
        right_sides = {adjoint + rows * cols, cols, rows, rhs_count};
        diagonal = right_sides[rhs_count];
        kept_rhs = diagonal + rows;
        lengths = memory.lengths;
        pivots = memory.indices;
        steps = pivots + rows;
        positions = steps + cols;
    }

    // Gives whether the matrix is finite.
    INLINE bool load() {
        Team team = group.team_for(rows, cols);
        Offer complaint = Offer::none();
        NO_UNROLL for (u64 col = team.index; col < cols; col += team.count) {
            const Scalar* column = problem.a + col * problem.a_pitch;
            u64 height = problem.is_triangle ? col + 1 : rows;
            Real length = norm_of(team.lanes, column, height);
            NO_UNROLL for (u64 row = team.lanes.lane; row < rows; row += team.lanes.count) {
                a[col][row] = row < height && length > 0 ? column[row] / length : scalar(0);
            }
            if (team.lanes.lane == 0) lengths[col] = length;
            if (!is_finite(length)) complaint.key = 0;
        }
        load_right_sides();
        return group.best(complaint).key < 0;
    }

    INLINE void load_right_sides() {
        NO_UNROLL for (u64 at = group.thread; at < rows * right_sides.count; at += group.size) {
            right_sides[at / rows][at % rows] = problem.b[at / rows * problem.b_pitch + at % rows];
        }
    }

    // Offers a column as the pivot of step k. `squares` is the sum over its rows from k on.
    INLINE Offer offer(const ColumnThreads& lanes, PackedColumns matrix, u64 col, u64 k, Real squares,
                       Pivoting pivoting) const {
        Scalar* unfinished = matrix[col] + k;
        if (pivoting == Pivoting::None) return {Real(col == k ? 0 : -1), squares, col};
        Real distance = sqrt(squares);
        Real least = cutoff.of_column(lengths[col]);
        // A column that has lost digits to underflow is chosen late, since its errors would otherwise make an
        // accurate column seem independent.
        Real weight = pivoting == Pivoting::ByAngle ? cutoff.relative / least : lengths[col];
        if (distance > least) return {distance * weight, squares, col};
        if (pivoting == Pivoting::ByDistance) {
            NO_UNROLL for (u64 row = lanes.lane; row < matrix.rows - k; row += lanes.count) unfinished[row] =
                scalar(0);
        }
        return Offer::none();
    }

    // Factors until no column is offered, reflects the first `rhs_count` right-hand sides too, and gives the
    // number of steps. Each pivot column is left unreflected, so that its `Mirror` can be built again.
    __device__ __noinline__ u64 factor(PackedColumns matrix, u64 rhs_count, Pivoting pivoting) {
        Team team = group.team_for(matrix.rows, matrix.count + rhs_count);
        Offer own = Offer::none();
        NO_UNROLL for (u64 col = team.index; col < matrix.count; col += team.count) {
            if (team.lanes.lane == 0) steps[col] = NO_STEP;
            Real squares = sum_of_squares(team.lanes, matrix[col], matrix.rows);
            own.consider(offer(team.lanes, matrix, col, 0, squares, pivoting));
        }
        NO_UNROLL for (u64 k = 0;; k++) {
            Offer pivot = group.best(own);
            if (pivot.key < 0) return k;
            Mirror mirror(matrix[pivot.col] + k, matrix.rows - k, sqrt(pivot.squares));
            own = Offer::none();
            NO_UNROLL for (u64 col = team.index; col < matrix.count + rhs_count; col += team.count) {
                if (col >= matrix.count) {
                    mirror.reflect(team.lanes, right_sides[col - matrix.count] + k);
                } else if (col != pivot.col && steps[col] == NO_STEP) {
                    Real squares = mirror.reflect(team.lanes, matrix[col] + k);
                    own.consider(offer(team.lanes, matrix, col, k + 1, squares, pivoting));
                } else if (col == pivot.col && team.lanes.lane == 0) {
                    steps[col] = k;
                    pivots[k] = col;
                    diagonal[k] = mirror.diagonal;
                }
            }
        }
    }

    // Factors the first rows of `a`, leaves its triangle there, and keeps the rows that are independent.
    INLINE void keep_independent_rows(Pivoting pivoting) {
        keep_rows(factor(a, right_sides.count, pivoting));
    }

    // Reflects the pivot columns of a factorisation with this rank, which ends its mirrors.
    INLINE void keep_rows(u64 rank) {
        a.rows = rank;
        NO_UNROLL for (u64 at = group.thread; at < a.rows * a.rows; at += group.size) {
            u64 k = at / a.rows;
            u64 row = at % a.rows;
            if (row >= k) a[pivots[k]][row] = row == k ? diagonal[k] : scalar(0);
        }
        // Other teams read those columns next.
        group.sync();
    }

    // Adds the norm of each right-hand side's dependent rows to its residual.
    INLINE void finish_residuals() {
        Team team = group.team_for(rows, right_sides.count);
        NO_UNROLL for (u64 rhs = team.index; rhs < right_sides.count; rhs += team.count) {
            Real left = norm_of(team.lanes, right_sides[rhs] + a.rows, rows - a.rows);
            Real& residual = problem.residuals[rhs];
            if (team.lanes.lane == 0) residual = hypot(residual, left);
        }
    }

    // Writes the adjoint of the independent rows, with the column scaling undone. Each equation is divided by
    // its pivot, which is its largest entry.
    INLINE void form_adjoint() {
        u64 rank = a.rows;
        NO_UNROLL for (u64 col = group.thread; col < cols; col += group.size) {
            // The pivot columns come first. A column that a pivot displaces moves to that pivot's old
            // position.
            u64 position = col;
            while (steps[col] == NO_STEP && position < rank)
                position = pivots[position];
            positions[col] = steps[col] == NO_STEP ? position : steps[col];
        }
        // Each entry needs its column's position, and the residuals no longer need the dependent rows.
        group.sync();
        NO_UNROLL for (u64 at = group.thread; at < cols * right_sides.count; at += group.size) {
            if (at % cols >= rank) right_sides.entries[at] = scalar(0);
        }
        NO_UNROLL for (u64 at = group.thread; at < rank * (cols + right_sides.count); at += group.size) {
            u64 k = at % rank;
            u64 col = at / rank;
            Scalar entry = col < cols ? a[col][k] : right_sides[col - cols][k];
            Scalar divided = quotient(entry, diagonal[k]);
            if (col >= cols) {
                kept_rhs[(col - cols) * rank + k] = entry;
                right_sides[col - cols][k] = divided / lengths[pivots[k]];
            } else {
                // The ratio of the lengths could overflow, and infinity times a zero entry is NaN.
                Real ratio = equals(entry, 0) ? 0 : lengths[col] / lengths[pivots[k]];
                adjoint[k * cols + positions[col]] = conjugated(divided * ratio);
            }
        }
        // The next factorisation reads all of that, and overwrites the pivots.
        group.sync();
    }

    // With the adjoint factored as Q R, the solution of least norm is Q R⁻ᴴ times the right-hand side.
    INLINE void solve(PackedColumns factors) {
        Team team = group.team_for(cols, right_sides.count);
        const ColumnThreads& lanes = team.lanes;
        NO_UNROLL for (u64 rhs = team.index; rhs < right_sides.count; rhs += team.count) {
            Scalar* y = right_sides[rhs];
            NO_UNROLL for (u64 k = 0; k < factors.count; k++) {
                Scalar sum = scalar(0);
                NO_UNROLL for (u64 row = lanes.lane; row < k; row += lanes.count) {
                    sum = plus_product(sum, conjugated(factors[k][row]), y[row]);
                }
                sum = lanes.sum(sum);
                if (lanes.lane == 0) y[k] = quotient(y[k] - sum, conjugated(diagonal[k]));
                // Another lane reads this unknown next.
                lanes.sync();
            }
            NO_UNROLL for (u64 k = factors.count; k-- > 0;) {
                Mirror(factors[k] + k, cols - k, magnitude(diagonal[k])).reflect(lanes, y + k);
            }
        }
        // The next step overwrites the pivots.
        group.sync();
    }

    // Recomputes the pivot columns' unknowns from the others, by back substitution with the unit-length
    // columns. Then it stores the solutions.
    INLINE void substitute_and_store() {
        u64 rank = a.rows;
        NO_UNROLL for (u64 col = group.thread; col < cols; col += group.size) {
            if (positions[col] < rank) pivots[positions[col]] = col;
        }
        group.sync();
        Team team = group.team_for(cols, right_sides.count);
        const ColumnThreads& lanes = team.lanes;
        NO_UNROLL for (u64 rhs = team.index; rhs < right_sides.count; rhs += team.count) {
            Scalar* y = right_sides[rhs];
            NO_UNROLL for (u64 k = rank; k-- > 0;) {
                Scalar sum = scalar(0);
                NO_UNROLL for (u64 col = lanes.lane; col < cols; col += lanes.count) {
                    if (positions[col] > k)
                        sum = plus_product(sum, a[col][k], y[positions[col]] * lengths[col]);
                }
                sum = kept_rhs[rhs * rank + k] - lanes.sum(sum);
                if (lanes.lane == 0) y[k] = quotient(sum, a[pivots[k]][k]) / lengths[pivots[k]];
                // Another lane reads this unknown next.
                lanes.sync();
            }
        }
        // All threads put the unknowns back in their order.
        group.sync();
        NO_UNROLL for (u64 at = group.thread; at < cols * right_sides.count; at += group.size) problem.x[at] =
            right_sides[at / cols][positions[at % cols]];
    }

    // Whether the columns that are not zero have about the same length.
    INLINE bool is_balanced() {
        Offer longest = Offer::none();
        NO_UNROLL for (u64 col = group.thread; col < cols; col += group.size)
            longest.consider({lengths[col], 0, col});
        Real least = group.best(longest).key / MOST_IMBALANCE;
        Offer complaint = Offer::none();
        NO_UNROLL for (u64 col = group.thread; col < cols; col += group.size) {
            if (lengths[col] > 0 && lengths[col] < least) complaint.key = 0;
        }
        return group.best(complaint).key < 0;
    }

    // A matrix that is not finite gets residuals of NaN, which fail it later.
    INLINE RankFinding find_rank() {
        if (!load()) {
            NO_UNROLL for (u64 rhs = group.thread; rhs < right_sides.count; rhs += group.size) {
                problem.residuals[rhs] = real_nan();
            }
            return {0, false};
        }
        if (problem.proof == Proof::Rank && is_balanced()) return {rows, false};
        keep_independent_rows(Pivoting::ByAngle);
        u64 rank = a.rows;
        if (rank == cols && problem.proof == Proof::Solved) return {rank, false};
        keep_independent_rows(Pivoting::ByDistance);
        return {rank, true};
    }

    INLINE void solve_independent_rows() {
        finish_residuals();
        form_adjoint();
        PackedColumns factors = {adjoint, cols, cols, a.rows};
        factor(factors, 0, Pivoting::None);
        solve(factors);
        substitute_and_store();
    }

    // Gives the rank.
    INLINE u64 run() {
        RankFinding finding = find_rank();
        if (finding.needs_solving) solve_independent_rows();
        return finding.rank;
    }
};
