//! The binary operators of the two notations in which the compiler writes its own formulas.

/// Implements each operator between a `$Type` and anything that is an `Operand` of it, and between a number
/// and a `$Type`. The method `$apply` takes the operation and the right-hand side.
macro_rules! operators {
    ($Type:ident::$apply:ident, $($trait:ident $method:ident: $operation:expr,)*) => {$(
        impl<'a, R: Operand<'a>> $trait<R> for $Type<'a> {
            type Output = Self;

            fn $method(self, rhs: R) -> Self {
                self.$apply($operation, rhs)
            }
        }

        impl<'a> $trait<$Type<'a>> for f64 {
            type Output = $Type<'a>;

            fn $method(self, rhs: $Type<'a>) -> $Type<'a> {
                rhs.literal(self).$method(rhs)
            }
        }
    )*};
}
pub(crate) use operators;
