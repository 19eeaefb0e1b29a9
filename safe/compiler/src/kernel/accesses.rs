//! The registers and the local matrices that each statement touches.

use super::scalar::{Element, Register};
use super::statement::{Counter, Local, LoopKind, Part, Routine, Statement};
use smallvec::SmallVec;

/// The names in one statement, without those in its body.
#[derive(Default)]
pub struct Accesses<'s> {
    pub operands: SmallVec<[&'s mut Register; 4]>,
    pub results: SmallVec<[&'s mut Register; 2]>,
    pub read: SmallVec<[&'s mut Local; 2]>,
    /// The statement may also read these, or leave parts of them as they are.
    pub written: SmallVec<[&'s mut Local; 2]>,
    pub body: Option<&'s mut Vec<Statement>>,
}

fn parts(element: &mut Element) -> impl Iterator<Item = &mut Register> {
    std::iter::once(&mut element.re).chain(&mut element.im)
}

impl Statement {
    pub fn accesses(&mut self) -> Accesses<'_> {
        let mut all = Accesses::default();
        let Accesses { operands, results, read, written, body: inner } = &mut all;
        match self {
            Self::Comment(_) | Self::Barrier => {}
            Self::Compute { result, operands: own, .. } => {
                operands.extend(own.iter_mut());
                results.push(result);
            }
            Self::Read { result, offset, guard, .. } => {
                operands.extend([offset].into_iter().chain(guard));
                results.extend(parts(result));
            }
            Self::Write { offset, value, .. } => operands.extend(parts(value).chain([offset])),
            Self::Declare { local, .. } | Self::Fetch { local, .. } | Self::MergeLanes { local, .. } => {
                written.push(local)
            }
            Self::Load { result, local, at, guard } => {
                operands.extend(at.iter_mut().chain(guard));
                results.extend(parts(result));
                read.push(local);
            }
            Self::Store { local, at, value } => {
                operands.extend(parts(value).chain(at));
                written.push(local);
            }
            Self::Flush(moves) => read.extend(moves.iter_mut().map(|(_, local)| local)),
            Self::FetchPart { local, part: Part { number, count }, .. } => {
                operands.extend([number, count]);
                written.push(local);
            }
            Self::FlushPart { local, part: Part { number, count }, .. } => {
                operands.extend([number, count]);
                read.push(local);
            }
            Self::Prefetch { offset: operand, .. } | Self::Require { condition: operand, .. } => {
                operands.push(operand)
            }
            Self::Contribute { terms, .. } => read.push(terms),
            Self::Draw {
                results: own, counter: Counter { key, step, matrix, first_matrix, block }, ..
            } => {
                operands.extend(key.iter_mut().chain(first_matrix).chain([step, matrix, block]));
                results.extend(own.iter_mut());
            }
            Self::Accumulate { totals, at, term, position } => {
                operands.extend(parts(term).chain(at).chain([position]));
                written.push(totals);
            }
            Self::Total { result, totals, at, divisor } => {
                operands.extend(at.iter_mut().chain([divisor]));
                results.extend(parts(result));
                read.push(totals);
            }
            Self::Call(Routine::Copy { to, from }) => {
                read.push(from);
                written.push(to);
            }
            Self::Call(Routine::Product { result, operands: factors, .. }) => {
                read.extend(factors);
                written.push(result);
            }
            Self::Call(Routine::AddOuterProduct { sums, left, right }) => {
                read.extend([left, right]);
                written.push(sums);
            }
            Self::Call(Routine::Factor { results: factors, operands: matrices, cutoff, .. }) => {
                operands.extend(cutoff);
                read.extend(matrices);
                written.extend(factors);
            }
            Self::Loop { variable, count, kind, body } => {
                operands.push(count);
                results.push(variable);
                if let LoopKind::InTeams { is_writer, .. } = kind {
                    results.push(is_writer);
                }
                *inner = Some(body);
            }
            Self::Repeat { variable, count, running, body } => {
                operands.push(count);
                results.push(variable);
                read.extend(running);
                *inner = Some(body);
            }
            Self::If { condition, body } => {
                operands.push(condition);
                *inner = Some(body);
            }
            Self::EachElement { offset, position, body } => {
                results.extend(position.iter_mut().chain([offset]));
                *inner = Some(body);
            }
        }
        all
    }
}
