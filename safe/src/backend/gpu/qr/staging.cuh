// Lets a warp move several small matrices between global memory, where they are packed, and shared memory,
// where each is a padded tile. The lanes take the packed entries in turn, so their accesses are contiguous.
#pragma once
#include "division.cuh"

// The tiles lie TILE_STRIDE elements apart, and their columns COLUMN_PITCH. There are up to MOST_TILES of
// them. With IS_CONSTANT, the extents that are passed are known at compile time.
template <int COLUMN_PITCH, int TILE_STRIDE, int MOST_TILES, bool IS_CONSTANT> struct Staging {
    // Calls `copy` with each entry of the first `count` tiles, and with the matching one of as many matrices.
    // Those lie `stride` apart, and span under 2³¹ elements. The first argument of `copy` says whether the
    // entry exists.
    template <class T, class Copy>
    static INLINE void for_each(T* tiles, T* matrices, u32 stride, u32 count, u32 rows, u32 cols, Copy copy) {
        // An entry's offset is its packed index, plus a gap for each column and each matrix that has ended
        // before it. The last gap is negative if all tiles come from one matrix.
        u32 size = rows * cols;
        int column_gap = COLUMN_PITCH - rows;
        int tile_gap = TILE_STRIDE - cols * COLUMN_PITCH;
        int matrix_gap = stride - size;
        int lane = threadIdx.x % 32;
        // Hides the range of `lane`. The compiler would otherwise merge it into each constant, and derive
        // every address anew.
        asm("" : "+r"(lane));
        int entries_left = count * size - lane;
        if constexpr (IS_CONSTANT) {
            UNROLL for (int done = 0; done < MOST_TILES * size; done += 32) {
                // The columns and tiles before entry `done` are constants, and become immediate offsets.
                int ended_columns = done / rows;
                int ended_tiles = done / size;
                // The boundaries between entry `done` and this lane's entry repeat from round to round, so
                // they are computed once.
                int more_columns = (done % rows + lane) / rows;
                int more_tiles = done % size + 32 <= size ? 0 : (done % size + lane) / size;
                T* in_tile = tiles + (lane + more_columns * column_gap + more_tiles * tile_gap);
                T* in_matrix = matrices + (lane + more_tiles * matrix_gap);
                copy(done < entries_left,
                     in_tile + (done + ended_columns * column_gap + ended_tiles * tile_gap),
                     in_matrix + (done + ended_tiles * matrix_gap));
            }
        } else {
            SmallDivisor by_size(size);
            SmallDivisor by_rows(rows);
            NO_UNROLL for (int first = 0; first < count * size; first += 4 * 32) {
                UNROLL for (int done = first; done < first + 4 * 32; done += 32) {
                    int at = done + lane;
                    int ended_columns = by_rows.quotient(at);
                    int ended_tiles = by_size.quotient(at);
                    copy(done < entries_left,
                         tiles + (at + ended_columns * column_gap + ended_tiles * tile_gap),
                         matrices + (at + ended_tiles * matrix_gap));
                }
            }
        }
    }
};
