// Cumulative sums along lines whose terms lie `stride` apart. Real numbers are added in double precision.
//
// Each line is cut into segments, and a block takes one segment of a few lines. `parts` threads share a line,
// each with TERMS neighbouring terms in a round. The order of the additions depends only on the shape.
//
//   IS_INDEX  Whether the terms are of type u32, and not `Real`.
//   THREADS   The threads of a block.
//   TERMS     The terms of a thread in one round.
//
// `LineArguments` is defined in cumulative_sum.rs.
#include "arguments.cuh"

#if IS_INDEX
typedef u32 Term;
typedef u32 Total;
#else
typedef Real Term;
typedef double Total;
#endif

struct alignas(16) Terms {
    Term at[TERMS];
};

// This thread's share of the work. Each `width` neighbouring threads have neighbouring lines.
struct Share {
    const LineArguments& arguments;
    u32 part;
    u32 segment;
    u64 line;
    // The offset of the line's first term.
    u64 start;

    INLINE explicit Share(const LineArguments& arguments) : arguments(arguments) {
        u32 width = arguments.width;
        u32 parts = arguments.parts;
        part = threadIdx.x / width % parts;
        segment = blockIdx.x % arguments.segments;
        u32 line_in_block = threadIdx.x / (width * parts) * width + threadIdx.x % width;
        line = u64(blockIdx.x / arguments.segments) * (THREADS / parts) + line_in_block;
        start = line / arguments.stride * arguments.stride * arguments.len + line % arguments.stride;
    }

    INLINE bool has_line() const { return line < arguments.lines; }
    INLINE u64 segment_start() const { return segment * arguments.segment_len; }
    INLINE u64 segment_end() const { return min(segment_start() + arguments.segment_len, arguments.len); }
    INLINE u64 round_len() const { return arguments.parts * TERMS; }

    // Whether the terms from number `first` on can move as one aligned piece.
    INLINE bool are_packed(const Term* terms, u64 first, u64 end) const {
        return has_line() && arguments.stride == 1 && first + TERMS <= end &&
               u64(terms) % alignof(Terms) == 0;
    }

    // A term from number `end` on is 0.
    INLINE Terms read(u64 first, u64 end) const {
        const Term* terms = static_cast<const Term*>(arguments.terms) + start + first * arguments.stride;
        if (are_packed(terms, first, end)) return *reinterpret_cast<const Terms*>(terms);
        Terms own;
        UNROLL for (int at = 0; at < TERMS; at++) own.at[at] =
            has_line() && first + at < end ? terms[at * arguments.stride] : 0;
        return own;
    }

    INLINE void write(const Terms& own, u64 first, u64 end) const {
        Term* sums = static_cast<Term*>(arguments.out) + start + first * arguments.stride;
        if (are_packed(sums, first, end)) {
            *reinterpret_cast<Terms*>(sums) = own;
            return;
        }
        UNROLL for (int at = 0; at < TERMS; at++) {
            if (has_line() && first + at < end) sums[at * arguments.stride] = own.at[at];
        }
    }

    // This thread's share of the sum of the terms from `begin` up to `end`.
    INLINE Total partial_sum(u64 begin, u64 end) const {
        Total sum = 0;
        UNROLL_BY(4) for (u64 first = begin + part * TERMS; first < end; first += round_len()) {
            Terms own = read(first, end);
            UNROLL for (int at = 0; at < TERMS; at++) sum += own.at[at];
        }
        return sum;
    }

    // Returns the sum of the line's earlier parts, and sets `all` to that of all. The whole block calls this.
    INLINE Total scan(Total own, Total& all) const {
        __shared__ Total buffers[2][THREADS];
        int side = 0;
        buffers[side][threadIdx.x] = own;
        __syncthreads();
        for (u32 distance = 1; distance < arguments.parts; distance *= 2) {
            if (part >= distance) own += buffers[side][threadIdx.x - distance * arguments.width];
            side ^= 1;
            buffers[side][threadIdx.x] = own;
            __syncthreads();
        }
        all = buffers[side][threadIdx.x + (arguments.parts - 1 - part) * arguments.width];
        Total earlier = part == 0 ? 0 : buffers[side][threadIdx.x - arguments.width];
        // The next call overwrites the buffers.
        __syncthreads();
        return earlier;
    }

    INLINE Total* segment_sums() const {
        return static_cast<Total*>(arguments.segment_sums) + line * arguments.segments;
    }
};

KERNEL void __launch_bounds__(THREADS) sum_segments(LineArguments arguments) {
    Share share(arguments);
    Total sum;
    share.scan(share.partial_sum(share.segment_start(), share.segment_end()), sum);
    if (share.has_line() && share.part == 0) share.segment_sums()[share.segment] = sum;
}

KERNEL void __launch_bounds__(THREADS) accumulate(LineArguments arguments) {
    Share share(arguments);
    // A short line has no sums of segments, since reading its earlier terms again is quicker than a launch.
    Total carried = 0;
    if (!arguments.segment_sums) {
        carried = share.partial_sum(0, share.segment_start());
    } else if (share.has_line()) {
        for (u32 at = share.part; at < share.segment; at += arguments.parts)
            carried += share.segment_sums()[at];
    }
    if (share.segment > 0) share.scan(carried, carried);

    for (u64 round = share.segment_start(); round < share.segment_end(); round += share.round_len()) {
        u64 first = round + share.part * TERMS;
        Terms own = share.read(first, share.segment_end());
        Total own_sum = 0;
        UNROLL for (int at = 0; at < TERMS; at++) own_sum += own.at[at];
        Total round_sum;
        Total running = carried + share.scan(own_sum, round_sum);
        UNROLL for (int at = 0; at < TERMS; at++) {
            running += own.at[at];
            own.at[at] = running;
        }
        share.write(own, first, share.segment_end());
        carried += round_sum;
    }
}
