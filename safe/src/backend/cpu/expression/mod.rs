//! The CPU as a target of the compiler. It interprets the kernel IR with an element, or a whole problem, in
//! each SIMD lane, so the cost of each statement's dispatch is spread over many.

mod arithmetic;
mod batch_totals;
mod compaction;
mod draws;
mod in_lanes;
mod interpreted;
mod layout;
mod lifetimes;
mod machine;
mod memory;
mod registers;
mod routines;
mod statuses;
mod target;
mod totals;

pub(super) use in_lanes::InLanes;
#[cfg(feature = "__internals")]
pub(crate) use interpreted::Interpreted;
pub(crate) use target::CpuTarget;
