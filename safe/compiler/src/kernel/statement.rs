//! The statements of the kernel IR, and a whole kernel.

use super::scalar::{Element, Origin, Primitive, Register, ScalarType};
use crate::types::{DType, Factoring, Fold, Op, Shape, Type};
use smallvec::SmallVec;

/// Names a matrix that belongs to one problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Local(pub(super) u32);

impl Local {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LocalMatrix {
    pub dtype: DType,
    pub rows: usize,
    pub cols: usize,
    pub space: Space,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    /// Each thread has a copy. Every index is known once the loops are unrolled.
    Registers,
    /// The problem's threads share it, at this offset in bytes into their memory.
    Shared(usize),
    /// Each thread has the running totals of this fold, for terms of the matrix's type.
    Totals(Fold),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LoopKind {
    /// Each thread takes every turn, and the loop is unrolled in full.
    Unrolled,
    /// Each thread takes every turn, with this many in one round of the code.
    Sequential { unroll: usize },
    /// Each `threads` neighbouring threads share the turns.
    Shared { threads: usize, unroll: usize },
    /// The problem's threads form teams of `size`, which share the turns. All teams go round equally often,
    /// so some repeat the last turn. `is_writer` is true in one thread for each turn.
    InTeams { size: usize, is_writer: Register },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    Comment(String),
    Compute {
        result: Register,
        primitive: Primitive,
        operands: SmallVec<[Register; 3]>,
    },
    /// Reads an input. Where the guard is false, it reads nothing and gives zero.
    Read {
        result: Element,
        input: usize,
        offset: Register,
        guard: Option<Register>,
    },
    Write {
        output: usize,
        offset: Register,
        value: Element,
    },
    /// Totals always start empty.
    Declare {
        local: Local,
        is_zeroed: bool,
    },
    /// The row and the column are the same for all problems. The guard is as for `Read`.
    Load {
        result: Element,
        local: Local,
        at: [Register; 2],
        guard: Option<Register>,
    },
    Store {
        local: Local,
        at: [Register; 2],
        value: Element,
    },
    /// Reads the problem's whole matrix of an input. In shared memory, it arrives by the next barrier.
    Fetch {
        local: Local,
        input: usize,
    },
    /// Writes the problem's whole matrix of each of these outputs.
    Flush(Vec<(usize, Local)>),
    /// Adds a term to a total. `position` is its number among the terms.
    Accumulate {
        totals: Local,
        at: [Register; 2],
        term: Element,
        position: Register,
    },
    /// The result of a fold. The divisor is 1, except for a mean.
    Total {
        result: Element,
        totals: Local,
        at: [Register; 2],
        divisor: Register,
    },
    /// Gives each `lanes` neighbouring threads the sum of their copies, or the totals of all their terms.
    MergeLanes {
        local: Local,
        lanes: usize,
    },
    Call(Routine),
    /// Waits for all the threads of the problem.
    Barrier,
    /// `variable` runs from 0 up to `count`, which is at least 1 and the same for all problems.
    Loop {
        variable: Register,
        count: Register,
        kind: LoopKind,
        body: Vec<Statement>,
    },
    /// The condition is the same for all problems, or else holds only for the first.
    If {
        condition: Register,
        body: Vec<Statement>,
    },
    /// The work of an elementwise kernel, on the element with this offset and this matrix, row and column.
    EachElement {
        offset: Register,
        position: [Register; 3],
        body: Vec<Statement>,
    },
}

/// Work on whole local matrices, which each backend has in a library.
#[derive(Clone, Debug, PartialEq)]
pub enum Routine {
    Copy {
        to: Local,
        from: Local,
    },
    Product {
        result: Local,
        operands: [Local; 2],
        ops: [Op; 2],
    },
    /// `left` and `right` are columns.
    AddOuterProduct {
        sums: Local,
        left: Local,
        right: Local,
    },
    /// A problem keeps the first failure of any of these. A Cholesky factor may replace its operand.
    Factor {
        factoring: Factoring,
        results: Vec<Local>,
        operands: Vec<Local>,
        /// The offset of its workspace in shared memory, if it has one.
        workspace: Option<usize>,
        /// The bits of the cut-off of least squares. As an argument, a new one needs no new code.
        cutoff: Option<Register>,
    },
}

/// How the threads of a kernel share its work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Schedule {
    Elementwise { elements_per_thread: usize },
    InRegisters { lanes_per_problem: usize, registers: usize },
    InSharedMemory { threads_per_problem: usize, bytes_per_problem: usize },
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub schedule: Schedule,
    /// The elements of an elementwise kernel. Any other kernel has 1×1 for each problem.
    pub domain: Shape,
    /// In the order of the region's.
    pub inputs: Vec<Type>,
    pub outputs: Vec<Type>,
    /// The slot of each number that the kernel takes from the call, and the type that it is rounded to.
    pub numbers: Vec<(usize, DType)>,
    /// Values that are known when the kernel is planned. As arguments, they let other shapes share its code.
    pub arguments: Vec<(u64, ScalarType)>,
    pub registers: Vec<(ScalarType, Origin)>,
    pub locals: Vec<LocalMatrix>,
    pub body: Vec<Statement>,
    /// An estimate for a GPU, with the loops unrolled.
    pub instructions: usize,
    /// For each input, whether an output of its shape may be written over it.
    pub can_overwrite: Vec<bool>,
}

impl Kernel {
    pub fn type_of(&self, register: Register) -> ScalarType {
        self.registers[register.index()].0
    }

    pub fn origins(&self) -> impl Iterator<Item = (Register, Origin)> {
        (0..).zip(&self.registers).map(|(index, &(_, origin))| (Register(index), origin))
    }

    pub fn local(&self, local: Local) -> LocalMatrix {
        self.locals[local.index()]
    }

    /// Each statement, also those that are nested in others.
    pub fn statements(&self) -> impl Iterator<Item = &Statement> {
        let mut unread: Vec<_> = self.body.iter().rev().collect();
        std::iter::from_fn(move || {
            let next = unread.pop()?;
            if let Statement::Loop { body, .. }
            | Statement::If { body, .. }
            | Statement::EachElement { body, .. } = next
            {
                unread.extend(body.iter().rev());
            }
            Some(next)
        })
    }

    /// Each factoring, with the element type of its matrix.
    pub fn factorings(&self) -> impl Iterator<Item = (Factoring, DType)> {
        self.statements().filter_map(|statement| match statement {
            Statement::Call(Routine::Factor { factoring, operands, .. }) => {
                Some((*factoring, self.local(operands[0]).dtype))
            }
            _ => None,
        })
    }
}
