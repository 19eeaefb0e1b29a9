//! From which statement to which each register and each local matrix of a kernel is needed.
//!
//! A loaded register is an alias of the entry that it names, if all lanes name the same and the entry stays
//! as it is while the register lives. So is the result of a choice that all lanes make alike.

use compiler::kernel::{Accesses, Kernel, Local, Origin, Primitive, Register, Space, Statement};

/// The numbers of the first and the last statement. A block counts once at its start, and once at its end.
pub(super) type Lifetime = Option<[usize; 2]>;

pub(super) struct Lifetimes {
    pub(super) of_registers: Vec<Lifetime>,
    pub(super) of_locals: Vec<Lifetime>,
    /// For each register, whether it is always an alias, and so needs no slot.
    pub(super) is_alias: Vec<bool>,
    /// For each register, whether it is a comparison of addresses, which is often the same for all lanes.
    pub(super) compares_addresses: Vec<bool>,
    /// For each statement, whether its result may replace an operand that is not needed again.
    pub(super) works_in_place: Vec<bool>,
}

/// What a register may be an alias of.
enum Source {
    Entry(Local, Option<[Register; 2]>),
    Choice([Register; 2]),
}

/// A block, with what it touches of all that comes before it.
#[derive(Default)]
struct Block {
    start: usize,
    registers: Vec<Register>,
    locals: Vec<Local>,
}

struct Walk<'k> {
    kernel: &'k Kernel,
    lifetimes: Lifetimes,
    /// The open blocks, from the outside in.
    blocks: Vec<Block>,
    /// The statement that declares each local matrix. Its lifetime may start much later.
    declarations: Vec<usize>,
    sources: Vec<(Register, Source)>,
    /// For each local matrix, the statements that write it, with the entry if that is a literal one.
    writes: Vec<Vec<(usize, Option<[Register; 2]>)>>,
}

impl Lifetimes {
    /// `body` is that of the kernel, which may have given it up.
    pub(super) fn of(kernel: &Kernel, body: &mut [Statement]) -> Self {
        let of_given = |&(_, origin): &(_, Origin)| (origin != Origin::Statement).then_some([0, usize::MAX]);
        let lifetimes = Self {
            of_registers: kernel.registers.iter().map(of_given).collect(),
            of_locals: vec![None; kernel.locals.len()],
            is_alias: vec![false; kernel.registers.len()],
            compares_addresses: vec![false; kernel.registers.len()],
            works_in_place: vec![false],
        };
        let writes = vec![Vec::new(); kernel.locals.len()];
        let mut walk = Walk {
            kernel,
            lifetimes,
            blocks: Vec::new(),
            declarations: vec![0; kernel.locals.len()],
            sources: Vec::new(),
            writes,
        };
        walk.statements(body);
        walk.follow_aliases();
        walk.lifetimes
    }
}

/// Whether one thread that has all of a problem's work can skip the statement.
pub(super) fn does_nothing(kernel: &Kernel, statement: &Statement) -> bool {
    match *statement {
        Statement::Declare { local, is_zeroed } => match kernel.local(local).space {
            Space::Registers => !is_zeroed,
            Space::Totals(_) => false,
            Space::Shared(_) | Space::Scratch(_) => true,
        },
        Statement::Comment(_)
        | Statement::Barrier
        | Statement::MergeLanes { .. }
        | Statement::Prefetch { .. } => true,
        _ => false,
    }
}

/// Makes a lifetime last at least until this statement, and returns its start.
fn extend(lifetime: &mut Lifetime, statement: usize) -> usize {
    let [start, end] = lifetime.get_or_insert([statement; 2]);
    *end = statement.max(*end);
    *start
}

impl Walk<'_> {
    fn next_number(&mut self, works_in_place: bool) -> usize {
        self.lifetimes.works_in_place.push(works_in_place);
        self.lifetimes.works_in_place.len() - 1
    }

    /// What a block takes from before it must last through all of its turns.
    fn touch(&mut self, registers: &[Register], locals: &[Local], now: usize) {
        for &register in registers {
            let start = extend(&mut self.lifetimes.of_registers[register.index()], now);
            if let Some(block) = self.blocks.iter_mut().find(|block| start <= block.start) {
                block.registers.push(register);
            }
        }
        for &local in locals {
            let lifetime = &mut self.lifetimes.of_locals[local.index()];
            if let Some(block) =
                self.blocks.iter_mut().find(|block| self.declarations[local.index()] < block.start)
            {
                extend(lifetime, block.start);
                block.locals.push(local);
            }
            extend(lifetime, now);
        }
    }

    fn statements(&mut self, statements: &mut [Statement]) {
        for statement in statements {
            let now = self.next_number(matches!(statement, Statement::Compute { .. }));
            if let Statement::Declare { local, .. } = *statement {
                self.declarations[local.index()] = now;
            }
            if does_nothing(self.kernel, statement) {
                continue;
            }
            let entry = self.note_aliases(statement);
            let Accesses { operands, results, read, written, body } = statement.accesses();
            written.iter().for_each(|local| self.writes[local.index()].push((now, entry)));
            let registers: Vec<_> = operands.into_iter().chain(results).map(|own| *own).collect();
            let locals: Vec<_> = read.into_iter().chain(written).map(|own| *own).collect();
            self.touch(&registers, &locals, now);
            let Some(body) = body else { continue };
            self.blocks.push(Block { start: now, registers, locals });
            self.statements(body);
            let (end, Block { registers, locals, .. }) =
                (self.next_number(false), self.blocks.pop().unwrap_or_default());
            self.touch(&registers, &locals, end);
        }
    }

    /// Returns the entry that the statement stores, if its place is a literal one.
    fn note_aliases(&mut self, statement: &Statement) -> Option<[Register; 2]> {
        let kernel = self.kernel;
        let literal =
            |at: [Register; 2]| Some(at).filter(|at| at.iter().all(|&own| kernel.literal(own).is_some()));
        match *statement {
            Statement::Load { result, local, at, guard }
                if !at.iter().chain(&guard).any(|own| kernel.depends_on_data[own.index()]) =>
            {
                self.sources.extend(result.parts().map(|part| (part, Source::Entry(local, literal(at)))));
            }
            Statement::Compute { result, primitive: Primitive::Select, ref operands }
                if self.lifetimes.compares_addresses[operands[0].index()] =>
            {
                self.sources.push((result, Source::Choice([operands[1], operands[2]])));
            }
            Statement::Compute { result, ref operands, .. } => {
                self.lifetimes.compares_addresses[result.index()] = kernel.type_of(operands[0]).is_address();
            }
            Statement::Store { at, .. } => return literal(at),
            _ => {}
        }
        None
    }

    /// The source of an alias lives as long as the alias does.
    fn follow_aliases(&mut self) {
        let Lifetimes { of_registers, of_locals, is_alias, .. } = &mut self.lifetimes;
        for (register, source) in self.sources.drain(..).rev() {
            let [start, end] = of_registers[register.index()].unwrap_or_default();
            match source {
                Source::Choice(operands) => {
                    operands.iter().for_each(|operand| _ = extend(&mut of_registers[operand.index()], end))
                }
                Source::Entry(local, entry) => {
                    let writes = &self.writes[local.index()];
                    let later = &writes[writes.partition_point(|write| write.0 < start)..];
                    let mut meanwhile = later.iter().take_while(|write| write.0 <= end);
                    if meanwhile.all(|write| write.1.zip(entry).is_some_and(|(written, own)| written != own))
                    {
                        is_alias[register.index()] = true;
                        extend(&mut of_locals[local.index()], end);
                    }
                }
            }
        }
    }
}
