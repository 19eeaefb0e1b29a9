//! The kinds of random value.

/// What a draw makes of Philox's words. A block of four words gives four values, or two of `f64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Variate {
    Bits,
    Uniform,
    Normal,
}
