//! Writes small graphs of `f32` for the unit tests.

use crate::functions::Function;
use crate::ir::{Graph, Value};
use crate::ops::{Constant, Course, Loop, Operation};
use crate::types::{DType, Op, Type};
use std::panic::Location;

type Extents = (usize, usize, usize);

#[derive(Default)]
pub(crate) struct Formula {
    graph: Graph,
    inputs: usize,
    slots: u32,
}

impl Formula {
    pub(crate) fn add(&mut self, operation: Operation, operands: &[Value]) -> Vec<Value> {
        let instruction = self.graph.add(operation, operands, Location::caller()).unwrap();
        self.graph.results(instruction).collect()
    }

    pub(crate) fn input(&mut self, shape: Extents) -> Value {
        self.inputs += 1;
        self.add(Operation::Input(self.inputs - 1, Type::new(DType::F32, shape)), &[])[0]
    }

    fn slot(&mut self) -> u32 {
        self.slots += 1;
        self.slots - 1
    }

    pub(crate) fn number(&mut self) -> Value {
        let number = Constant::Number(self.slot());
        self.add(Operation::Constant(number, Type::new(DType::F32, (1, 1))), &[])[0]
    }

    pub(crate) fn zeros(&mut self, shape: Extents) -> Value {
        self.add(Operation::Constant(Constant::Zero, Type::new(DType::F32, shape)), &[])[0]
    }

    pub(crate) fn identity(&mut self, order: usize) -> Value {
        self.add(Operation::Identity(Type::new(DType::F32, (order, order))), &[])[0]
    }

    pub(crate) fn map(&mut self, function: Function, operands: &[Value]) -> Value {
        self.add(Operation::Map(function), operands)[0]
    }

    pub(crate) fn matmul(&mut self, left: Value, right: Value) -> Value {
        self.add(Operation::Product([Op::Plain; 2]), &[left, right])[0]
    }

    pub(crate) fn repeat(&mut self, start: Value, body: impl FnOnce(&mut Self, Value) -> Value) -> Value {
        let id = Loop { step: self.slot(), count: self.slot() };
        let state = self.add(Operation::State(id, 0, self.graph.type_of(start)), &[])[0];
        let next = body(self, state);
        let instruction = self
            .graph
            .add_loop((id, Course::Forward, 0), [&[state], &[next], &[], &[start]], Location::caller())
            .unwrap();
        self.graph.result(instruction)
    }

    pub(crate) fn returning(mut self, outputs: &[Value]) -> Graph {
        self.graph.outputs = outputs.to_vec();
        self.graph
    }
}
