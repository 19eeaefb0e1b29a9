//! Adds derivatives to a recorded graph, as ordinary instructions. So they nest, and no backend knows of
//! them.
//!
//! Each operation has one rule, which gives the tangents of its results. Forward mode applies the rules to
//! real tangents. Reverse mode applies them to placeholders, and then transposes the few linear operations
//! that they are made of. Only a loop has a second rule, since it cannot be reversed without checkpoints.
//!
//! A complex number counts as two real ones. The inner product of a cotangent and a tangent is Re⟨w, v⟩.

mod banded;
mod checkpoints;
mod expansions;
mod factorings;
mod functions;
mod kinks;
mod modes;
mod reverse;
mod rules;
mod scalar_function;
mod series;
mod smoothing;
mod spectral;
mod sweep;
mod tape;
mod term;
mod transposition;

pub use modes::{Derivative, differentiate};
