//! Builds a graph in which no instruction appears twice.

use crate::ir::{Graph, Instruction, Value};
use crate::ops::{Constant, Operation};
use crate::types::{Result, Type};
use rustc_hash::FxHashMap;
use std::panic::Location;

pub(super) struct Interner<'a> {
    pub(super) graph: Graph,
    /// The line that new instructions get.
    pub(super) line: &'static Location<'static>,
    /// The pairs of slots whose numbers must be equal for the merges so far to hold.
    pub(super) equal_slots: Vec<[u32; 2]>,
    /// For each slot, the first one with an equal number. A slot beyond its end equals no other.
    first_equal: &'a [u32],
    known: FxHashMap<(Operation, Vec<Value>), Instruction>,
    /// For each number, the first value that is equal to it.
    representatives: FxHashMap<Value, Value>,
    first_numbers: FxHashMap<(u32, Type), Value>,
}

impl<'a> Interner<'a> {
    pub(super) fn new(first_equal: &'a [u32]) -> Self {
        Self {
            graph: Graph::new(),
            line: Location::caller(),
            equal_slots: Vec::new(),
            first_equal,
            known: FxHashMap::default(),
            representatives: FxHashMap::default(),
            first_numbers: FxHashMap::default(),
        }
    }

    fn slot_of(&self, value: Value) -> Option<u32> {
        if let Some(Constant::Number(slot)) = self.graph.constant(value) { Some(slot) } else { None }
    }

    /// Equal numbers keep their own slots. Only the instructions that read them are merged, so a program
    /// relies on an equality only where that saves work.
    pub(super) fn instruction(&mut self, operation: Operation, operands: &[Value]) -> Result<Instruction> {
        let representative = |operand: &Value| *self.representatives.get(operand).unwrap_or(operand);
        let mut operands = operands.to_vec();
        if matches!(operation, Operation::Map(function) if function.is_commutative()) {
            // Numbers go first and keep their order, so the code does not depend on which of them are equal.
            operands.sort_by_key(|&operand| self.slot_of(operand).is_none().then_some(operand));
        }
        let key = (operation, operands.iter().map(representative).collect());
        if let Some(&known) = self.known.get(&key) {
            let pairs = self.graph.operands(known).iter().zip(&operands).filter(|(old, new)| old != new);
            let slots: Vec<_> =
                pairs.filter_map(|(&old, &new)| Some([self.slot_of(old)?, self.slot_of(new)?])).collect();
            self.equal_slots.extend(slots);
            return Ok(known);
        }

        let instruction = self.graph.add(operation, &operands, self.line)?;
        self.known.insert(key, instruction);
        if let Operation::Constant(Constant::Number(slot), own) = operation
            && let Some(&first) = self.first_equal.get(slot as usize)
        {
            let value = self.graph.result(instruction);
            self.representatives.insert(value, *self.first_numbers.entry((first, own)).or_insert(value));
        }
        Ok(instruction)
    }

    /// The same for an operation with one result.
    pub(super) fn value(&mut self, operation: Operation, operands: &[Value]) -> Result<Value> {
        self.instruction(operation, operands).map(|instruction| self.graph.result(instruction))
    }
}
