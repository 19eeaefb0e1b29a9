//! Chooses between our kernels and the vendor's.

pub(super) use super::vendor::{cholesky, eliminate, lu, product, substitute};
