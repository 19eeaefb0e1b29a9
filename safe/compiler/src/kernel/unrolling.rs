//! Does for an interpreter what CUDA's compiler does for a GPU: unrolls the loops over small matrices, and
//! replaces their entries by registers.
//!
//! An entry is stored only if a routine, a move or a later step needs it in its matrix. A value is computed
//! only once such a statement needs it, which drops unused ones and keeps few alive at once.

use super::accesses::Accesses;
use super::builder::Builder;
use super::folding::{Folded, folded};
use super::scalar::{Element, Origin, Primitive, Register, ScalarType};
use super::statement::{Kernel, Local, LocalMatrix, LoopKind, Routine, Space, Statement};
use crate::types::Op;
use smallvec::SmallVec;
use std::collections::BTreeSet;

/// A larger matrix that is complete in memory is copied in one statement.
const LARGEST_COPIED_BY_ENTRIES: usize = 4;
/// A larger product is quicker in its routine, whose sums share their loads.
const MOST_WRITTEN_MULTIPLY_ADDS: usize = 16;

/// The same kernel for one thread that has a whole problem. There is none if it would have more than
/// `most_scalars` values.
pub fn unrolled(kernel: &Kernel, most_scalars: usize) -> Option<Kernel> {
    let mut pass = Unrolling {
        builder: Builder::new(),
        old_locals: &kernel.locals,
        scalars: Vec::new(),
        of_registers: vec![Scalar(0); kernel.registers.len()],
        of_locals: vec![Local(0); kernel.locals.len()],
        entries: Vec::new(),
        types: kernel.registers.iter().map(|register| register.0).collect(),
        most_scalars,
    };
    for (register, origin) in kernel.origins().filter(|own| own.1 != Origin::Statement) {
        let own_type = kernel.type_of(register);
        let given = match origin {
            Origin::IsInBatch | Origin::IsLeader => pass.builder.literal(own_type, 1.0),
            Origin::Argument(index) => pass.builder.literal(own_type, kernel.arguments[index].0 as f64),
            _ => pass.builder.given(own_type, origin),
        };
        pass.of_registers[register.index()] = pass.add(Definition::Written(given));
    }
    pass.statements(&mut kernel.body.clone())?;

    let (mut body, Builder { registers, depends_on_data, locals, .. }) =
        (pass.builder.take_body(), pass.builder);
    drop_unused_loads(&mut body, &mut vec![false; registers.len()]);
    Some(Kernel { body, registers, depends_on_data, locals, ..kernel.clone() })
}

/// Names a value, which may have no statement yet.
#[derive(Clone, Copy)]
struct Scalar(usize);

enum Definition {
    Written(Register),
    Pending(Primitive, SmallVec<[Scalar; 3]>),
}

/// The value in one entry of a local matrix.
#[derive(Clone, Copy)]
struct Entry {
    re: Scalar,
    im: Option<Scalar>,
    /// The depth of the block to which its store belongs, while that has not been written.
    pending_store: Option<usize>,
}

struct Unrolling<'k> {
    builder: Builder,
    old_locals: &'k [LocalMatrix],
    types: Vec<ScalarType>,
    scalars: Vec<Definition>,
    /// What stands for each old register and local matrix, in the present turn of each loop.
    of_registers: Vec<Scalar>,
    of_locals: Vec<Local>,
    /// For each new local matrix. Only those in registers have any.
    entries: Vec<Vec<Entry>>,
    most_scalars: usize,
}

impl Unrolling<'_> {
    fn add(&mut self, definition: Definition) -> Scalar {
        self.scalars.push(definition);
        Scalar(self.scalars.len() - 1)
    }

    fn literal(&mut self, own_type: ScalarType, value: f64) -> Scalar {
        let register = self.builder.literal(own_type, value);
        self.add(Definition::Written(register))
    }

    fn literal_value(&self, scalar: Scalar) -> Option<f64> {
        let Definition::Written(register) = self.scalars[scalar.0] else { return None };
        self.builder.literal_value(register)
    }

    fn known(&self, old: Register) -> Option<f64> {
        self.literal_value(self.of_registers[old.index()])
    }

    /// Writes the statements that a value needs. They may be thousands deep, so this does not recurse.
    fn written(&mut self, scalar: Scalar) -> Register {
        let mut unfinished = vec![scalar];
        loop {
            let last = unfinished[unfinished.len() - 1];
            let (primitive, operands) = match self.scalars[last.0] {
                Definition::Written(register) if unfinished.len() == 1 => return register,
                Definition::Written(_) => {
                    unfinished.pop();
                    continue;
                }
                Definition::Pending(primitive, ref operands) => (primitive, operands),
            };
            let register_of = |&operand: &Scalar| match self.scalars[operand.0] {
                Definition::Written(register) => Ok(register),
                Definition::Pending(..) => Err(operand),
            };
            match operands.iter().map(register_of).collect::<Result<SmallVec<[_; 3]>, _>>() {
                Ok(registers) => {
                    self.scalars[last.0] = Definition::Written(self.builder.compute(primitive, &registers))
                }
                Err(operand) => unfinished.push(operand),
            }
        }
    }

    fn statements(&mut self, statements: &mut [Statement]) -> Option<()> {
        for statement in statements {
            if self.scalars.len() > self.most_scalars {
                return None;
            }
            match *statement {
                Statement::Comment(_) | Statement::Barrier | Statement::Prefetch { .. } => {}
                Statement::MergeLanes { .. } => {}
                Statement::Compute { result, primitive, ref operands } => {
                    self.compute(result, primitive, operands)
                }
                Statement::Declare { local, is_zeroed } => self.declare(local, is_zeroed),
                Statement::Load { result, guard: Some(guard), .. } if self.known(guard) == Some(0.0) => {
                    let zero = self.literal(self.types[result.re.index()], 0.0);
                    result.parts().for_each(|part| self.of_registers[part.index()] = zero);
                }
                Statement::Load { result, local, at, guard } => {
                    let is_inside = guard.is_none_or(|guard| self.known(guard).is_some());
                    match self.entry(local, at).filter(|_| is_inside) {
                        Some(&mut Entry { re, im, .. }) => {
                            let parts = result.parts().zip([re].into_iter().chain(im));
                            parts.for_each(|(old, new)| self.of_registers[old.index()] = new)
                        }
                        None => self.keep(statement)?,
                    }
                }
                Statement::Store { local, at, value } => {
                    let (re, im) = (
                        self.of_registers[value.re.index()],
                        value.im.map(|im| self.of_registers[im.index()]),
                    );
                    let pending_store = Some(self.builder.depth());
                    match self.entry(local, at) {
                        Some(entry) => *entry = Entry { re, im, pending_store },
                        None => self.keep(statement)?,
                    }
                }
                Statement::Call(Routine::Copy { to, from }) if self.is_copied_by_entries([to, from]) => {
                    let ([to, from], pending_store) =
                        ([to, from].map(|own| self.of_locals[own.index()]), Some(self.builder.depth()));
                    self.entries[to.index()] = self.entries[from.index()]
                        .iter()
                        .map(|&entry| Entry { pending_store, ..entry })
                        .collect();
                }
                Statement::Call(Routine::Product { result, operands, ops })
                    if self.is_written_out(result, operands) =>
                {
                    self.multiply(result, operands, ops)
                }
                Statement::Loop { variable, count, kind: LoopKind::Unrolled, ref mut body } => {
                    for turn in 0..self.known(count)? as usize {
                        self.of_registers[variable.index()] =
                            self.literal(self.types[variable.index()], turn as f64);
                        self.statements(body)?;
                    }
                }
                Statement::If { condition, ref mut body } if self.known(condition) == Some(1.0) => {
                    self.statements(body)?
                }
                _ => self.keep(statement)?,
            }
        }
        Some(())
    }

    fn compute(&mut self, result: Register, primitive: Primitive, operands: &[Register]) {
        let literals: SmallVec<[_; 3]> = operands.iter().map(|&operand| self.known(operand)).collect();
        let scalars: SmallVec<[_; 3]> =
            operands.iter().map(|operand| self.of_registers[operand.index()]).collect();
        self.of_registers[result.index()] =
            match folded(primitive, self.types[operands[0].index()], &literals) {
                Some(Folded::Operand(position)) => scalars[position],
                Some(Folded::Literal(value)) => self.literal(self.types[result.index()], value),
                None => self.add(Definition::Pending(primitive, scalars)),
            };
    }

    fn declare(&mut self, old: Local, is_zeroed: bool) {
        let matrix = self.old_locals[old.index()];
        let is_in_registers = matrix.space == Space::Registers;
        self.of_locals[old.index()] = self.builder.declare(matrix, is_zeroed && !is_in_registers);
        let zero = self.literal(ScalarType::of(matrix.dtype), 0.0);
        let entry = Entry {
            re: zero,
            im: matrix.dtype.is_complex().then_some(zero),
            pending_store: is_zeroed.then(|| self.builder.depth()),
        };
        self.entries.push(vec![entry; if is_in_registers { matrix.rows * matrix.cols } else { 0 }]);
    }

    /// The entry at a place that is known by now.
    fn entry(&mut self, old: Local, [row, col]: [Register; 2]) -> Option<&mut Entry> {
        let number =
            self.known(col)? as usize * self.old_locals[old.index()].rows + self.known(row)? as usize;
        self.entries[self.of_locals[old.index()].index()].get_mut(number)
    }

    fn is_copied_by_entries(&self, old: [Local; 2]) -> bool {
        let [to, from] = old.map(|own| &self.entries[self.of_locals[own.index()].index()]);
        let is_pending = from.iter().any(|entry| entry.pending_store.is_some());
        !to.is_empty() && to.len() == from.len() && (is_pending || from.len() <= LARGEST_COPIED_BY_ENTRIES)
    }

    fn is_written_out(&self, result: Local, [left, right]: [Local; 2]) -> bool {
        let [c, a, b] =
            [result, left, right].map(|old| self.entries[self.of_locals[old.index()].index()].len());
        // The product of the three sizes is the square of the multiply-adds.
        let is_small = (1..=MOST_WRITTEN_MULTIPLY_ADDS.pow(2)).contains(&(a * b * c));
        is_small && !self.old_locals[result.index()].dtype.is_complex()
    }

    /// Each sum has its terms in the order of the routine.
    fn multiply(&mut self, result: Local, operands: [Local; 2], ops: [Op; 2]) {
        let LocalMatrix { dtype, rows, cols, .. } = self.old_locals[result.index()];
        let terms = self.entries[self.of_locals[operands[0].index()].index()].len() / rows;
        let (zero, pending_store) = (self.literal(ScalarType::of(dtype), 0.0), Some(self.builder.depth()));
        for (row, col) in (0..cols).flat_map(|col| (0..rows).map(move |row| (row, col))) {
            let sum = (0..terms).fold(zero, |sum, term| {
                let factors = [(0, [row, term]), (1, [term, col])].map(|(side, [row, col])| {
                    let ([row, col], old) = (
                        if ops[side] == Op::Plain { [row, col] } else { [col, row] },
                        operands[side].index(),
                    );
                    self.entries[self.of_locals[old].index()][col * self.old_locals[old].rows + row].re
                });
                self.add(Definition::Pending(Primitive::MultiplyAdd, [factors[0], factors[1], sum].into()))
            });
            self.entries[self.of_locals[result.index()].index()][col * rows + row] =
                Entry { re: sum, im: None, pending_store };
        }
    }

    fn place(&mut self, local: Local, number: usize) -> [Register; 2] {
        let rows = self.builder.locals[local.index()].rows;
        [number % rows, number / rows].map(|own| self.builder.coordinate(own))
    }

    /// Writes the pending stores. All their values come first, since those may read what the stores replace.
    fn store(&mut self, locals: &[Local]) {
        let mut stores = Vec::new();
        for &local in locals {
            for number in 0..self.entries[local.index()].len() {
                let &mut Entry { re, im, ref mut pending_store } = &mut self.entries[local.index()][number];
                let Some(depth) = pending_store.take() else { continue };
                let value = Element { re: self.written(re), im: im.map(|im| self.written(im)) };
                stores.push((depth, Statement::Store { local, at: self.place(local, number), value }));
            }
        }
        stores.into_iter().for_each(|(depth, store)| self.builder.push_at_depth(depth, store));
    }

    /// Takes each entry from its matrix again, after a statement has changed that.
    fn reload(&mut self, locals: &[Local]) {
        for &local in locals {
            for number in 0..self.entries[local.index()].len() {
                let at = self.place(local, number);
                let Element { re, im } = self.builder.load_afresh(local, at);
                let (re, im) =
                    (self.add(Definition::Written(re)), im.map(|im| self.add(Definition::Written(im))));
                self.entries[local.index()][number] = Entry { re, im, pending_store: None };
            }
        }
    }

    /// Writes a statement as it is, with the new names. It works on memory, so the matrices that it touches
    /// are stored before it, and those that it changes are loaded again after it. So it is for each turn of a
    /// body.
    fn keep(&mut self, old: &mut Statement) -> Option<()> {
        // The old body is lent to its rewriting, so that the clone has none.
        let mut old_body = old.accesses().body.map(std::mem::take);
        let mut new = old.clone();
        let Accesses { operands, results, mut read, mut written, body } = new.accesses();
        read.iter_mut().chain(&mut written).for_each(|local| **local = self.of_locals[local.index()]);
        let mut changed: Vec<_> = written.into_iter().map(|local| *local).collect();
        let changed_in_body = old_body.as_deref_mut().map(changed_from_outside).unwrap_or_default();
        changed.extend(changed_in_body.iter().map(|local| self.of_locals[local.index()]));
        self.store(&read.into_iter().map(|local| *local).chain(changed.iter().copied()).collect::<Vec<_>>());
        operands.into_iter().for_each(|operand| *operand = self.written(self.of_registers[operand.index()]));

        if body.is_some() {
            self.builder.open(1);
        }
        for result in results {
            let variable = self.builder.variable(self.types[result.index()]);
            self.of_registers[result.index()] = self.add(Definition::Written(variable));
            *result = variable;
        }
        if let Some((body, old_body)) = body.zip(old_body.as_mut()) {
            self.reload(&changed);
            self.statements(old_body)?;
            self.store(&changed);
            *body = self.builder.end_block();
        }
        self.builder.push(new, 0);
        self.reload(&changed);
        old.accesses().body.zip(old_body).into_iter().for_each(|(place, body)| *place = body);
        Some(())
    }
}

/// The local matrices that a block writes, but does not declare.
fn changed_from_outside(statements: &mut [Statement]) -> BTreeSet<Local> {
    let mut changed = BTreeSet::new();
    for statement in statements.iter_mut().rev() {
        if let Statement::Declare { local, .. } = statement {
            changed.remove(local);
            continue;
        }
        let Accesses { written, body, .. } = statement.accesses();
        changed.extend(written.into_iter().map(|local| *local));
        changed.extend(body.into_iter().flat_map(|body| changed_from_outside(body)));
    }
    changed
}

fn drop_unused_loads(statements: &mut Vec<Statement>, is_used: &mut [bool]) {
    statements.reverse();
    statements.retain_mut(|statement| {
        if matches!(statement, Statement::Load { result, .. } if !result.parts().any(|part| is_used[part.index()])) {
            return false;
        }
        let Accesses { operands, body, .. } = statement.accesses();
        operands.into_iter().for_each(|operand| is_used[operand.index()] = true);
        body.into_iter().for_each(|body| drop_unused_loads(body, is_used));
        true
    });
    statements.reverse();
}
