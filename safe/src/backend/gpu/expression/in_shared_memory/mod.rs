//! The plan for matrices that are too large for one thread's registers: a group of threads takes each
//! problem, and keeps its matrices in shared memory. The kernel goes through phases with a barrier after
//! each, and in a phase the threads share out the elements of the nodes whose operands are ready.

mod schedule;

use super::elements::Position;
use super::holding::{by_shape, dtype_of, has_factoring, reading_of};
use super::kernel::{Generated, Plan};
use super::parameters::cuda_type;
use super::writer::{Atom, Style, Writer};
use crate::Shape;
use crate::backend::expression::{Factoring, Fold, Graph, NodeId, Operation, Region};
use crate::backend::gpu::card::Card;
use crate::cuda::LaunchShape;
use crate::types::Op;
use schedule::{Schedule, copy_bytes};

/// The instructions of one factoring's loops, and of the code for extreme matrices, which a kernel has once.
const INSTRUCTIONS_FOR_FACTORING: usize = 700;
const INSTRUCTIONS_FOR_EXTREMES: usize = 1000;
/// The static shared memory of `cooperative_group_of` in `factor_in_memory.cuh`.
const OFFERS_BYTES: usize = 512;

pub(super) fn generate(card: &Card, graph: &Graph, region: &Region) -> Option<Generated> {
    let dtype = dtype_of(graph, region)?;
    // Only a thread's registers take these.
    if has_factoring(graph, region, |factoring| factoring.is_orthogonal() || factoring.is_spectral()) {
        return None;
    }
    let schedule = Schedule::of(card, graph, region)?;
    let batch = region.batch(graph);
    let largest = schedule.offsets.keys().chain(&region.outputs).map(|&node| graph[node].shape.size());
    let terms = region
        .nodes
        .iter()
        .filter(|&&node| matches!(graph[node].operation, Operation::Reduce(_)))
        .map(|&node| graph.terms(node));
    let group_size = card.fused_group_size(batch, largest.chain(terms).max()?, schedule.bytes);

    // The groups of a warp start in different banks.
    let bytes = schedule.bytes.next_multiple_of(128) + 4 * group_size % 128;
    let threads =
        if group_size > 32 { group_size } else { card.fused_block_threads(32 / group_size * bytes) };
    let shared_bytes = threads / group_size * bytes;
    // A busy card needs several blocks on each multiprocessor, which wait for memory in turn.
    let resident = if card.is_launch_bound(batch) { 1 } else { 3 };
    if !card.can_run(resident * (shared_bytes + if group_size > 32 { OFFERS_BYTES } else { 0 })) {
        return None;
    }

    let writer = Writer::new(graph, region, Style { index_type: "int", longest_literal: usize::MAX });
    let mut kernel = InSharedMemory { writer, schedule: &schedule, group_size };
    kernel.writer.begin_problem(group_size);
    kernel.writer.line("Group group = group_of(problem);");
    kernel.writer.line(format!("char* memory = shared_memory + threadIdx.x / {group_size} * {bytes};"));
    kernel.fetch_inputs();
    schedule.phases[1..].iter().for_each(|nodes| kernel.phase(nodes));
    kernel.write_outputs();

    let mut preamble = format!(
        "// Each {group_size} threads take one problem, and keep its matrices in shared memory. After each barrier, the\n\
         // matrices above it are complete, and the memory of those that are not read again is free.\n\
         #include \"in_shared_memory.cuh\"\n"
    );
    if region.can_fail(graph) {
        preamble += "#include \"factor_in_memory.cuh\"\n";
        kernel.writer.count(0, INSTRUCTIONS_FOR_EXTREMES);
    }
    let shape = LaunchShape::blocks((batch * group_size).div_ceil(threads), threads as u32)
        .with_shared_memory(shared_bytes as u32);
    kernel.writer.finish(
        Plan::InSharedMemory { threads_per_problem: group_size, bytes_per_problem: bytes },
        &preamble,
        dtype,
        threads,
        shape,
    )
}

/// The rows and columns of a product that one thread sums at a time, which give the fewest instructions in
/// all.
fn tile_for(Shape { rows, cols, .. }: Shape, group_size: usize, element_bytes: usize) -> (usize, usize) {
    /// A load from shared memory takes the time of this many multiply-adds.
    const LOAD: usize = 4;
    let most = if element_bytes > 8 { 3 } else { 4 };
    let cost = |&(height, width): &(usize, usize)| {
        (rows.div_ceil(height) * cols.div_ceil(width)).div_ceil(group_size)
            * (height * width + LOAD * (height + width))
    };
    (1..=most)
        .flat_map(|height| (1..=most).map(move |width| (height, width)))
        .min_by_key(cost)
        .unwrap_or((1, 1))
}

struct InSharedMemory<'a> {
    writer: Writer<'a>,
    schedule: &'a Schedule,
    group_size: usize,
}

impl InSharedMemory<'_> {
    /// Declares a matrix like `like` at an offset into the problem's memory.
    fn declare(&mut self, name: &str, like: NodeId, offset: usize) {
        let node = &self.writer.graph[like];
        let Shape { rows, cols, .. } = node.shape;
        self.writer
            .line(format!("Shared<{}, {rows}, {cols}> {name}(memory + {offset});", cuda_type(node.dtype)));
    }

    fn declare_node(&mut self, node: NodeId) {
        self.declare(&format!("v{node}"), node, self.schedule.offsets[&node]);
    }

    fn fetch_inputs(&mut self) {
        let inputs = &self.schedule.phases[0];
        for &input in inputs {
            self.declare_node(input);
            let start = self.writer.offset(input, &Position::in_problem(Atom::zero(), Atom::zero()));
            let pointer = self.writer.input(input);
            self.writer.line(format!("v{input}.start_fetching(problem, {pointer} + {start});"));
            self.writer.count(0, 40);
        }
        self.writer.line("await_fetches();");
        self.writer.line("group.sync();");
        self.writer.hold(inputs);
    }

    fn phase(&mut self, nodes: &[NodeId]) {
        let graph = self.writer.graph;
        for &node in nodes.iter().filter(|&&node| graph[node].operation != Operation::Companion) {
            self.writer.heading(&[node]);
            self.declare_node(node);
            match graph[node].operation {
                Operation::Product(ops) => self.product(node, ops),
                Operation::Reduce(fold) => self.reduction(node, fold),
                Operation::Factoring(factoring) => self.factoring(node, factoring),
                _ => self.fill(&format!("v{node}"), node),
            }
        }
        self.writer.line("group.sync();");
        self.writer.hold(nodes);
    }

    /// Writes `opening`, and then a lambda with these two indices that returns what `value` gives for them.
    fn lambda(
        &mut self,
        opening: &str,
        [first, second]: [&str; 2],
        copies: usize,
        ending: &str,
        value: impl FnOnce(&mut Writer<'_>, &Position) -> Atom,
    ) {
        let lines = self.writer.scope(copies, |writer| {
            let position =
                Position::in_problem(Atom::at(first, writer.depth()), Atom::at(second, writer.depth()));
            let value = value(writer, &position);
            writer.line(format!("return {value};"));
            writer.count(writer.depth(), 8);
        });
        self.writer.enclose(&format!("{opening}[&](int {first}, int {second})"), lines, ending);
    }

    /// Sets the matrix `name` to the elements of `node`.
    fn fill(&mut self, name: &str, node: NodeId) {
        self.lambda(&format!("{name}.fill(problem, "), ["row", "col"], 3, ");", |writer, position| {
            writer.element(node, position)
        });
    }

    fn product(&mut self, id: NodeId, [left_op, right_op]: [Op; 2]) {
        let graph = self.writer.graph;
        let node = &graph[id];
        let (height, width) = tile_for(node.shape, self.group_size, node.dtype.size());
        let [left, right] = [node.operands[0], node.operands[1]];
        self.lambda(&format!("auto left{id} = "), ["row", "term"], height, ";", |writer, position| {
            writer.element_through(left_op, left, position)
        });
        self.lambda(&format!("auto right{id} = "), ["term", "col"], width, ";", |writer, position| {
            writer.element_through(right_op, right, position)
        });
        self.writer.line(format!(
            "v{id}.multiply<{}, {height}, {width}>(problem, left{id}, right{id});",
            graph.terms(id)
        ));
        self.writer.count(0, height * width * if node.dtype.is_complex() { 24 } else { 8 });
    }

    fn reduction(&mut self, id: NodeId, fold: Fold) {
        let graph = self.writer.graph;
        let (terms, accumulator) = (graph.terms(id), self.writer.accumulator(id, fold));
        let spare_threads = (self.group_size / graph[id].shape.size()).clamp(1, terms.min(32));
        let sharers = 1 << spare_threads.ilog2();
        let adding = self.writer.scope(5, |writer| {
            let [row, col, term] = ["row", "col", "term"].map(|name| Atom::at(name, writer.depth()));
            let value = writer.term_of_reduction(id, &Position::in_problem(row, col), &term);
            writer.add_term(fold, "total", &value, "term");
        });
        self.writer.enclose(
            &format!("auto add_term{id} = [&]({accumulator}& total, int row, int col, int term)"),
            adding,
            ";",
        );
        let result = self.writer.result_of(id, fold, "total");
        self.writer.line(format!("auto finish{id} = [&]({accumulator}& total) {{ return {result}; }};"));
        self.writer.line(format!(
            "v{id}.fold<{accumulator}, {terms}, {sharers}>(problem, add_term{id}, finish{id});"
        ));
        self.writer.count(0, 80);
    }

    fn factoring(&mut self, id: NodeId, factoring: Factoring) {
        let graph = self.writer.graph;
        let node = &graph[id];
        let (a, b, n) = (node.operands[0], node.operands[node.operands.len() - 1], graph.terms(id));
        let columns = |name: String| format!("{{{name}.start, {name}.PITCH, {}}}", node.shape.cols);
        let square = |name: String| format!("{{{name}.start, {name}.PITCH, {n}}}");
        self.writer.count(0, INSTRUCTIONS_FOR_FACTORING);
        if let Some(reading) = reading_of(node.operation) {
            let factors = format!("{{v{a}.start, v{a}.PITCH, {n}, {reading}, nullptr}}");
            let call = format!(
                "substitute_in_memory(group, {factors}, {}, {})",
                columns(format!("v{id}")),
                columns(format!("v{b}"))
            );
            return self.writer.line(format!("fail(&code, {call});"));
        }

        let workspace = self.schedule.workspaces[&id];
        let result = format!("v{id}");
        if factoring == Factoring::Cholesky {
            self.fill(&result, a);
            self.writer.line("group.sync();");
            let shifts = format!("reinterpret_cast<short*>(memory + {workspace})");
            return self
                .writer
                .line(format!("fail(&code, cholesky_in_memory(group, {}, {shifts}));", square(result)));
        }

        self.declare(&format!("work{id}"), a, workspace);
        let (original, work) = (square(format!("v{a}")), square(format!("work{id}")));
        let matrix = format!("{{{original}, {work}, memory + {}}}", workspace + copy_bytes(graph, id));
        let call = match factoring {
            Factoring::Solve => {
                self.fill(&result, b);
                format!("solve_in_memory(group, {matrix}, {}, {})", columns(result), columns(format!("v{b}")))
            }
            Factoring::Inverse => {
                self.writer.line(format!(
                    "{result}.fill(problem, [](int row, int col) {{ return scalar(row == col); }});"
                ));
                format!("invert_in_memory(group, {matrix}, {})", columns(result))
            }
            _ => return self.determinant(id, &matrix),
        };
        self.writer.line(format!("fail(&code, {call});"));
    }

    fn determinant(&mut self, id: NodeId, matrix: &str) {
        if self.writer.graph[id].has_companion() {
            self.declare_node(id + 1);
        }
        self.writer.block("", 1, |writer| {
            writer.line("Wide determinant(scalar(1));");
            writer.line(format!("fail(&code, find_determinant_in_memory(group, {matrix}, determinant));"));
            writer.enclose("if (problem.thread == 0)", writer.determinant_results(id), "");
        });
    }

    fn write_outputs(&mut self) {
        let (graph, region) = (self.writer.graph, self.writer.region);
        self.writer.line("");
        self.writer.line("// Write the outputs.");
        for outputs in by_shape(graph, region.outputs.iter().copied()) {
            let shape = graph[outputs[0]].shape;
            let opening = format!(
                "UNROLL_BY(2) for (u32 at = problem.thread; problem.is_real && at < {}; at += {})",
                shape.size(),
                self.group_size
            );
            self.writer.block(&opening, 3, |writer| {
                writer.line(format!("int row = at % {};", shape.rows));
                writer.line(format!("int col = at / {};", shape.rows));
                let [row, col] = ["row", "col"].map(|name| Atom::at(name, writer.depth()));
                let offset = Atom::at(format!("problem.index * {} + at", shape.size()), writer.depth());
                writer.store(&outputs, Position::in_problem(row, col), Some(offset));
            });
        }
        self.writer.report_code();
    }
}
