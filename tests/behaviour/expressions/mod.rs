//! Expressions give what their mathematics says, under every plan.

mod factorings;
mod functions;
mod in_place;
mod loops;
mod meaning;
mod mistakes;
mod orthogonal;
mod random;
mod reductions;
mod spectral;
mod steps;
