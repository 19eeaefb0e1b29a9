//! The functions that an expression applies to each element.

use crate::types::shared_enum;

macro_rules! functions {
    ($($(#[$meta:meta])* $variant:ident: $name:literal, $cost:literal;)*) => {
        shared_enum! {
            /// A function of the elements at one position of up to three operands, or of the position itself.
            pub(crate) enum Function: u32 {
                $($(#[$meta])* $variant,)*
            }
        }

        impl Function {
            /// Its name in a plan, and in the namespace `math` of `functions.cuh`.
            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// Roughly the instructions that it takes for one `f32`.
            pub(crate) fn cost(self) -> usize {
                match self {
                    $(Self::$variant => $cost,)*
                }
            }
        }
    };
}

functions! {
    Identity: "identity", 1;
    BatchIndex: "batch_index", 1;
    RowIndex: "row_index", 1;
    ColIndex: "col_index", 1;

    /// Also copies and broadcasts, if the type stays the same.
    Cast: "cast", 1;
    Negate: "negate", 1;
    Conjugate: "conj", 1;
    ImaginaryPart: "imag", 1;
    Abs: "abs", 1;
    Phase: "arg", 30;
    Sign: "sign", 3;
    Sqrt: "sqrt", 10;
    Cbrt: "cbrt", 15;
    Exp: "exp", 10;
    ExpM1: "exp_m1", 25;
    Ln: "ln", 25;
    Ln1p: "ln_1p", 30;
    Log2: "log2", 25;
    Log10: "log10", 25;
    Sin: "sin", 80;
    Cos: "cos", 80;
    Tan: "tan", 80;
    Asin: "asin", 25;
    Acos: "acos", 25;
    Atan: "atan", 25;
    Sinh: "sinh", 25;
    Cosh: "cosh", 20;
    Tanh: "tanh", 20;
    Asinh: "asinh", 50;
    Acosh: "acosh", 50;
    Atanh: "atanh", 40;
    Floor: "floor", 1;
    Ceil: "ceil", 1;
    Round: "round", 3;
    Trunc: "trunc", 1;
    IsFinite: "is_finite", 1;
    IsNan: "is_nan", 1;

    Add: "add", 1;
    Subtract: "subtract", 1;
    Multiply: "multiply", 1;
    Divide: "divide", 10;
    Pow: "pow", 80;
    Atan2: "atan2", 40;
    Hypot: "hypot", 20;
    /// Also the conjunction of truth values.
    Min: "min", 2;
    /// Also their disjunction.
    Max: "max", 2;
    Less: "less", 1;
    LessOrEqual: "less_or_equal", 1;
    Equal: "equal", 1;
    NotEqual: "not_equal", 1;
    /// A complex number from its two parts.
    FromParts: "from_parts", 1;

    Select: "select", 1;
}

impl Function {
    /// Whether the result depends on the element's position, and on no operand.
    pub(crate) fn is_positional(self) -> bool {
        matches!(self, Self::Identity | Self::BatchIndex | Self::RowIndex | Self::ColIndex)
    }

    /// Whether it compares sizes, which complex numbers do not have.
    pub(crate) fn needs_order(self) -> bool {
        matches!(self, Self::Atan2 | Self::Min | Self::Max | Self::Less | Self::LessOrEqual)
    }

    pub(crate) fn is_commutative(self) -> bool {
        matches!(self, Self::Add | Self::Multiply | Self::Equal | Self::NotEqual)
    }
}
