// How the kernels before and after a substitution share out the columns.
#pragma once
#include "arguments.cuh"
#include "group.cuh"

// One column of the solutions, which `lane_count` neighbouring threads share.
struct Column {
    Lanes lanes;
    // Its position among the columns of the whole batch.
    u64 index;
    u64 matrix;
    u64 col;
    // The matrix of factors that it is solved with.
    u64 factor;
    Scalar* x;
    const Scalar* b;

    INLINE explicit Column(const ColumnsArguments& arguments) : lanes(arguments.lane_count) {
        Systems systems = arguments.systems;
        index = thread_index() >> (__ffs(lanes.count) - 1);
        matrix = index / systems.cols;
        col = index % systems.cols;
        factor = arguments.factors.is_shared ? 0 : matrix;
        x = systems.x + index * arguments.n;
        b = systems.b + matrix * systems.b_stride + col * arguments.n;
    }
};
