// For a loop in which each lane of a warp walks through a long matrix of its own, one part of ROWS × COLS
// elements at a time. A window is as many neighbouring parts as fill a line. The warp moves the windows of
// all its problems together, between global and shared memory.
//
// The whole warp makes each call, with the same `part` and the same number of `parts` in a matrix.
#pragma once
#include "small.cuh"

struct Fetch {
    template <class Unit> INLINE void operator()(Unit* shared, const Unit* global) const {
        fetch(shared, global);
    }
};

struct Flush {
    template <class Unit> INLINE void operator()(const Unit* shared, Unit* global) const {
        *global = *shared;
    }
};

template <class T, int SIZE> struct Windows {
    typedef PieceOf<T, SIZE> Piece;
    static constexpr u32 PART_BYTES = SIZE * sizeof(T);
    static constexpr u32 PARTS = (128 + PART_BYTES - 1) / PART_BYTES;
    // With an odd number of pieces from one problem's window to the next, there are no bank conflicts.
    static constexpr u32 PITCH = (PARTS * PART_BYTES / sizeof(Piece) | 1) * sizeof(Piece);
    static constexpr u32 BYTES = 32 * PITCH;

    // Where a problem's part lies in shared memory.
    static INLINE u32 offset_of(u32 problem, u32 part) { return problem * PITCH + part % PARTS * PART_BYTES; }

    // Calls `move(shared, global)` on each `Unit` of one window of each problem.
    template <class Unit, int UNROLLED, class Move>
    static INLINE void each_unit(const Warp& warp, char* memory, const T* matrices, u32 window, u32 parts,
                                 Move move) {
        constexpr u32 UNITS_IN_PART = PART_BYTES / sizeof(Unit);
        constexpr u32 UNITS = PARTS * UNITS_IN_PART;
        u64 units_in_matrix = u64(parts) * UNITS_IN_PART;
        Unit* global = (Unit*)matrices + warp.first * units_in_matrix + u64(window) * UNITS;
        u32 length = min(PARTS, parts - window * PARTS) * UNITS_IN_PART;
        UNROLL_BY(UNROLLED) for (u32 turn = 0; turn < UNITS; turn++) {
            u32 at = 32 * turn + threadIdx.x % 32;
            u32 problem = at / UNITS;
            u32 unit = at % UNITS;
            if (problem < warp.count && unit < length)
                move(reinterpret_cast<Unit*>(memory + problem * PITCH) + unit,
                     global + problem * units_in_matrix + unit);
        }
    }

    // Matrices that are not aligned for their pieces move one element at a time.
    template <class Move>
    static INLINE void move_window(const Warp& warp, char* memory, const T* matrices, u32 window, u32 parts,
                                   Move move) {
        if (sizeof(Piece) == sizeof(T) || reinterpret_cast<u64>(matrices) % sizeof(Piece) == 0) {
            each_unit<Piece, 8>(warp, memory, matrices, window, parts, move);
        } else {
            each_unit<T, 1>(warp, memory, matrices, window, parts, move);
        }
    }
};

// It has the window that is being read, and fetches the next one in the direction of the last move.
template <class T, int ROWS, int COLS> class InputWindow {
    typedef Windows<T, ROWS * COLS> Layout;
    static constexpr u32 NONE = ~0u;

    const Warp& warp;
    char* memory;
    const T* matrices;
    u32 present = NONE;
    u32 arriving = NONE;

    // Neighbouring windows have different halves of the memory.
    INLINE char* memory_of(u32 window) const { return memory + window % 2 * Layout::BYTES; }

    // A loop that takes several parts in a step has a call for each, so the code is not inlined.
    static __device__ __noinline__ void start_fetching(Warp warp, char* memory, const T* matrices, u32 window,
                                                       u32 parts) {
        Layout::move_window(warp, memory, matrices, window, parts, Fetch());
    }

    INLINE void move_to(u32 window, u32 parts) {
        await_fetches();
        // No lane reads the old window any more, and all parts of the arriving one are there.
        __syncwarp();
        if (window != arriving) {
            start_fetching(warp, memory_of(window), matrices, window, parts);
            await_fetches();
            __syncwarp();
        }
        bool goes_up = present == NONE ? window == 0 : window > present;
        present = window;
        arriving = goes_up ? window + 1 : window - 1;
        if (arriving <= (parts - 1) / Layout::PARTS)
            start_fetching(warp, memory_of(arriving), matrices, arriving, parts);
    }

public:
    INLINE InputWindow(const Warp& warp, int offset, const T* matrices)
        : warp(warp), memory(warp.memory + offset), matrices(matrices) {}

    // The memory may serve other problems next.
    INLINE ~InputWindow() { await_fetches(); }

    INLINE Small<T, ROWS, COLS> take(u32 part, u32 parts) {
        if (part / Layout::PARTS != present) move_to(part / Layout::PARTS, parts);
        return read_pieces<T, ROWS, COLS>(memory_of(present) +
                                          Layout::offset_of(min(warp.lane, warp.count - 1), part));
    }
};

// It gets each part once, in order, and writes each window when that is complete.
template <class T, int ROWS, int COLS> class OutputWindow {
    typedef Windows<T, ROWS * COLS> Layout;

    const Warp& warp;
    char* memory;
    T* matrices;

public:
    INLINE OutputWindow(const Warp& warp, int offset, T* matrices)
        : warp(warp), memory(warp.memory + offset), matrices(matrices) {}

    INLINE void put(const Small<T, ROWS, COLS>& values, u32 part, u32 parts, bool is_backward) const {
        write_pieces(memory + Layout::offset_of(warp.lane, part), values);
        u32 last_in_window = is_backward ? 0 : Layout::PARTS - 1;
        if (part % Layout::PARTS != last_in_window && (is_backward || part != parts - 1)) return;
        // Each lane writes pieces of the other lanes' windows, before those are filled again.
        __syncwarp();
        Layout::move_window(warp, memory, matrices, part / Layout::PARTS, parts, Flush());
        __syncwarp();
    }
};
