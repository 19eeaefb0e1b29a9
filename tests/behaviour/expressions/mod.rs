//! Expressions give what their mathematics says, under every plan.

mod factorings;
mod functions;
mod in_place;
mod mistakes;
mod random;
mod reductions;
mod steps;
