//! Computes a primitive whose operands are literals, or for which one literal is enough.

use super::scalar::{Primitive, ScalarType};

pub(super) enum Folded {
    /// The result is the operand at this position.
    Operand(usize),
    Literal(f64),
}

/// `first_type` is that of the first operand. No rule changes a bit of any result, so a zero is never dropped
/// from a sum or a product of reals.
pub(super) fn folded(
    primitive: Primitive,
    first_type: ScalarType,
    literals: &[Option<f64>],
) -> Option<Folded> {
    use Folded::{Literal, Operand};
    use Primitive::*;
    let (is_address, truth) = (first_type.is_address(), |holds: bool| Literal(holds.into()));
    let rounded = |value: f64| if first_type == ScalarType::F32 { f64::from(value as f32) } else { value };
    let is_real = matches!(first_type, ScalarType::F32 | ScalarType::F64);
    Some(match (primitive, literals) {
        (Convert(target), _) if target == first_type => Operand(0),
        (Convert(_), &[Some(value @ 0.0..=1e6)]) if !is_real => Literal(value),
        (Select, &[Some(condition), ..]) => Operand(if condition == 0.0 { 2 } else { 1 }),
        (And | Or, &[Some(a), _]) => Operand(usize::from((a == 0.0) == (primitive == Or))),
        (And | Or, &[_, Some(b)]) => Operand(usize::from((b == 0.0) == (primitive == And))),
        (Less, &[Some(a), Some(b)]) => truth(rounded(a) < rounded(b)),
        (LessOrEqual, &[Some(a), Some(b)]) => truth(rounded(a) <= rounded(b)),
        (Equal, &[Some(a), Some(b)]) => truth(rounded(a) == rounded(b)),
        (NotEqual, &[Some(a), Some(b)]) => truth(rounded(a) != rounded(b)),
        (Multiply | Divide, [_, Some(1.0)]) => Operand(0),
        (Multiply, [Some(1.0), _]) => Operand(1),
        _ if !is_address => return None,
        (Add, [Some(0.0), _]) => Operand(1),
        (Add | Subtract, [_, Some(0.0)]) | (Multiply | Divide | Remainder, [Some(0.0), _]) => Operand(0),
        (Remainder, [_, Some(1.0)]) => Literal(0.0),
        (Add, &[Some(a), Some(b)]) => Literal(a + b),
        (Subtract, &[Some(a), Some(b)]) => Literal(a - b),
        (Multiply, &[Some(a), Some(b)]) => Literal(a * b),
        (Divide, &[Some(a), Some(b)]) => Literal((a as i64 / b as i64) as f64),
        (Remainder, &[Some(a), Some(b)]) => Literal((a as i64 % b as i64) as f64),
        (Min, &[Some(a), Some(b)]) => Literal(a.min(b)),
        _ => return None,
    })
}
