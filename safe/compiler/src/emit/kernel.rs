//! Prints the body of a kernel.
//!
//! It reads the struct `arguments`, whose fields are `input0`…, `output0`…, `number0`… and `count0`… for the
//! kernel's lists, `extents` or `batch` for its domain, and `outcomes` if it can fail.

use super::routines::{self, name, template};
use super::scalars::Names;
use crate::kernel::{Element, Kernel, Local, LocalMatrix, LoopKind, Register, Schedule, Space, Statement};
use crate::types::Fold;
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;

/// What the text of a kernel depends on beside its IR.
#[derive(Clone, Copy)]
pub struct Launch {
    /// The threads of a block.
    pub threads: usize,
    /// Whether an elementwise kernel needs more than 32 bits for an offset.
    pub is_wide: bool,
}

pub struct Cuda {
    /// A description and the includes.
    pub preamble: String,
    /// The lines between the kernel's braces.
    pub body: String,
    /// The type of the `count` fields that are coordinates.
    pub coordinate_type: &'static str,
}

/// The shared memory in which a warp stages 32 matrices of `matrix_bytes` each, padded as `Staged` in
/// `small.cuh` pads them.
pub fn staged_bytes(matrix_bytes: usize) -> usize {
    32 * if matrix_bytes.is_multiple_of(32) { matrix_bytes + 16 } else { matrix_bytes }
}

fn staged_bytes_of(kernel: &Kernel, local: Local) -> usize {
    let LocalMatrix { dtype, rows, cols, .. } = kernel.local(local);
    staged_bytes(rows * cols * dtype.size())
}

/// Each input that is fetched, with its matrix.
fn fetches(kernel: &Kernel) -> impl Iterator<Item = (usize, Local)> {
    let fetch = |statement: &Statement| {
        if let Statement::Fetch { local, input } = *statement { Some((input, local)) } else { None }
    };
    kernel.body.iter().filter_map(fetch)
}

/// The shared memory through which a warp moves whole matrices to and from its registers, so that global
/// memory sees whole lines.
pub fn warp_bytes(kernel: &Kernel) -> usize {
    let bytes =
        |moves: &[(usize, Local)]| moves.iter().map(|&(_, local)| staged_bytes_of(kernel, local)).sum();
    let flushes = kernel
        .body
        .iter()
        .filter_map(|own| if let Statement::Flush(moves) = own { Some(bytes(moves)) } else { None });
    flushes.fold(bytes(&fetches(kernel).collect::<Vec<_>>()), usize::max)
}

pub fn cuda(kernel: &Kernel, launch: Launch) -> Cuda {
    let address_types = match kernel.schedule {
        Schedule::Elementwise { .. } => [if launch.is_wide { "u64" } else { "u32" }; 2],
        Schedule::InRegisters { .. } | Schedule::InSharedMemory { .. } => ["int", "u64"],
    };
    let names = Names::new(&kernel.registers, address_types, |index, is_imaginary| match is_imaginary {
        _ if !kernel.numbers[index].1.is_complex() => format!("arguments.number{index}"),
        true => format!("arguments.number{index}.im"),
        false => format!("arguments.number{index}.re"),
    });
    let mut printer = Printer { kernel, launch, names, text: String::new(), indent: 1, is_fetching: false };
    let mut preamble = printer.prologue();
    printer.statements(&kernel.body);

    let is_shared = matches!(kernel.schedule, Schedule::InSharedMemory { .. });
    let headers = BTreeSet::from_iter(
        kernel.factorings().map(|(own, _)| routines::header_for(own.method(), is_shared)),
    );
    if !headers.is_empty() {
        printer.line("if (problem.is_leader()) report(arguments.outcomes, problem.index, code);");
    }
    preamble.extend(headers.iter().map(|header| format!("#include \"{header}\"\n")));
    Cuda { preamble, body: printer.text, coordinate_type: address_types[0] }
}

struct Printer<'a> {
    kernel: &'a Kernel,
    launch: Launch,
    names: Names<'a>,
    text: String,
    indent: usize,
    /// Whether the next barrier must wait for copies to shared memory.
    is_fetching: bool,
}

impl Printer<'_> {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend(std::iter::repeat_n("    ", self.indent).chain([line.as_ref(), "\n"]));
    }

    fn block(&mut self, opening: &str, body: impl FnOnce(&mut Self)) {
        self.line(format!("{opening} {{"));
        self.indent += 1;
        body(self);
        self.indent -= 1;
        self.line("}");
    }

    /// The threads that work on one problem.
    fn group_size(&self) -> usize {
        match self.kernel.schedule {
            Schedule::Elementwise { .. } => 1,
            Schedule::InRegisters { lanes_per_problem, .. } => lanes_per_problem,
            Schedule::InSharedMemory { threads_per_problem, .. } => threads_per_problem,
        }
    }

    /// Finds each thread's share of the work, and returns the preamble of the schedule.
    fn prologue(&mut self) -> String {
        let size = self.group_size();
        if let Schedule::Elementwise { elements_per_thread } = self.kernel.schedule {
            self.line(format!("constexpr int TURNS = {elements_per_thread};"));
            return "// Each thread computes TURNS elements of the outputs.\n\
                    #include \"numbers.cuh\"\n#include \"coordinates.cuh\"\n"
                .to_owned();
        }
        self.line(format!("Problem<{size}> problem(arguments.batch);"));
        if self.kernel.factorings().next().is_some() {
            self.line("Code code = Code::Ok;");
        }
        if let Schedule::InSharedMemory { bytes_per_problem, .. } = self.kernel.schedule {
            self.line(format!("char* memory = shared_memory + threadIdx.x / {size} * {bytes_per_problem};"));
            let takers =
                format!("// Each {size} threads take one problem, and keep its matrices in shared memory.");
            let barriers =
                "// After a barrier, the matrices above it are complete, and those not read again are free.";
            return format!("{takers}\n{barriers}\n#include \"in_shared_memory.cuh\"\n");
        }
        self.stage_inputs();
        let takers = if size == 1 { "thread takes".to_owned() } else { format!("{size} lanes take") };
        format!(
            "// Each {takers} one problem, whose small matrices are in registers.\n#include \"in_registers.cuh\"\n"
        )
    }

    /// Declares the shared memory of some matrices, one after another from the start of the warp's.
    fn declare_staged(&mut self, stem: &str, moves: &[(usize, Local)]) {
        let mut offset = 0;
        for &(index, local) in moves {
            self.line(format!(
                "Staged{} staged_{stem}{index}(warp, {offset});",
                template(self.kernel.local(local))
            ));
            offset += staged_bytes_of(self.kernel, local);
        }
    }

    fn stage_inputs(&mut self) {
        let (bytes, fetches) = (warp_bytes(self.kernel), Vec::from_iter(fetches(self.kernel)));
        if bytes == 0 {
            return;
        }
        self.line(format!("Warp warp(arguments.batch, {bytes});"));
        self.line("if (warp.count == 0) return;");
        self.declare_staged("input", &fetches);
        fetches.iter().for_each(|(input, _)| {
            self.line(format!("staged_input{input}.start_fetching(arguments.input{input});"))
        });
        self.line("await_fetches();");
        self.line("// Each lane's matrices have been fetched by other lanes.");
        self.line("__syncwarp();");
    }

    fn flush(&mut self, moves: &[(usize, Local)]) {
        self.declare_staged("output", moves);
        moves.iter().for_each(|&(output, local)| {
            self.line(format!("staged_output{output}.put_own({});", name(local)))
        });
        if !moves.is_empty() {
            self.line("// Each lane stores parts of the other lanes' matrices.");
            self.line("__syncwarp();");
        }
        moves.iter().for_each(|(output, _)| {
            self.line(format!("staged_output{output}.store(arguments.output{output});"))
        });
    }

    fn statements(&mut self, statements: &[Statement]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn entry(&self, local: Local, [row, col]: [Register; 2]) -> String {
        format!("{}({}, {})", name(local), self.names.of(row), self.names.of(col))
    }

    /// `read` where the guard holds, and zero elsewhere.
    fn guarded(&self, result: Element, read: String, guard: Option<Register>) -> String {
        match guard {
            Some(guard) => {
                format!("{} ? {read} : {}()", self.names.of(guard), self.names.element_type(result))
            }
            None => read,
        }
    }

    fn define(&mut self, result: Element, value: String) {
        let variable = format!("r{}", result.re.index());
        self.line(format!("{} {variable} = {value};", self.names.element_type(result)));
        self.names.rename(result, &variable);
    }

    fn read(&self, result: Element, input: usize, offset: Register, guard: Option<Register>) -> String {
        self.guarded(result, format!("arguments.input{input}[{}]", self.names.of(offset)), guard)
    }

    fn statement(&mut self, statement: &Statement) {
        let kernel = self.kernel;
        let is_search =
            |totals| matches!(kernel.local(totals).space, Space::Totals(Fold::Value(_) | Fold::Index(_)));
        match *statement {
            Statement::Comment(ref comment) => {
                self.text.push('\n');
                self.line(format!("// {comment}"));
            }
            Statement::Compute { result, primitive, ref operands } => {
                self.line(self.names.compute(result, primitive, operands))
            }
            Statement::Read { result, input, offset, guard } => {
                self.define(result, self.read(result, input, offset, guard))
            }
            Statement::Write { output, offset, value } => {
                self.line(format!(
                    "arguments.output{output}[{}] = {};",
                    self.names.of(offset),
                    self.names.element(value)
                ));
            }
            Statement::Declare { local, is_zeroed } => {
                self.line(routines::declaration(kernel, local, is_zeroed))
            }
            Statement::Load { result, local, at, guard } => {
                self.define(result, self.guarded(result, self.entry(local, at), guard))
            }
            Statement::Store { local, at, value } => {
                self.line(format!("{} = {};", self.entry(local, at), self.names.element(value)))
            }
            Statement::Fetch { local, input } if kernel.local(local).space == Space::Registers => {
                self.line(format!("{} = staged_input{input}.take_own();", name(local)));
            }
            Statement::Fetch { local, input } => {
                let shape = kernel.inputs[input].shape;
                let start = if shape.batch == 1 {
                    String::new()
                } else {
                    format!(" + problem.index * {}", shape.size())
                };
                self.line(format!("{}.start_fetching(problem, arguments.input{input}{start});", name(local)));
                self.is_fetching = true;
            }
            Statement::Flush(ref moves) => self.flush(moves),
            Statement::Accumulate { totals, at, term, position } => {
                let position =
                    if is_search(totals) { format!(", {}", self.names.of(position)) } else { String::new() };
                self.line(format!("{}.add({}{position});", self.entry(totals, at), self.names.element(term)));
            }
            Statement::Total { result, totals, at, divisor } => {
                let member = match kernel.local(totals).space {
                    Space::Totals(Fold::Value(_)) => "value".to_owned(),
                    Space::Totals(Fold::Index(_)) => "index".to_owned(),
                    _ => format!("result({})", self.names.of(divisor)),
                };
                self.define(result, format!("{}.{member}", self.entry(totals, at)));
            }
            Statement::MergeLanes { local, lanes } => {
                let routine = if kernel.local(local).space == Space::Registers {
                    "add_up_lanes"
                } else {
                    "merge_lanes"
                };
                self.line(format!("{routine}<{lanes}>({});", name(local)));
            }
            Statement::Call(ref routine) => self.line(routines::call(kernel, &self.names, routine)),
            Statement::Barrier => {
                if std::mem::take(&mut self.is_fetching) {
                    self.line("await_fetches();");
                }
                let is_shared = matches!(kernel.schedule, Schedule::InSharedMemory { .. });
                self.line(if is_shared { "group_of(problem).sync();" } else { "__syncwarp();" });
            }
            Statement::Loop { variable, count, kind, ref body } => self.for_each(variable, count, kind, body),
            Statement::If { condition, ref body } => {
                self.block(&format!("if ({})", self.names.of(condition)), |printer| printer.statements(body));
            }
            Statement::EachElement { offset, position, ref body } => {
                self.each_element(offset, position, body)
            }
        }
    }

    fn for_each(&mut self, variable: Register, count: Register, kind: LoopKind, body: &[Statement]) {
        let (own_type, [variable, count]) =
            (self.names.type_of(variable), [variable, count].map(|own| self.names.of(own).to_owned()));
        let (pragma, counter, start, step) = match kind {
            LoopKind::Unrolled => ("UNROLL".to_owned(), variable.clone(), "0".to_owned(), 1),
            LoopKind::Sequential { unroll } => {
                (format!("UNROLL_BY({unroll})"), variable.clone(), "0".to_owned(), 1)
            }
            LoopKind::Shared { threads, unroll } => (
                format!("UNROLL_BY({unroll})"),
                variable.clone(),
                format!("u32(problem.thread) % {threads}"),
                threads,
            ),
            LoopKind::InTeams { size, .. } => {
                ("NO_UNROLL".to_owned(), "first".to_owned(), "0".to_owned(), self.group_size() / size)
            }
        };
        let opening = format!(
            "{pragma} for ({own_type} {counter} = {start}; {counter} < {count}; {counter} += {step})"
        );
        self.block(&opening, |printer| {
            if let LoopKind::InTeams { size, is_writer } = kind {
                printer.line(format!("int turn = first + u32(problem.thread) / {size};"));
                printer.line(format!("int {variable} = min(turn, {count} - 1);"));
                printer.line(format!(
                    "bool {} = turn < {count} && u32(problem.thread) % {size} == 0;",
                    printer.names.of(is_writer)
                ));
            }
            printer.statements(body);
        });
    }

    /// A thread first starts the reads for all its elements, and only then computes the first.
    fn each_element(&mut self, offset: Register, position: [Register; 3], body: &[Statement]) {
        let (index_type, threads) = (self.names.type_of(offset), self.launch.threads);
        self.names.rename(offset.into(), "at");
        for (coordinate, member) in position.into_iter().zip(["matrix", "row", "col"]) {
            self.names.rename(coordinate.into(), &format!("coordinates.{member}"));
        }
        self.line(format!(
            "{index_type} first = {index_type}(blockIdx.x) * {threads} * TURNS + threadIdx.x;"
        ));
        let each_turn = |printer: &mut Self, work: &mut dyn FnMut(&mut Self)| {
            printer.block("UNROLL for (int turn = 0; turn < TURNS; turn++)", |printer| {
                printer.line(format!("{index_type} at = first + turn * {threads};"));
                printer.line(format!("if (at >= {index_type}(arguments.extents.count)) break;"));
                printer.line(format!("Coordinates<{index_type}> coordinates(at, arguments.extents);"));
                work(printer);
            });
        };

        let mut for_reading = FxHashSet::default();
        for statement in body.iter().rev() {
            match *statement {
                Statement::Read { result, offset, guard, .. } => {
                    for_reading.extend([offset].into_iter().chain(guard));
                    self.line(format!("{} r{}[TURNS];", self.names.element_type(result), result.re.index()));
                }
                Statement::Compute { result, ref operands, .. } if for_reading.contains(&result) => {
                    for_reading.extend(operands)
                }
                _ => {}
            }
        }
        each_turn(self, &mut |printer| {
            for statement in body {
                match *statement {
                    Statement::Read { result, input, offset, guard } => {
                        let entry = format!("r{}[turn]", result.re.index());
                        printer.line(format!("{entry} = {};", printer.read(result, input, offset, guard)));
                        printer.names.rename(result, &entry);
                    }
                    Statement::Compute { result, .. } if for_reading.contains(&result) => {
                        printer.statement(statement)
                    }
                    _ => {}
                }
            }
        });
        each_turn(self, &mut |printer| {
            body.iter()
                .filter(|own| !matches!(own, Statement::Read { .. }))
                .for_each(|own| printer.statement(own));
        });
    }
}
