//! What the backends' operations take, beside plain arrays.

pub(super) mod exponential;
pub(super) mod factors;
pub(super) mod input;
pub(super) mod lines;
pub(super) mod qr;
pub(super) mod reductions;
pub(super) mod selection;
pub(super) mod spectral;
pub(super) mod strides;
