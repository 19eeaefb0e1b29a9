//! Builds the statements of a kernel. A pure statement goes to the outermost scope in which its operands are
//! known, and is written once there, so a loop repeats only what changes within it.

use super::folding::{Folded, folded};
use super::scalar::{Element, Origin, Primitive, Register, ScalarType};
use super::statement::{Counter, Local, LocalMatrix, LoopKind, Space, Statement};
use crate::types::{DType, Variate};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A scope's depth, and a number that no other scope has.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
struct ScopeId {
    depth: usize,
    serial: usize,
}

struct Scope {
    id: ScopeId,
    statements: Vec<Statement>,
    /// How often the statements appear in the machine code, once the loops around them are unrolled.
    copies: usize,
}

/// What makes two pure statements the same.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Given(ScalarType, Origin),
    Compute(Primitive, SmallVec<[Register; 3]>),
    Load(Local, [Register; 2], Option<Register>),
}

pub(crate) struct Builder {
    pub(crate) registers: Vec<(ScalarType, Origin)>,
    pub(crate) depends_on_data: Vec<bool>,
    pub(crate) locals: Vec<LocalMatrix>,
    /// An estimate for a GPU, with the loops unrolled.
    pub(crate) instructions: usize,
    /// The scope that defines each register.
    register_scopes: Vec<ScopeId>,
    /// For each local matrix, the outermost scope to which a load from it may move.
    local_scopes: Vec<ScopeId>,
    /// The open scopes, outermost first.
    scopes: Vec<Scope>,
    scope_count: usize,
    known: FxHashMap<Key, Element>,
}

const OUTERMOST: ScopeId = ScopeId { depth: 0, serial: 0 };

impl Builder {
    pub(crate) fn new() -> Self {
        Self {
            registers: Vec::new(),
            depends_on_data: Vec::new(),
            locals: Vec::new(),
            instructions: 0,
            register_scopes: Vec::new(),
            local_scopes: Vec::new(),
            scopes: vec![Scope { id: OUTERMOST, statements: Vec::new(), copies: 1 }],
            scope_count: 1,
            known: FxHashMap::default(),
        }
    }

    pub(crate) fn take_body(&mut self) -> Vec<Statement> {
        std::mem::take(&mut self.scopes[0].statements)
    }

    pub(crate) fn type_of(&self, register: Register) -> ScalarType {
        self.registers[register.index()].0
    }

    /// The register's value, if it is a literal.
    pub(crate) fn literal_value(&self, register: Register) -> Option<f64> {
        self.registers[register.index()].1.literal()
    }

    /// Whether the scopes that define this element are still open.
    pub(crate) fn is_visible(&self, element: Element) -> bool {
        let is_open = |id: ScopeId| self.scopes.get(id.depth).is_some_and(|scope| scope.id == id);
        element.parts().all(|part| is_open(self.register_scopes[part.index()]))
    }

    fn innermost(&self) -> ScopeId {
        self.scopes[self.scopes.len() - 1].id
    }

    fn scope_for(&self, operands: impl IntoIterator<Item = Register>) -> ScopeId {
        operands.into_iter().map(|operand| self.register_scopes[operand.index()]).max().unwrap_or(OUTERMOST)
    }

    fn new_register(&mut self, scalar_type: ScalarType, origin: Origin, scope: ScopeId) -> Register {
        self.registers.push((scalar_type, origin));
        self.depends_on_data.push(false);
        self.register_scopes.push(scope);
        Register(self.registers.len() as u32 - 1)
    }

    fn new_element(&mut self, dtype: DType, scope: ScopeId) -> Element {
        let mut part = || self.new_register(ScalarType::of(dtype), Origin::Statement, scope);
        Element { re: part(), im: dtype.is_complex().then(part) }
    }

    /// A register that the statement around the innermost scope defines.
    pub(crate) fn variable(&mut self, scalar_type: ScalarType) -> Register {
        self.new_register(scalar_type, Origin::Statement, self.innermost())
    }

    /// In an outer scope, the statement comes before the block that is open there.
    fn push_to(&mut self, scope: ScopeId, statement: Statement, cost: usize) {
        let Scope { statements, copies, .. } = &mut self.scopes[scope.depth];
        statements.push(statement);
        self.instructions = self.instructions.saturating_add(cost.saturating_mul(*copies));
    }

    /// Adds a statement to the innermost scope. `cost` is roughly its instructions.
    pub(crate) fn push(&mut self, statement: Statement, cost: usize) {
        self.push_to(self.innermost(), statement, cost);
    }

    /// The number of blocks that are open.
    pub(super) fn depth(&self) -> usize {
        self.innermost().depth
    }

    /// Adds a statement to the open scope at this depth, before the block that is open there.
    pub(super) fn push_at_depth(&mut self, depth: usize, statement: Statement) {
        self.push_to(self.scopes[depth].id, statement, 0);
    }

    fn once(&mut self, key: Key, define: impl FnOnce(&mut Self) -> Element) -> Element {
        if let Some(&known) = self.known.get(&key).filter(|&&known| self.is_visible(known)) {
            return known;
        }
        let defined = define(self);
        self.known.insert(key, defined);
        defined
    }

    /// A register that is known throughout the kernel.
    pub(crate) fn given(&mut self, scalar_type: ScalarType, origin: Origin) -> Register {
        let define = |builder: &mut Self| builder.new_register(scalar_type, origin, OUTERMOST).into();
        self.once(Key::Given(scalar_type, origin), define).re
    }

    pub(crate) fn literal(&mut self, scalar_type: ScalarType, value: f64) -> Register {
        self.given(scalar_type, Origin::Literal(value.to_bits()))
    }

    pub(crate) fn coordinate(&mut self, value: usize) -> Register {
        self.literal(ScalarType::Coordinate, value as f64)
    }

    pub(crate) fn compute(&mut self, primitive: Primitive, operands: &[Register]) -> Register {
        if let Some(folded) = self.folded(primitive, operands) {
            return folded;
        }
        let operand_type = self.type_of(operands[operands.len() - 1]);
        let has_offset = operands.iter().any(|&operand| self.type_of(operand) == ScalarType::Offset);
        let result_type = match primitive {
            Primitive::Convert(target) => target,
            Primitive::Less | Primitive::LessOrEqual | Primitive::Equal | Primitive::NotEqual => {
                ScalarType::Bool
            }
            Primitive::Beats(_) => ScalarType::Bool,
            _ if has_offset => ScalarType::Offset,
            _ => operand_type,
        };
        let define = |builder: &mut Self| {
            let scope = builder.scope_for(operands.iter().copied());
            let result = builder.new_register(result_type, Origin::Statement, scope);
            builder.depends_on_data[result.index()] = (result_type.is_address()
                && !operand_type.is_address())
                || operands.iter().any(|operand| builder.depends_on_data[operand.index()]);
            let statement = Statement::Compute { result, primitive, operands: operands.into() };
            builder.push_to(scope, statement, primitive.cost(operand_type));
            result.into()
        };
        self.once(Key::Compute(primitive, operands.into()), define).re
    }

    /// Drops the address arithmetic that changes nothing. A GPU's compiler folds the rest, as unrolling does.
    fn folded(&mut self, primitive: Primitive, operands: &[Register]) -> Option<Register> {
        let first_type = self.type_of(operands[0]);
        let literals: SmallVec<[_; 3]> =
            operands.iter().map(|&operand| self.literal_value(operand)).collect();
        match folded(primitive, first_type, &literals)? {
            Folded::Operand(position) if first_type.is_address() || operands.len() == 1 => {
                Some(operands[position])
            }
            Folded::Literal(0.0) if primitive == Primitive::Remainder => Some(self.coordinate(0)),
            _ => None,
        }
    }

    /// Reads an input, which no statement has overwritten yet.
    pub(crate) fn read(
        &mut self,
        (input, dtype): (usize, DType),
        offset: Register,
        guard: Option<Register>,
    ) -> Element {
        let scope = self.scope_for([offset].into_iter().chain(guard));
        let result = self.new_element(dtype, scope);
        self.push_to(scope, Statement::Read { result, input, offset, guard }, 3);
        result
    }

    /// The first `count` values of a block.
    pub(crate) fn draw(
        &mut self,
        (variate, dtype): (Variate, DType),
        counter: Counter,
        count: usize,
    ) -> SmallVec<[Register; 4]> {
        let scope = self.scope_for(counter.registers());
        let results: SmallVec<_> = (0..count).map(|_| self.new_element(dtype, scope).re).collect();
        let cost = 50 + if variate == Variate::Normal { 6 * count * dtype.size() } else { 0 };
        self.push_to(scope, Statement::Draw { results: results.clone(), variate, counter }, cost);
        results
    }

    pub(crate) fn declare(&mut self, matrix: LocalMatrix, is_zeroed: bool) -> Local {
        self.locals.push(matrix);
        self.local_scopes.push(self.innermost());
        let local = Local(self.locals.len() as u32 - 1);
        self.push(Statement::Declare { local, is_zeroed }, 0);
        local
    }

    /// Says that the matrix is complete, and stays as it is while the innermost scope reads it.
    pub(crate) fn settle(&mut self, local: Local) {
        self.local_scopes[local.index()] = self.innermost();
    }

    pub(crate) fn load(&mut self, local: Local, at: [Register; 2], guard: Option<Register>) -> Element {
        self.once(Key::Load(local, at, guard), |builder| {
            let scope =
                builder.scope_for(at.into_iter().chain(guard)).max(builder.local_scopes[local.index()]);
            let result = builder.new_element(builder.locals[local.index()].dtype, scope);
            let LocalMatrix { rows, cols, space, .. } = builder.locals[local.index()];
            let [has_any_row, has_any_col] = at.map(|own| builder.depends_on_data[own.index()]);
            // Registers cannot be indexed at run time, so each candidate takes a selection.
            let cost = match space {
                Space::Registers => {
                    (if has_any_row { rows } else { 1 }) * (if has_any_col { cols } else { 1 }) - 1
                }
                Space::Scratch(_) => 2,
                Space::Shared(_) | Space::Totals(_) => 0,
            };
            let statement = Statement::Load { result, local, at, guard };
            builder.push_to(scope, statement, cost + usize::from(guard.is_some()));
            result
        })
    }

    /// Loads from a matrix that keeps changing, so the statement is neither moved nor shared.
    pub(crate) fn load_afresh(&mut self, local: Local, at: [Register; 2]) -> Element {
        let result = self.new_element(self.locals[local.index()].dtype, self.innermost());
        self.push(Statement::Load { result, local, at, guard: None }, 0);
        result
    }

    pub(crate) fn total(
        &mut self,
        totals: Local,
        dtype: DType,
        at: [Register; 2],
        divisor: Register,
    ) -> Element {
        let result = self.new_element(dtype, self.innermost());
        self.push(Statement::Total { result, totals, at, divisor }, 10);
        result
    }

    /// Starts a block that appears this often in the machine code.
    pub(crate) fn open(&mut self, copies: usize) {
        let id = ScopeId { depth: self.scopes.len(), serial: self.scope_count };
        let copies = copies.saturating_mul(self.scopes[id.depth - 1].copies);
        self.scope_count += 1;
        self.scopes.push(Scope { id, statements: Vec::new(), copies });
    }

    /// Ends the innermost block, and adds the statement that `enclose` makes of it.
    pub(crate) fn close(&mut self, enclose: impl FnOnce(Vec<Statement>) -> Statement) {
        let body = self.end_block();
        self.push(enclose(body), 0);
    }

    /// Ends the innermost block, and returns its statements.
    pub(super) fn end_block(&mut self) -> Vec<Statement> {
        self.scopes.pop().map(|scope| scope.statements).unwrap_or_default()
    }

    /// How often the body of a loop appears in the machine code. An unrolled remainder adds a copy.
    pub(crate) fn copies_of(&self, kind: LoopKind, count: Register) -> usize {
        match kind {
            LoopKind::Unrolled => self.literal_value(count).map_or(1, |count| count as usize),
            LoopKind::Sequential { unroll } | LoopKind::Shared { unroll, .. } => {
                unroll + usize::from(unroll == 2)
            }
            LoopKind::InTeams { .. } => 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invariant_statements_leave_a_loop_and_are_written_once() {
        let mut builder = Builder::new();
        let outer = builder.given(ScalarType::Offset, Origin::Problem);
        builder.open(4);
        let variable = builder.variable(ScalarType::Coordinate);
        let invariant = builder.compute(Primitive::Multiply, &[outer, outer]);
        let varying = builder.compute(Primitive::Add, &[invariant, variable]);
        assert_eq!(builder.compute(Primitive::Multiply, &[outer, outer]), invariant);
        builder.close(|body| Statement::If { condition: outer, body });

        assert!(builder.is_visible(invariant.into()) && !builder.is_visible(varying.into()));
        assert_eq!(builder.instructions, 1 + 4);
        assert!(
            matches!(&builder.take_body()[..], [Statement::Compute { .. }, Statement::If { body, .. }] if body.len() == 1)
        );
    }
}
