// For the generated kernels in which a group of threads keeps each problem's matrices in shared memory. All
// threads make each call, and none of these functions has a barrier.
#pragma once
#include "problem.cuh"

// Part of a warp, a warp, or the whole block.
template <int GROUP_SIZE> INLINE Group group_of(const Problem<GROUP_SIZE>&) {
    if (GROUP_SIZE <= 32) return {Lanes::in_step(GROUP_SIZE), 0, 1};
    return {Lanes::in_step(32), int(threadIdx.x / 32), GROUP_SIZE / 32};
}

template <class T, int ROWS, int COLS> struct Shared {
    // An odd pitch spreads the elements of a row over the banks.
    static constexpr int PITCH = ROWS | 1;
    T* start;

    INLINE explicit Shared(char* memory) : start(reinterpret_cast<T*>(memory)) {}

    INLINE T& operator()(int row, int col) const { return start[col * PITCH + row]; }

    template <int GROUP_SIZE>
    INLINE void start_fetching(const Problem<GROUP_SIZE>& problem, const T* matrix) const {
        UNROLL_BY(4) for (u32 at = problem.thread; at < ROWS * COLS; at += GROUP_SIZE) {
            fetch(&(*this)(at % ROWS, at / ROWS), matrix + at);
        }
    }

    // Sets each element to `element(row, col)`.
    template <int GROUP_SIZE, class Element>
    INLINE void fill(const Problem<GROUP_SIZE>& problem, Element element) const {
        UNROLL_BY(2) for (u32 at = problem.thread; at < ROWS * COLS; at += GROUP_SIZE) {
            (*this)(at % ROWS, at / ROWS) = element(at % ROWS, at / ROWS);
        }
    }

    // Sets this to the product of the matrices with the elements `left(row, term)` and `right(term, col)`. A
    // thread sums a tile of HEIGHT × WIDTH at a time. The tiles interleave, so that neighbours read
    // neighbours.
    template <int TERMS, int HEIGHT, int WIDTH, int GROUP_SIZE, class Left, class Right>
    INLINE void multiply(const Problem<GROUP_SIZE>& problem, Left left, Right right) const {
        constexpr int DOWN = (ROWS + HEIGHT - 1) / HEIGHT;
        constexpr int ACROSS = (COLS + WIDTH - 1) / WIDTH;
        NO_UNROLL for (u32 tile = problem.thread; tile < DOWN * ACROSS; tile += GROUP_SIZE) {
            int first_row = tile % DOWN;
            int first_col = tile / DOWN;
            Small<T, HEIGHT, WIDTH> sums = {};
            UNROLL_BY(4) for (int term = 0; term < TERMS; term++) {
                // A tile that reaches past the edge reads the edge again.
                T column[HEIGHT];
                T row[WIDTH];
                UNROLL for (int i = 0; i < HEIGHT; i++) column[i] =
                    left(min(first_row + i * DOWN, ROWS - 1), term);
                UNROLL for (int j = 0; j < WIDTH; j++) row[j] =
                    right(term, min(first_col + j * ACROSS, COLS - 1));
                add_outer_product(sums, column, row);
            }
            UNROLL for (int j = 0; j < WIDTH; j++) {
                UNROLL for (int i = 0; i < HEIGHT; i++) {
                    int row = first_row + i * DOWN;
                    int col = first_col + j * ACROSS;
                    if (row < ROWS && col < COLS) (*this)(row, col) = sums(i, j);
                }
            }
        }
    }

    // Sets each element to `finish(total)`, after `add_term(total, row, col, term)` for each of its terms.
    // SHARERS neighbouring lanes take the terms of an element in turn.
    template <class Accumulator, int TERMS, int SHARERS, int GROUP_SIZE, class AddTerm, class Finish>
    INLINE void fold(const Problem<GROUP_SIZE>& problem, AddTerm add_term, Finish finish) const {
        // Every lane goes round equally often, since the whole warp takes part in a merge.
        NO_UNROLL for (u32 first = 0; first < ROWS * COLS; first += GROUP_SIZE / SHARERS) {
            u32 at = first + problem.thread / SHARERS;
            bool is_inside = at < ROWS * COLS;
            Accumulator total;
            UNROLL_BY(4)
            for (int term = problem.thread % SHARERS; is_inside && term < TERMS; term += SHARERS) {
                add_term(total, at % ROWS, at / ROWS, term);
            }
            merge_lanes<SHARERS>(total);
            if (is_inside && problem.thread % SHARERS == 0) (*this)(at % ROWS, at / ROWS) = finish(total);
        }
    }
};
