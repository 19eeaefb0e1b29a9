// One round of an SVD from Gram matrices, which through_gram.rs describes.
//
// A column is open until a round has found its length well enough, and is settled from then on. A round has a
// window of one width for the last columns of each of its members. They have different numbers of open
// columns, so the rest of each window is padding, which comes first and is zero. A window without a member
// has only padding.
#pragma once
#include "arguments.cuh"
#include "spectral.cuh"

// The matrix that a window belongs to, or -1.
INLINE int member_of(const Round& round, u64 window) {
    return round.members ? round.members[window] : window;
}

INLINE int open_columns(const Round& round, u64 window) {
    int member = member_of(round, window);
    return !round.members ? round.order : member >= 0 ? round.open[member] : 0;
}

INLINE int padding(const Round& round, u64 window) { return round.width - open_columns(round, window); }
