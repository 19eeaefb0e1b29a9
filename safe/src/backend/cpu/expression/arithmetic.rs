//! The primitives of the kernel IR, for all lanes.

use super::layout::{TRUTHS, ZEROS};
use super::registers::{Affine, Lane, Registers, with_lane_type};
use super::totals::beats;
use crate::backend::cpu::lanes::{Lanes, Real, functions};
use compiler::kernel::{Library, Primitive, Register, ScalarType, Statement};
use compiler::types::Extreme;

/// One statement.
#[derive(Clone, Copy)]
struct Computation<'a> {
    registers: &'a Registers<'a>,
    result: Register,
    operands: &'a [Register],
}

/// Runs the `Compute` statements at the start of a list, and returns the others.
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn compute_run<'s>(registers: &Registers<'_>, mut statements: &'s [Statement]) -> &'s [Statement] {
    while let [Statement::Compute { result, primitive, operands }, rest @ ..] = statements {
        compute(registers, *result, *primitive, operands);
        statements = rest;
    }
    statements
}

#[inline(always)]
fn compute(registers: &Registers<'_>, result: Register, primitive: Primitive, operands: &[Register]) {
    let computation = Computation { registers, result, operands };
    // A choice that is the same for all lanes needs no pass over them.
    if matches!(primitive, Primitive::Select)
        && registers.layout.compares_addresses[operands[0].index()]
        && let Some(holds) = registers.uniform_truth(operands[0])
    {
        return registers.alias(result, registers.slot_of(operands[if holds { 1 } else { 2 }]));
    }
    match registers.kernel.type_of(operands[operands.len() - 1]) {
        ScalarType::Coordinate | ScalarType::Offset => match regular_address(computation, primitive) {
            Some(affine) => registers.set_affine(result, Some(affine)),
            None => on_addresses(computation, primitive),
        },
        ScalarType::F32 => on_singles(computation, primitive),
        ScalarType::F64 => on_doubles(computation, primitive),
        ScalarType::Bool | ScalarType::U32 => on_words(computation, primitive),
    }
}

impl Computation<'_> {
    #[inline(always)]
    fn unary<T: Lane, U: Lane>(self, function: impl Fn(Lanes<T>) -> Lanes<U>) {
        let a = self.registers.of(self.operands[0]);
        self.registers.define(
            self.result,
            #[inline(always)]
            |frame| function(a.get(frame)),
        );
    }

    /// A function of one operand gets it twice.
    #[inline(always)]
    fn binary<T: Lane, U: Lane>(self, function: impl Fn(T, T) -> U) {
        let (a, b) =
            (self.registers.of(self.operands[0]), self.registers.of(self.operands[self.operands.len() - 1]));
        self.registers.define(
            self.result,
            #[inline(always)]
            |frame| a.get(frame).zip(b.get(frame), &function),
        );
    }

    #[inline(always)]
    fn select<T: Lane>(self) {
        let Self { registers, result, operands } = self;
        let (condition, a, b) =
            (registers.of::<u32>(operands[0]), registers.of::<T>(operands[1]), registers.of(operands[2]));
        registers.define(
            result,
            #[inline(always)]
            |frame| condition.get(frame).select(a.get(frame), b.get(frame)),
        );
    }

    #[inline(always)]
    fn convert<T: Lane>(self, target: ScalarType) {
        with_lane_type!(target, U => self.unary(#[inline(always)] |a: Lanes<T>| a.map(|own| U::narrow(own.widen()))));
    }

    /// An index that all lanes have, such as a step, becomes a regular address.
    #[inline(always)]
    fn index_to_address(self) {
        let Self { registers, result, operands } = self;
        let (indices, first) = (registers.of::<u32>(operands[0]), registers.first_word(operands[0]));
        let differs = |frame: usize| {
            indices.get(frame).0[..registers.working_lanes(frame)].iter().any(|&own| own != first)
        };
        let is_uniform = !(0..registers.frames).any(differs);
        registers.set_affine(result, is_uniform.then(|| Affine::uniform(first.into())));
        if !is_uniform {
            self.convert::<u32>(ScalarType::Offset);
        }
    }

    /// `call` applies a library function that has no version for all lanes here.
    #[inline(always)]
    fn on_reals<R: Real + Lane>(self, primitive: Primitive, call: impl Fn(&Library) -> fn(R, R) -> R) {
        match primitive {
            Primitive::Negate => self.unary(
                #[inline(always)]
                |a: Lanes<R>| -a,
            ),
            Primitive::Abs => self.unary(Lanes::<R>::abs),
            Primitive::Add => self.binary(|a: R, b| a + b),
            Primitive::Subtract => self.binary(|a: R, b| a - b),
            Primitive::Multiply => self.binary(|a: R, b| a * b),
            Primitive::Divide => self.binary(|a: R, b| a / b),
            Primitive::MultiplyAdd => {
                let operand = |at: usize| self.registers.of::<R>(self.operands[at]);
                let (a, b, c) = (operand(0), operand(1), operand(2));
                self.registers.define(
                    self.result,
                    #[inline(always)]
                    |frame| a.get(frame).mul_add(b.get(frame), c.get(frame)),
                );
            }
            Primitive::CopySign => self.binary(R::copysign),
            Primitive::Less => self.binary(|a: R, b| u32::from(a < b)),
            Primitive::LessOrEqual => self.binary(|a: R, b| u32::from(a <= b)),
            Primitive::Beats(Extreme::Least) => self.binary(|a: R, b| u32::from(beats(Extreme::Least, a, b))),
            Primitive::Beats(Extreme::Greatest) => {
                self.binary(|a: R, b| u32::from(beats(Extreme::Greatest, a, b)))
            }
            Primitive::Equal => self.binary(|a: R, b| u32::from(a == b)),
            Primitive::NotEqual => self.binary(|a: R, b| u32::from(a != b)),
            Primitive::Select => self.select::<R>(),
            Primitive::Convert(target) => self.convert::<R>(target),
            Primitive::Call(Library { name: "sqrt", .. }) => self.unary(Lanes::<R>::sqrt),
            Primitive::Call(Library { name: "floor", .. }) => self.unary(
                #[inline(always)]
                |a: Lanes<R>| a.map(R::floor),
            ),
            Primitive::Call(library) => self.call(call(library)),
            Primitive::Remainder
            | Primitive::Min
            | Primitive::ShiftRight
            | Primitive::And
            | Primitive::Or => self.misapplied(primitive),
        }
    }

    /// Calls a scalar function, for only those lanes that have work.
    fn call<R: Real + Lane>(self, function: fn(R, R) -> R) {
        let Self { registers, result, operands } = self;
        let (a, b) = (registers.of::<R>(operands[0]), registers.of::<R>(operands[operands.len() - 1]));
        registers.define(result, |frame| {
            let (mut values, others) = (a.get(frame), b.get(frame));
            let working = values.0.iter_mut().zip(others.0).take(registers.lanes - frame * others.0.len());
            working.for_each(|(value, other)| *value = function(*value, other));
            values
        });
    }

    fn misapplied(self, primitive: Primitive) {
        unreachable!(
            "no lowering applies {primitive:?} to {:?}",
            self.registers.kernel.type_of(self.operands[0])
        );
    }
}

#[inline(always)]
#[allow(clippy::redundant_closure, reason = "only a closure can be marked to be inlined, and so use AVX2")]
fn on_singles(computation: Computation<'_>, primitive: Primitive) {
    match primitive {
        Primitive::Call(Library { name: "exp", .. }) => computation.unary(
            #[inline(always)]
            |x| functions::exp_f32(x),
        ),
        Primitive::Call(Library { name: "sin", .. }) => computation.unary(
            #[inline(always)]
            |x| functions::sin_f32(x),
        ),
        Primitive::Call(Library { name: "cos", .. }) => computation.unary(
            #[inline(always)]
            |x| functions::cos_f32(x),
        ),
        _ => computation.on_reals(primitive, |library| library.single),
    }
}

#[inline(always)]
#[allow(clippy::redundant_closure, reason = "only a closure can be marked to be inlined, and so use AVX2")]
fn on_doubles(computation: Computation<'_>, primitive: Primitive) {
    match primitive {
        Primitive::Call(Library { name: "exp", .. }) => computation.unary(
            #[inline(always)]
            |x| functions::exp_f64(x),
        ),
        _ => computation.on_reals(primitive, |library| library.double),
    }
}

#[inline(always)]
fn on_words(computation: Computation<'_>, primitive: Primitive) {
    match primitive {
        Primitive::Add => computation.binary(u32::wrapping_add),
        Primitive::Subtract => computation.binary(u32::wrapping_sub),
        Primitive::Multiply => computation.binary(u32::wrapping_mul),
        // A lane without work may hold a divisor of 0.
        Primitive::Divide => computation.binary(|a: u32, b| a / b.max(1)),
        Primitive::Remainder => computation.binary(|a: u32, b| a % b.max(1)),
        Primitive::Less | Primitive::Beats(Extreme::Least) => {
            computation.binary(|a: u32, b| u32::from(a < b))
        }
        Primitive::Beats(Extreme::Greatest) => computation.binary(|a: u32, b| u32::from(b < a)),
        Primitive::LessOrEqual => computation.binary(|a: u32, b| u32::from(a <= b)),
        Primitive::Equal => computation.binary(|a: u32, b| u32::from(a == b)),
        Primitive::NotEqual => computation.binary(|a: u32, b| u32::from(a != b)),
        Primitive::And => computation.binary(|a: u32, b| a & b),
        Primitive::Or => computation.binary(|a: u32, b| a | b),
        Primitive::Select => computation.select::<u32>(),
        Primitive::Min => computation.binary(u32::min),
        Primitive::Convert(target) if target.is_address() => computation.index_to_address(),
        Primitive::Convert(target) => computation.convert::<u32>(target),
        Primitive::Negate | Primitive::Abs | Primitive::MultiplyAdd | Primitive::CopySign => {
            computation.misapplied(primitive)
        }
        Primitive::ShiftRight | Primitive::Call(_) => computation.misapplied(primitive),
    }
}

/// The result, if it is an affine address.
#[inline(always)]
fn regular_address(
    Computation { registers, operands, .. }: Computation<'_>,
    primitive: Primitive,
) -> Option<Affine> {
    let (a, b) = (registers.affine(operands[0])?, registers.affine(*operands.get(1)?)?);
    let are_uniform = a.step == 0 && b.step == 0;
    Some(match primitive {
        Primitive::Add => Affine { first: a.first.wrapping_add(b.first), step: a.step.wrapping_add(b.step) },
        Primitive::Subtract => {
            Affine { first: a.first.wrapping_sub(b.first), step: a.step.wrapping_sub(b.step) }
        }
        Primitive::Multiply if b.step == 0 => {
            Affine { first: a.first.wrapping_mul(b.first), step: a.step.wrapping_mul(b.first) }
        }
        Primitive::Divide if are_uniform => Affine::uniform(a.first / b.first),
        Primitive::Remainder if are_uniform => Affine::uniform(a.first % b.first),
        Primitive::ShiftRight if are_uniform => Affine::uniform(a.first >> b.first),
        Primitive::Min if are_uniform => Affine::uniform(a.first.min(b.first)),
        _ => return None,
    })
}

#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
fn on_addresses(computation: Computation<'_>, primitive: Primitive) {
    #[inline(always)]
    fn apply<U: Lane>(
        Computation { registers, result, operands }: Computation<'_>,
        function: impl Fn(i64, i64) -> U,
    ) {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        if let (Some(Affine { first: a, step: 0 }), Some(Affine { first: b, step: 0 })) =
            (registers.affine(a), registers.affine(b))
        {
            if registers.kernel.type_of(result) == ScalarType::Bool {
                return registers.alias(result, if function(a, b) == U::default() { ZEROS } else { TRUTHS });
            }
            let same = Lanes::splat(function(a, b));
            return registers.define(result, |_| same);
        }
        registers.define(
            result,
            #[inline(always)]
            |frame| registers.addresses(a, frame).zip(registers.addresses(b, frame), &function),
        );
    }
    computation.registers.set_affine(computation.result, None);
    match primitive {
        Primitive::Add => apply(computation, i64::wrapping_add),
        Primitive::Subtract => apply(computation, i64::wrapping_sub),
        Primitive::Multiply => apply(computation, i64::wrapping_mul),
        Primitive::Divide => apply(computation, |a, b| a / b.max(1)),
        Primitive::Remainder => apply(computation, |a, b| a % b.max(1)),
        Primitive::Min => apply(computation, i64::min),
        Primitive::Less => apply(computation, |a, b| u32::from(a < b)),
        Primitive::LessOrEqual => apply(computation, |a, b| u32::from(a <= b)),
        Primitive::Equal => apply(computation, |a, b| u32::from(a == b)),
        Primitive::NotEqual => apply(computation, |a, b| u32::from(a != b)),
        Primitive::Convert(ScalarType::U32) => apply(computation, |a, _| a as u32),
        Primitive::Negate | Primitive::Abs | Primitive::MultiplyAdd | Primitive::CopySign => {
            computation.misapplied(primitive)
        }
        Primitive::And | Primitive::Or | Primitive::Select | Primitive::Beats(_) | Primitive::Convert(_) => {
            computation.misapplied(primitive)
        }
        Primitive::ShiftRight | Primitive::Call(_) => computation.misapplied(primitive),
    }
}
