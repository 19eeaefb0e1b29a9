// Cholesky factors with a block for each matrix, and at least a thread for each row.
// It goes through the columns WIDTH at a time: a thread holds one row of them, subtracts the earlier
// columns, which it reads back from memory, and then helps to factor them.
#include "equilibrate.cuh"

struct alignas(16) Line {
    Scalar at[WIDTH];
};

// `l` may be `a`.
KERNEL void __launch_bounds__(THREADS) cholesky(Scalar* l, const Scalar* a, int n, u8* codes, u32* alarm) {
    __shared__ Line tops[WIDTH];
    __shared__ Line columns[2];
    a += u64(blockIdx.x) * n * n;
    l += u64(blockIdx.x) * n * n;
    int own = threadIdx.x;
    __shared__ short row_shifts[THREADS];
    bool is_scaled = __syncthreads_or(own < n && is_tiny_diagonal(a[own * (n + 1)]));
    if (__builtin_expect(is_scaled, 0)) {
        equilibrate_hermitian(Group::whole_block(), {l, u64(n), n}, a, row_shifts);
        a = l;
    }
    Real input_taint = 0;
    bool is_definite = true;
    for (int first = 0; first < n; first += WIDTH) {
        int row = first + own, width = min(WIDTH, n - first);
        bool is_active = row < n;
        Scalar values[WIDTH];
        UNROLL for (int c = 0; c < WIDTH; c++) {
            values[c] = is_active && c <= own ? a[(first + c) * n + row] : scalar(0);
            if (COMPLEX && c == own) values[c] = scalar(real_part(values[c]));
        }
        UNROLL for (int c = 0; c < WIDTH; c++) input_taint = tainted(input_taint, values[c]);
        for (int c = 0; c < width && own < first; c++) l[(first + c) * n + own] = scalar(0);

        for (int done = 0; done < first; done += WIDTH) {
            __syncthreads();
            for (int at = own; at < WIDTH * WIDTH; at += blockDim.x) {
                int k = at / WIDTH, c = at % WIDTH;
                tops[k].at[c] = c < width ? conjugated(l[(done + k) * n + first + c]) : scalar(0);
            }
            __syncthreads();
            NO_UNROLL for (int start = 0; start < WIDTH && is_active; start += 8) {
                Scalar lefts[8];
                UNROLL for (int k = 0; k < 8; k++) lefts[k] = l[(done + start + k) * n + row];
                UNROLL for (int k = 0; k < 8; k++) {
                    UNROLL for (int c = 0; c < WIDTH; c++) values[c] = minus_product(values[c], lefts[k], tops[start + k].at[c]);
                }
            }
        }

        // Each step shifts the columns one register to the left, so that the loop needs no unrolling.
        NO_UNROLL for (int k = 0; k < width; k++) {
            Line& column = columns[k % 2];
            if (own < WIDTH) column.at[(own - k + WIDTH) % WIDTH] = conjugated(values[0]);
            __syncthreads();
            if (!is_active) continue;
            Real pivot = real_part(column.at[0]), root = sqrt(pivot), scale = 1 / root;
            is_definite &= pivot > 0;
            Scalar value = own > k ? values[0] * scale : scalar(own == k ? root : 0), multiplier = value * scale;
            l[(first + k) * n + row] = value;
            UNROLL for (int c = 1; c < WIDTH; c++) values[c - 1] = minus_product(values[c], multiplier, column.at[c]);
        }
    }
    bool bad_input = __syncthreads_or(input_taint != 0), bad_pivot = __syncthreads_or(!is_definite);
    u8 outcome = bad_input ? NOT_FINITE : bad_pivot ? NOT_POSITIVE_DEFINITE : OK;
    if (own == 0) report(codes + blockIdx.x, outcome, alarm);
    if (__builtin_expect(is_scaled && outcome == OK, 0)) unscale_cholesky(Group::whole_block(), {l, u64(n), n}, row_shifts);
    for (int at = own; at < n * n && outcome != OK; at += blockDim.x) l[at] = not_a_number();
}
