//! The library functions that formulas of other functions call.

use crate::kernel::Library;

/// Describes a [`Library`] function by its name in CUDA, its cost and the host's version.
macro_rules! library {
    ($name:literal, $cost:literal, |$x:ident| $host:expr) => {
        library!($name, $cost, |$x, _| $host)
    };
    ($name:literal, $cost:literal, |$x:ident, $y:pat_param| $host:expr) => {
        &$crate::kernel::Library {
            name: $name,
            cost: $cost,
            single: |$x: f32, $y: f32| $host,
            double: |$x: f64, $y: f64| $host,
        }
    };
    // The host computes it in double precision, and rounds the result.
    ($name:literal, $cost:literal, in double $host:expr) => {
        &$crate::kernel::Library {
            name: $name,
            cost: $cost,
            single: |x, _| $host(f64::from(x)) as f32,
            double: |x, _| $host(x),
        }
    };
}
pub(super) use library;

pub(super) const SQRT: &Library = library!("sqrt", 10, |x| x.sqrt());
pub(super) const CBRT: &Library = library!("cbrt", 15, |x| x.cbrt());
pub(super) const EXP: &Library = library!("exp", 10, |x| x.exp());
pub(super) const EXP_M1: &Library = library!("expm1", 25, |x| x.exp_m1());
pub(super) const LN: &Library = library!("log", 25, |x| x.ln());
pub(super) const LN_1P: &Library = library!("log1p", 30, |x| x.ln_1p());
pub(super) const SIN: &Library = library!("sin", 80, |x| x.sin());
pub(super) const COS: &Library = library!("cos", 80, |x| x.cos());
pub(super) const SINH: &Library = library!("sinh", 25, |x| x.sinh());
pub(super) const COSH: &Library = library!("cosh", 20, |x| x.cosh());
pub(super) const ATAN2: &Library = library!("atan2", 40, |y, x| y.atan2(x));
pub(super) const HYPOT: &Library = library!("hypot", 20, |x, y| x.hypot(y));
pub(super) const FLOOR: &Library = library!("floor", 1, |x| x.floor());
pub(super) const CEIL: &Library = library!("ceil", 1, |x| x.ceil());
pub(super) const ROUND: &Library = library!("round", 3, |x| x.round());
pub(super) const TRUNC: &Library = library!("trunc", 1, |x| x.trunc());
// The standard library's inverse hyperbolic functions lose digits, or overflow too soon.
pub(super) const ASINH: &Library = library!("asinh", 50, in double libm::asinh);
