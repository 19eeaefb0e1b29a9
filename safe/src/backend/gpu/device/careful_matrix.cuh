// What a group does to a suspect matrix: equilibration, residuals, elimination and substitution. careful.cuh
// decides when. The CPU has the same in its folder `careful`.
//
// Every thread of the group makes each call, and gets the same answer. The RARE functions end with a barrier.
// They seldom run, so they are not inlined, which saves compile time.
#pragma once
#include "cooperative_group.cuh"
#include "equilibrate.cuh"
#include "screen.cuh"

#define RARE __device__ __noinline__

// The loads that a thread has in flight. Where this code is part of another kernel, more than one would raise
// the register count of that kernel's fast path.
#ifdef CAREFUL_READS_AHEAD
constexpr int READ_AHEAD = 64 / sizeof(Scalar);
#else
constexpr int READ_AHEAD = 1;
#endif

// The memory for one matrix of order n, beside its factors.
struct CarefulMemory {
    // Three vectors of length n, and |A| |x|, against which each row's error is measured.
    Scalar* solution;
    Scalar* residual;
    Scalar* scratch;
    Real* sizes;
    // The original index of each row of the factors, followed by that of each column.
    int* origins;
    short* shifts;

    static __device__ constexpr u64 bytes(u64 n) {
        return n * (3 * sizeof(Scalar) + sizeof(Real) + 2 * sizeof(int)) + (2 * n + 1) * sizeof(short);
    }

    // `start` is aligned for a `Scalar`.
    INLINE CarefulMemory(void* start, int n)
        : solution(static_cast<Scalar*>(start)), residual(solution + n), scratch(residual + n),
          sizes(reinterpret_cast<Real*>(scratch + n)), origins(reinterpret_cast<int*>(sizes + n)),
          shifts(reinterpret_cast<short*>(origins + 2 * n)) {}
};

enum class Lines { Rows, Columns };

// Which exponent of a row or column equilibration brings to zero: the greatest or the mean. The greatest is
// misled by zeros in a column that dominates all others, and the mean by entries that are almost zero.
enum class Aim { Greatest, Mean };

// How pivots are chosen.
enum class Strategy { Partial, Complete };

// How `find_residual` updates `CarefulMemory::sizes`: not at all, to |A| |x|, or to the larger of the two.
enum class Yardstick { Kept, Replaced, Raised };

// What the work matrix holds.
enum class Content { Factors, Inverse, InverseInOriginalUnits };

// The result of `survey_rows`.
struct Rows {
    bool are_finite;
    bool has_zero_row;
    // The range of the exponents of the rows' largest entries.
    int spread;
};

struct CarefulMatrix {
    CooperativeGroup& group;
    // The original matrix, which is never written. The shifts are applied as it is read.
    Square a;
    Square work;
    CarefulMemory memory;
    Content content = Content::Factors;
    // The parity of the last elimination's swaps.
    bool is_odd = false;

    INLINE Shifts shifts() const { return {memory.shifts, a.n}; }

    template <class Visit> INLINE void for_each_index(Visit visit) const {
        NO_UNROLL for (int at = group.thread; at < a.n; at += group.size) visit(at);
    }

    // Calls `visit(line, lanes)` for each row or column, on a few lanes that take its entries in turn.
    template <class Visit> INLINE void for_each_line(Visit visit) const {
        int count = 1;
        while (count < 8 && 2 * count * a.n <= group.size)
            count *= 2;
        Lanes lanes(count);
        NO_UNROLL for (int line = group.thread / count; line < a.n; line += group.size / count)
            visit(line, lanes);
    }

    // Calls `visit(col, lanes)` for each column, on up to a whole warp. It is for passes that write columns.
    template <class Visit> INLINE void for_each_column(Visit visit) const {
        Lanes lanes(min(group.size, 32u));
        NO_UNROLL for (int col = group.thread / lanes.count; col < a.n; col += group.size / lanes.count) {
            visit(col, lanes);
        }
    }

    // The pivot candidate with the greatest key among all threads.
    RARE Offer best(Offer own) { return group.best(own); }
    INLINE Real greatest(Real own) { return best({own, 0, 0}).key; }
    INLINE bool any(bool holds) { return greatest(holds) > 0; }
    RARE void sync() { group.sync(); }

    RARE Rows survey_rows() {
        const Square original = a;
        bool has_non_finite = false;
        int highest = NO_EXPONENT;
        int lowest = -NO_EXPONENT;
        for_each_line([&](int row, Lanes lanes) {
            Real largest = 0;
            UNROLL_BY(READ_AHEAD) for (int col = lanes.lane; col < original.n; col += lanes.count) {
                Scalar entry = original(row, col);
                has_non_finite |= !is_finite(entry);
                largest = fmax(largest, fmax(fabs(real_part(entry)), fabs(imaginary_part(entry))));
            }
            int top = exponent_of(scalar(lanes.greatest(largest)));
            highest = max(highest, top);
            lowest = min(lowest, top);
        });
        if (any(has_non_finite)) return {false};
        // An offer's key must not be negative.
        highest = greatest(highest - NO_EXPONENT) + NO_EXPONENT;
        lowest = -NO_EXPONENT - greatest(-NO_EXPONENT - lowest);
        return {true, lowest == NO_EXPONENT, highest - lowest};
    }

    // Whether the mean exponents of the rows are alike.
    RARE bool are_means_balanced() {
        // An offer's key must not be negative.
        constexpr Real BIAS = 2048;
        Real highest = 0;
        Real lowest_negated = 0;
        for_each_line([&](int row, Lanes lanes) {
            MeanExponent mean;
            NO_UNROLL for (int col = lanes.lane; col < a.n; col += lanes.count) mean.see(a(row, col));
            mean.merge(lanes);
            highest = fmax(highest, BIAS + mean.value());
            lowest_negated = fmax(lowest_negated, BIAS - mean.value());
        });
        return greatest(highest) + greatest(lowest_negated) - 2 * BIAS <= BALANCED_EXPONENTS;
    }

    INLINE void clear_shifts() {
        for_each_index([&](int at) { shifts().row(at) = shifts().col(at) = 0; });
        sync();
    }

    // Chooses the shifts of the rows, given those of the columns, or the other way round.
    RARE void shift(Lines lines, Aim aim) {
        bool is_row = lines == Lines::Rows;
        for_each_line([&](int line, Lanes lanes) {
            Real top = NO_EXPONENT;
            Real sum = 0;
            Real count = 0;
            NO_UNROLL for (int at = lanes.lane; at < a.n; at += lanes.count) {
                int exponent = exponent_of(is_row ? a(line, at) : a(at, line));
                if (exponent == NO_EXPONENT) continue;
                exponent += is_row ? shifts().col(at) : shifts().row(at);
                top = fmax(top, Real(exponent));
                sum += exponent;
                count++;
            }
            count = lanes.sum(count);
            Real chosen = aim == Aim::Mean ? lanes.sum(sum) / count : lanes.greatest(top);
            if (lanes.lane == 0)
                (is_row ? shifts().row(line) : shifts().col(line)) = count > 0 ? -int(chosen) : 0;
        });
        sync();
    }

    // Afterwards, the largest entry of each row and each column is near 1.
    INLINE void equilibrate(Aim first_aim) {
        // Each sweep carries the scaling one row further along a band.
        constexpr int MEAN_SWEEPS = 8;
        clear_shifts();
        NO_UNROLL for (int left = first_aim == Aim::Mean ? MEAN_SWEEPS : 0; left >= 0; left--) {
            shift(Lines::Rows, left > 0 ? Aim::Mean : Aim::Greatest);
            shift(Lines::Columns, left > 0 ? Aim::Mean : Aim::Greatest);
        }
    }

    // Writes b - A x to `out`, where the right-hand side is `b` with the shifts of the rows and `rhs_shift`,
    // or zero. Returns the greatest ratio of |A| |x| to `memory.sizes` over the rows.
    RARE Real find_residual(Scalar* out, const Scalar* x, Yardstick yardstick, const Scalar* b = nullptr,
                            int rhs_shift = 0) {
        const Square original = a;
        const Shifts units = shifts();
        Real error = 0;
        for_each_line([&](int row, Lanes lanes) {
            int row_shift = units.row(row);
            RowResidual sum;
            if (b && lanes.lane == 0) sum.start_at(shifted(b[row], row_shift + rhs_shift));
            auto shift_of = [&](int col) { return row_shift + units.col(col); };
            multiply_row(original, row, lanes, x, shift_of,
                         [&](Scalar entry, Scalar unknown) { sum.subtract(entry, unknown); });
            sum.merge(lanes);
            if (lanes.lane != 0) return;
            out[row] = sum.value();
            if (yardstick == Yardstick::Replaced) memory.sizes[row] = sum.size;
            if (yardstick == Yardstick::Raised) memory.sizes[row] = fmax(memory.sizes[row], sum.size);
            error = fmax(error, relative_size(sum.size, memory.sizes[row]));
        });
        return greatest(error);
    }

    // Calls `use(entry, x[col])` for this lane's entries along a row of `matrix`, each with its shift. Both
    // are zero past the end.
    template <class ShiftOf, class Use>
    static INLINE void multiply_row(Square matrix, int row, Lanes lanes, const Scalar* x, ShiftOf shift_of,
                                    Use use) {
        NO_UNROLL for (int first = lanes.lane; first < matrix.n; first += READ_AHEAD * lanes.count) {
            Scalar entries[READ_AHEAD];
            Scalar factors[READ_AHEAD];
            int entry_shifts[READ_AHEAD];
            bool has_shift = false;
            UNROLL for (int step = 0; step < READ_AHEAD; step++) {
                int col = first + step * lanes.count;
                entries[step] = col < matrix.n ? matrix(row, col) : scalar(0);
                factors[step] = col < matrix.n ? x[col] : scalar(0);
                entry_shifts[step] = shift_of(min(col, matrix.n - 1));
                has_shift |= entry_shifts[step] != 0;
            }
            if (has_shift) {
                UNROLL for (int step = 0; step < READ_AHEAD; step++) entries[step] =
                    shifted(entries[step], entry_shifts[step]);
            }
            UNROLL for (int step = 0; step < READ_AHEAD; step++) use(entries[step], factors[step]);
        }
    }

    // Fills the work matrix with the factors or the inverse of the scaled matrix, whose columns have their
    // largest entries near 1. The inverse is Gauss-Jordan elimination. Returns `Singular` for a zero pivot,
    // and `Ruined` for growth under partial pivoting.
    RARE Code eliminate(Content wanted, Strategy strategy) {
        const Square w = work;
        const int n = a.n;
        const bool inverts = wanted != Content::Factors;
        Scalar* pivot_column = memory.scratch;
        content = wanted;
        is_odd = false;
        for_each_index([&](int at) { memory.origins[at] = memory.origins[n + at] = at; });
        for_each_column([&](int col, Lanes lanes) {
            NO_UNROLL for (int row = lanes.lane; row < n; row += lanes.count) {
                w(row, col) = shifted(a(row, col), shifts().row(row) + shifts().col(col));
            }
        });
        sync();

        NO_UNROLL for (int k = 0; k < n; k++) {
            // Phase 1: find the pivot.
            Offer offer = Offer::none();
            for_each_column([&](int col, Lanes lanes) {
                if (col < k || (col > k && strategy == Strategy::Partial)) return;
                UNROLL_BY(4) for (int row = k + lanes.lane; row < n; row += lanes.count) {
                    offer.consider({abs1(w(row, col)), 0, u64(col) << 32 | row});
                }
            });
            offer = best(offer);
            if (!(offer.key > 0)) return Code::Singular;
            if (strategy == Strategy::Partial && has_grown(offer.key, 2, n)) return Code::Ruined;
            int pivot_row = u32(offer.col);
            int pivot_col = offer.col >> 32;
            is_odd ^= (pivot_row != k) != (pivot_col != k);

            // Phase 2: bring its column to position k, and keep a copy whose rows are swapped already. In an
            // inversion, the column makes way for the matching one of the identity.
            for_each_index([&](int row) {
                Scalar entry = w(row, pivot_col);
                w(row, pivot_col) = w(row, k);
                w(row, k) = inverts ? scalar(row == pivot_row) : entry;
                pivot_column[row == k ? pivot_row : row == pivot_row ? k : row] = entry;
            });
            if (group.thread == 0) {
                exchange(memory.origins[k], memory.origins[pivot_row]);
                exchange(memory.origins[n + k], memory.origins[n + pivot_col]);
            }
            sync();

            // Phase 3: swap the rows of each column, and subtract the multiples of the pivot row.
            Scalar scale = reciprocal(pivot_column[k]);
            for_each_column([&](int col, Lanes lanes) {
                Scalar* column = &w(0, col);
                Scalar top = column[pivot_row];
                // Each lane must have read the top before one moves it, and sees the swap afterwards.
                lanes.sync();
                if (lanes.lane == 0) {
                    column[pivot_row] = column[k];
                    column[k] = inverts ? top * scale : top;
                }
                lanes.sync();
                if (!inverts && col < k) return;
                UNROLL_BY(2) for (int row = (inverts ? 0 : k) + lanes.lane; row < n; row += lanes.count) {
                    Scalar multiplier = pivot_column[row] * scale;
                    bool is_of_l = !inverts && col == k;
                    if (row != k)
                        column[row] = is_of_l ? multiplier : minus_product(column[row], multiplier, top);
                }
            });
            sync();
        }
        if (inverts) put_inverse_in_order();
        return Code::Ok;
    }

    template <class T> static INLINE void exchange(T& first, T& second) {
        T old = first;
        first = second;
        second = old;
    }

    // The swaps of the matrix's columns come back as swaps of the inverse's rows, and the other way round.
    INLINE void put_inverse_in_order() {
        const int n = a.n;
        NO_UNROLL for (int turn = 0; turn < 2 * n; turn++) {
            bool is_column = turn < n;
            auto entry = [&](int at) -> Scalar& { return is_column ? work(at, turn) : work(turn - n, at); };
            for_each_index(
                [&](int at) { memory.scratch[memory.origins[is_column ? n + at : at]] = entry(at); });
            sync();
            for_each_index([&](int at) { entry(at) = memory.scratch[at]; });
            sync();
        }
    }

    // Solves with L or U. The right-hand side `from` is overwritten, and the solution goes to `to`.
    //
    // It takes as many unknowns at a time as a warp has lanes. Each warp solves for those itself, and then
    // subtracts them from its share of the later rows.
    RARE void solve_triangle(Direction direction, Scalar* from, Scalar* to) {
        const Square factors = work;
        const int n = a.n;
        constexpr int AT_ONCE = READ_AHEAD > 1 ? 2 * READ_AHEAD : 1;
        const bool is_lower = direction == Direction::Forward;
        const Lanes warp(min(group.size, 32u));
        auto index = [&](int step) { return is_lower ? step : n - 1 - step; };
        NO_UNROLL for (int done = 0; done < n; done += warp.count) {
            int width = min(warp.count, n - done);
            Scalar unknown = scalar(0);
            // The first round is the block on the diagonal.
            NO_UNROLL for (int first = done; first < n;) {
                bool is_diagonal = first == done;
                bool has_row = first + warp.lane < n;
                int row = index(min(first + warp.lane, n - 1));
                Scalar sum = has_row ? from[row] : scalar(0);
                Scalar scale = is_diagonal && !is_lower ? reciprocal(factors(row, row)) : scalar(1);
                NO_UNROLL for (int left = 0; left < width; left += AT_ONCE) {
                    Scalar entries[AT_ONCE];
                    UNROLL for (int at = 0; at < AT_ONCE; at++) {
                        entries[at] = factors(row, index(done + min(left + at, width - 1)));
                    }
                    UNROLL for (int at = 0; at < AT_ONCE; at++) {
                        int step = left + at;
                        Scalar known = warp.value_of(is_diagonal ? sum * scale : unknown, step);
                        bool is_term = step < width && (!is_diagonal || warp.lane > step);
                        sum = is_term ? minus_product(sum, entries[at], known) : sum;
                    }
                }
                if (is_diagonal) unknown = sum * scale;
                if (is_diagonal && group.thread < width) to[row] = unknown;
                if (!is_diagonal && has_row) from[row] = sum;
                first += is_diagonal ? width + group.thread - warp.lane : group.size;
            }
            sync();
        }
    }

    // Replaces the residual r by A⁻¹ r, using the factors or the inverse in the work matrix. With the
    // inverse, `largest_terms` gets the largest term in each entry of the product.
    RARE void solve_for_residual(Scalar* largest_terms = nullptr) {
        Scalar* residual = memory.residual;
        Scalar* scratch = memory.scratch;
        if (content == Content::Factors) {
            for_each_index([&](int row) { scratch[row] = residual[memory.origins[row]]; });
            sync();
            solve_triangle(Direction::Forward, scratch, residual);
            solve_triangle(Direction::Backward, residual, scratch);
        } else {
            const Square inverse = work;
            const Shifts units = shifts();
            const bool needs_scaling = content == Content::InverseInOriginalUnits;
            for_each_line([&](int row, Lanes lanes) {
                Scalar sum = scalar(0);
                Real largest = 0;
                auto shift_of = [&](int col) { return needs_scaling ? -units.col(row) - units.row(col) : 0; };
                multiply_row(inverse, row, lanes, residual, shift_of, [&](Scalar entry, Scalar factor) {
                    sum = plus_product(sum, entry, factor);
                    largest = fmax(largest, abs1(entry) * abs1(factor));
                });
                sum = lanes.sum(sum);
                largest = lanes.greatest(largest);
                if (lanes.lane == 0) scratch[row] = sum;
                if (lanes.lane == 0 && largest_terms) largest_terms[row] = scalar(largest);
            });
            sync();
        }
        for_each_index([&](int at) {
            residual[content == Content::Factors ? memory.origins[a.n + at] : at] = scratch[at];
        });
        sync();
    }
};
