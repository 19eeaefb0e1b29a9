//! The text of the headers that kernels may include. Those that several operations share are in `device/`,
//! and any other is in its operation's folder.

macro_rules! headers {
    ($($folder:literal: [$($name:literal,)*],)*) => {
        &[$($(($name, include_str!(concat!("../", $folder, "/", $name))),)*)*]
    };
}

/// The name and the text of each header.
pub(super) const HEADERS: &[(&str, &str)] = headers! {
    "banded": [
        "banded_staging.cuh",
        "banded_tree.cuh",
    ],
    "device": [
        "accumulators.cuh",
        "async_copy.cuh",
        "balance.cuh",
        "careful.cuh",
        "careful_matrix.cuh",
        "cluster.cuh",
        "column_norm.cuh",
        "completion.cuh",
        "cooperative_group.cuh",
        "coordinates.cuh",
        "division.cuh",
        "early_launch.cuh",
        "eig.cuh",
        "eigenpairs.cuh",
        "equilibrate.cuh",
        "exponential.cuh",
        "exponential_in_registers.cuh",
        "extremum.cuh",
        "group.cuh",
        "magnitude.cuh",
        "numbers.cuh",
        "own_matrix.cuh",
        "philox.cuh",
        "pivoted.cuh",
        "pivots.cuh",
        "progress.cuh",
        "range.cuh",
        "read_ahead.cuh",
        "reflector.cuh",
        "rotation.cuh",
        "scalar.cuh",
        "schur.cuh",
        "screen.cuh",
        "small.cuh",
        "small_spectral.cuh",
        "spectral.cuh",
        "status.cuh",
        "submatrix.cuh",
        "substitution.cuh",
        "tensor_core.cuh",
        "tile.cuh",
        "vector.cuh",
        "wide_coordinates.cuh",
        "wide_substitution.cuh",
    ],
    "expression": [
        "mapping.cuh",
    ],
    "least_squares": [
        "unproven.cuh",
    ],
    "lu": [
        "confirm_in_tile.cuh",
        "elimination.cuh",
    ],
    "product": [
        "pieces.cuh",
        "warpgroup.cuh",
    ],
    "qr": [
        "reflector_tile.cuh",
        "staging.cuh",
    ],
    "reduce": [
        "reduce.cuh",
        "segments.cuh",
        "teams.cuh",
    ],
    "spectral": [
        "gram_round.cuh",
        "jacobi_sweep.cuh",
        "reduction_columns.cuh",
        "reduction_exchange.cuh",
        "scaled_entry.cuh",
        "secular.cuh",
        "spectral_tile.cuh",
    ],
    "substitute": [
        "solution_column.cuh",
        "triangle.cuh",
    ],
};
