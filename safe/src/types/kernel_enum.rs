//! Enums that Rust and the CUDA kernels both use.

use compiler::functions::Function;
use compiler::types::{DType, Extreme, Op, SharedEnum};

/// An enum that can be a kernel's argument or parameter. A blanket implementation needs a trait of this
/// crate.
pub(crate) trait KernelEnum: SharedEnum {}

impl KernelEnum for DType {}
impl KernelEnum for Extreme {}
impl KernelEnum for Function {}
impl KernelEnum for Op {}

/// Defines an enum, and implements [`KernelEnum`] for it.
macro_rules! shared_enum {
    ($(#[$meta:meta])* $visibility:vis enum $name:ident: $integer:ident $variants:tt) => {
        ::compiler::shared_enum! { $(#[$meta])* $visibility enum $name: $integer $variants }

        impl $crate::types::KernelEnum for $name {}
    };
}
pub(crate) use shared_enum;
