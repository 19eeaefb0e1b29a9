//! The GPU as a target of the compiler: what it fuses, which schedule a region gets, and the launch of the
//! result.

mod kernel;
mod parameters;
mod schedules;
mod single_map;
mod target;
mod tuning;

pub(super) use kernel::load as load_generated;
pub(super) use single_map::{ANY_MAP, BASIC_MAP, SingleMap};
pub(crate) use target::GpuPlanner;
#[cfg(all(feature = "cpu", feature = "__internals"))]
pub(crate) use target::GpuTarget;
