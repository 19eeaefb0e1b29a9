//! Why an operation does not suit its operands.

/// cusafe turns it into its own error, with the caller's line.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Mistake {
    #[error("{0}")]
    Shape(String),
    #[error("{0}")]
    Type(String),
    /// The matrices would need this many bytes, or more.
    #[error("{0} bytes are more than the address space")]
    TooLarge(u64),
}

pub type Result<T> = std::result::Result<T, Mistake>;
