//! How a scatter combines its terms, and the failures that a formula can state.

/// What a scatter makes of the terms that have one index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Combination {
    Sum,
    /// For indices only. It is 0 where there is no term.
    Greatest,
}

/// Why a problem fails a requirement. Each has the name of its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    OutOfRange,
    NotConverged,
    NoDerivative,
}
