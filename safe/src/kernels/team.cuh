// The threads that share one N × N matrix, and its tile in shared memory.
//
// Lane l of LANES holds rows l, l + LANES and so on. With WARPS = 1, a warp has 32 / LANES matrices
// and never waits for another warp. With more, the block has one matrix. Matrices enter and leave
// through their tiles, which keeps global accesses contiguous. A tile's columns are PITCH apart and
// tiles are STRIDE apart; the 2 N bytes after each are for the pivot order.
#pragma once
#include "equilibrate.cuh"

constexpr int ROWS = (N + LANES - 1) / LANES;
constexpr int PER_WARP = 32 / LANES;
constexpr int COPIERS = 32 * WARPS;
static_assert(WARPS == 1 || (LANES == 32 && THREADS == COPIERS), "several warps are one block with one matrix");
static_assert(STRIDE * sizeof(Scalar) >= N * PITCH * sizeof(Scalar) + 2 * N, "the tiles overlap");

struct Team {
    int lane, warp;
    u64 matrix;
    // False for the teams past the end of the batch, which compute on leftovers and store nothing.
    bool exists;
    Scalar* tile;
    // The row that is the pivot of each step, and the reverse.
    u8 *order, *step_of;

    INLINE Team(u64 batch) {
        extern __shared__ Scalar all_tiles[];
        int group = threadIdx.x / COPIERS, member = WARPS == 1 ? threadIdx.x % 32 / LANES : 0;
        lane = threadIdx.x % LANES;
        warp = threadIdx.x / 32 % WARPS;
        first = (u64(blockIdx.x) * (THREADS / COPIERS) + group) * PER_WARP;
        count = first < batch ? min(batch - first, u64(PER_WARP)) * (N * N) : 0;
        matrix = first + member;
        exists = matrix < batch;
        tiles = all_tiles + group * PER_WARP * STRIDE;
        tile = tiles + member * STRIDE;
        order = reinterpret_cast<u8*>(tile + N * PITCH);
        step_of = order + N;
    }

    INLINE int row(int r) const { return lane + r * LANES; }
    INLINE bool has_row(int r) const { return (r + 1) * LANES <= N || row(r) < N; }
    INLINE bool leads() const { return exists && lane == 0 && warp == 0; }

    INLINE void sync() const {
        if (WARPS == 1) __syncwarp();
        else __syncthreads();
    }

    INLINE Group group() const { return {Lanes::in_step(LANES), warp, WARPS}; }
    INLINE Square square() const { return {tile, PITCH, N}; }

    INLINE bool any(bool holds) const { return WARPS > 1 ? __syncthreads_or(holds) : Lanes::in_step(LANES).any(holds); }

    // The outcome, with the same order of precedence as on the other routes.
    INLINE u8 judge(bool has_bad_input, bool has_bad_pivot, u8 reason, Real result_taint) const {
        bool bad_input = any(has_bad_input), bad_pivot = any(has_bad_pivot), bad_result = any(result_taint != 0);
        return bad_input ? NOT_FINITE : bad_pivot ? reason : bad_result ? NOT_FINITE : OK;
    }

    // Over all teams that share a warp or a block, so a branch on it does not diverge.
    INLINE bool any_nearby(bool holds) const { return WARPS > 1 ? __syncthreads_or(holds) : __any_sync(WHOLE_WARP, holds); }

    // Loads the `part` of each matrix, or with `repeats` of the only one; the rest is zero.
    // Gives a check of the elements that this thread moved, which may belong to neighbouring teams.
    template <u32 part> INLINE RangeCheck load(const Scalar* a, bool repeats = false) const {
        RangeCheck check;
        if (!repeats) a += first * (N * N);
        // All but the last warp of a batch are full, and need no test for the end of the batch.
        if (__builtin_expect(count == FULL_COUNT, 1)) {
            constexpr int AT_ONCE = 256 / sizeof(Scalar);
            UNROLL for (int done = 0; done < PASSES; done += AT_ONCE) load_passes<part, AT_ONCE>(a, repeats, done, FULL_COUNT, check);
        } else {
            NO_UNROLL for (int done = 0; done < PASSES; done += 8) load_passes<part, 8>(a, repeats, done, count, check);
        }
        sync();
        return check;
    }

    // Stores the tiles, with their rows in pivot order if `ordered`, and NaN for a failure.
    template <bool ordered> INLINE void store(Scalar* out, u8 outcome) const {
        sync();
        if (outcome != OK) {
            NO_UNROLL for (int at = lane + warp * LANES; at < N * PITCH; at += LANES * WARPS) tile[at] = not_a_number();
        }
        sync();
        out += first * (N * N);
        auto store_pass = [&](int pass, u32 end) {
            u32 at = pass * COPIERS + threadIdx.x % COPIERS;
            if (at >= end) return;
            const u8* its_order = reinterpret_cast<u8*>(tiles + at / (N * N) * STRIDE + N * PITCH);
            out[at] = tiles[ordered ? place(at) - at % N + its_order[at % N] : place(at)];
        };
        if (__builtin_expect(count == FULL_COUNT, 1)) {
            _Pragma("unroll 16") for (int pass = 0; pass < PASSES; pass++) store_pass(pass, FULL_COUNT);
        } else {
            NO_UNROLL for (int pass = 0; pass * COPIERS < count; pass++) store_pass(pass, count);
        }
    }

private:
    static constexpr int FULL_COUNT = PER_WARP * N * N;
    static constexpr int PASSES = (PER_WARP * N * N + COPIERS - 1) / COPIERS;
    u64 first;
    u32 count;
    Scalar* tiles;

    // Makes AT_ONCE passes after those `done`, with all their loads in flight together. The elements from
    // `end` on become zeros.
    template <u32 part, int AT_ONCE> INLINE void load_passes(const Scalar* a, bool repeats, int done, u32 end, RangeCheck& check) const {
        Scalar values[AT_ONCE];
        UNROLL for (int pass = 0; pass < AT_ONCE; pass++) {
            u32 at = (done + pass) * COPIERS + threadIdx.x % COPIERS;
            bool is_read = at < end && (part == WHOLE || is_in(part, at % N, at / N % N));
            values[pass] = is_read ? a[repeats ? at % (N * N) : at] : scalar(0);
        }
        UNROLL for (int pass = 0; pass < AT_ONCE; pass++) {
            u32 at = (done + pass) * COPIERS + threadIdx.x % COPIERS;
            if (at < FULL_COUNT) tiles[place(at)] = values[pass];
            if (done + pass < PASSES) check.see(values[pass]);
        }
    }

    static INLINE u32 place(u32 at) {
        u32 member = PER_WARP == 1 ? 0 : at / (N * N);
        return at + member * (STRIDE - N * PITCH) + (PITCH - N) * (at / N);
    }
};
