//! Expressions give what their mathematics says, under every plan.

mod batch_totals;
mod derivatives;
mod derivatives_at_edges;
#[cfg(feature = "gpu")]
mod derivatives_in_pytorch;
mod draws;
mod factorings;
mod functions;
mod higher_derivatives;
mod in_place;
mod indexing;
mod loops;
mod loops_with_tests;
mod meaning;
mod mistakes;
mod orthogonal;
mod random;
mod reductions;
mod scans;
mod spectral;
mod steps;
