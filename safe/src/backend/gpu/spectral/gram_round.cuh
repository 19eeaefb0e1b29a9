// One round of an SVD from Gram matrices, which through_gram.rs describes.
//
// A column is open until a round has found its length well enough, and is settled from then on. A round
// copies the last columns of each matrix to a window of one width. The matrices have different numbers of
// open columns, so the rest of each window is padding, which comes first and is zero. A matrix that takes no
// part in the round has only padding.
#pragma once
#include "arguments.cuh"
#include "spectral.cuh"

INLINE int open_columns(const Round& round, u64 matrix) {
    int open = round.open[matrix];
    return open >= round.least_open && open <= round.width ? open : 0;
}

INLINE int padding(const Round& round, u64 matrix) { return round.width - open_columns(round, matrix); }
