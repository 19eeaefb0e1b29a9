//! The plan for small matrices: they stay in registers, and every loop over them is unrolled.
//!
//! Without long extents, each thread has a problem of its own, and a warp moves its problems through shared
//! memory so that global memory sees whole lines. Otherwise a few lanes take each problem. All of them hold
//! its small matrices, and they share each loop over a long extent. A long matrix is never held, but computed
//! in that loop.

mod schedule;

use super::elements::Position;
use super::holding::{by_shape, dtype_of, has_factoring, reading_of};
use super::kernel::{Generated, Plan};
use super::parameters::{Parameter, cuda_type};
use super::tuning::LONGEST_SHORT_EXTENT;
use super::writer::{Atom, Style, Writer};
use crate::backend::expression::{Factoring, Fold, Graph, NodeId, Operation, Region};
use crate::backend::gpu::card::Card;
use crate::backend::gpu::launch::staged_bytes;
use crate::cuda::LaunchShape;
use crate::types::Op;
use crate::{Axis, Shape};
use schedule::{Schedule, is_small, long_axis, long_extent};

/// The terms of a long loop whose reads are in flight together.
const UNROLLED_TERMS: usize = 4;
/// The instructions of the code for extreme matrices, which a kernel that factors has once.
const INSTRUCTIONS_FOR_EXTREMES: usize = 1500;

pub(super) fn generate(card: &Card, graph: &Graph, region: &Region) -> Option<Generated> {
    let dtype = dtype_of(graph, region)?;
    let Schedule { steps, longest, registers } = Schedule::of(card, graph, region)?;
    // No other plan takes eigenvalues or an SVD, and the count has U and V twice: stacked, and as blocks of
    // that.
    let is_spectral = has_factoring(graph, region, Factoring::is_spectral);
    if registers > card.most_fused_registers() * if is_spectral { 2 } else { 1 } {
        return None;
    }
    let (batch, can_fail) = (region.batch(graph), region.can_fail(graph));
    let lanes = longest.map_or(1, |longest| card.fused_lanes(batch, longest, can_fail));
    let is_exact = card.repays_exact_kernel(batch.saturating_mul(longest.unwrap_or(0)));
    let style = Style {
        index_type: "int",
        longest_literal: if is_exact { usize::MAX } else { LONGEST_SHORT_EXTENT },
    };

    let is_staged = |&node: &NodeId| {
        let shape = graph[node].shape;
        longest.is_none() && is_small(shape) && shape.size() > 1 && shape.batch > 1
    };
    let staged = |nodes: &[NodeId]| nodes.iter().copied().filter(is_staged).collect::<Vec<_>>();
    let (inputs, outputs) = (staged(&region.inputs), staged(&region.outputs));
    let bytes_of =
        |nodes: &[NodeId]| nodes.iter().map(|&node| staged_bytes(graph[node].matrix_bytes())).sum::<usize>();
    let warp_bytes = bytes_of(&inputs).max(bytes_of(&outputs));
    let threads = card.fused_block_threads(warp_bytes);
    let shared_bytes = threads / 32 * warp_bytes;
    if !card.can_run(shared_bytes) {
        return None;
    }

    let mut kernel = InRegisters { writer: Writer::new(graph, region, style), lanes };
    kernel.begin(&inputs, warp_bytes);
    for step in &steps {
        match step[..] {
            [input] if inputs.contains(&input) => kernel.take_staged(input),
            [node, ..] if region.contains(node) && long_extent(graph, node).is_some() => {
                kernel.long_sums(step)
            }
            _ => kernel.small_node(step[0]),
        }
    }
    kernel.write_outputs(&outputs);

    let mut preamble = match lanes {
        1 => "// Each thread takes one problem, and keeps its matrices in registers.\n".to_owned(),
        _ => format!(
            "// Each {lanes} lanes take one problem. They share its long loops, and each keeps its small matrices in registers.\n"
        ),
    };
    preamble += "#include \"in_registers.cuh\"\n";
    if can_fail {
        preamble += "#include \"factor_in_registers.cuh\"\n";
        kernel.writer.count(0, INSTRUCTIONS_FOR_EXTREMES);
    }
    // A suspect needs its matrix again, which the compiler would otherwise keep in memory on the usual path
    // too.
    kernel.writer.keeps_registers =
        has_factoring(graph, region, |factoring| matches!(factoring, Factoring::Solve | Factoring::Inverse));
    if has_factoring(graph, region, Factoring::is_orthogonal) {
        preamble += "#include \"qr_in_registers.cuh\"\n";
        kernel.writer.count(0, INSTRUCTIONS_FOR_EXTREMES);
    }
    if is_spectral {
        preamble += "#include \"small_spectral.cuh\"\n";
    }
    let shape = LaunchShape::blocks((batch * lanes).div_ceil(threads), threads as u32)
        .with_shared_memory(shared_bytes as u32);
    kernel.writer.finish(
        Plan::InRegisters { lanes_per_problem: lanes, registers },
        &preamble,
        dtype,
        threads,
        shape,
    )
}

/// The arguments of a template for matrices of this type and shape.
fn template_of(type_name: &str, shape: Shape) -> String {
    format!("<{type_name}, {}, {}>", shape.rows, shape.cols)
}

struct InRegisters<'a> {
    writer: Writer<'a>,
    lanes: usize,
}

impl InRegisters<'_> {
    fn template_of(&self, node: NodeId) -> String {
        template_of(cuda_type(self.writer.graph[node].dtype), self.writer.graph[node].shape)
    }

    /// Declares the shared memory of some operands, one after another from the start of the warp's.
    fn declare_staged(&mut self, nodes: &[NodeId]) {
        let mut offset = 0;
        for &node in nodes {
            self.writer.line(format!("Staged{} staged{node}(warp, {offset});", self.template_of(node)));
            self.writer.count(0, self.writer.graph[node].matrix_bytes() / 4 + 20);
            offset += staged_bytes(self.writer.graph[node].matrix_bytes());
        }
    }

    fn begin(&mut self, staged_inputs: &[NodeId], warp_bytes: usize) {
        let batch = self.writer.begin_problem(self.lanes);
        if warp_bytes == 0 {
            return;
        }
        self.writer.line(format!("Warp warp({batch}, {warp_bytes});"));
        self.writer.line("if (warp.count == 0) return;");
        self.declare_staged(staged_inputs);
        for &input in staged_inputs {
            let pointer = self.writer.input(input);
            self.writer.line(format!("staged{input}.start_fetching({pointer});"));
        }
        self.writer.line("await_fetches();");
        self.writer.line("// Each lane's matrices have been fetched by other lanes.");
        self.writer.line("__syncwarp();");
    }

    fn take_staged(&mut self, input: NodeId) {
        self.writer.line(format!("auto v{input} = staged{input}.take_own();"));
        self.writer.hold(&[input]);
    }

    fn declare(&mut self, node: NodeId, initialiser: &str) {
        self.writer.line(format!("Small{} v{node}{initialiser};", self.template_of(node)));
    }

    fn small_node(&mut self, id: NodeId) {
        let graph = self.writer.graph;
        let node = &graph[id];
        if self.writer.region.contains(id) {
            self.writer.heading(&[id]);
        }
        match node.operation {
            _ if !self.writer.region.contains(id) => self.elementwise(id),
            Operation::Product([left, right]) => {
                let (Shape { rows, cols, .. }, terms) = (node.shape, graph.terms(id));
                let operands = format!("v{}, v{}", node.operands[0], node.operands[1]);
                self.writer.line(format!(
                    "auto v{id} = product<Op::{left:?}, Op::{right:?}, {rows}, {cols}, {terms}>({operands});"
                ));
                self.writer.count(0, node.shape.size() * graph.cost(id));
            }
            Operation::Factoring(factoring) => self.factoring(id, factoring),
            _ => self.elementwise(id),
        }
        self.writer.hold(&[id]);
    }

    fn elementwise(&mut self, id: NodeId) {
        self.declare(id, "");
        for_each_element(&mut self.writer, id, None, |writer, row, col| {
            let value = writer.element(id, &Position::in_problem(row.clone(), col.clone()));
            writer.line(format!("v{id}({row}, {col}) = {value};"));
        });
    }

    fn factoring(&mut self, id: NodeId, factoring: Factoring) {
        let graph = self.writer.graph;
        let node = &graph[id];
        let (a, b) = (node.operands[0], node.operands[node.operands.len() - 1]);
        // A row swap is two selections for each element, and the copies for extreme matrices are code too.
        self.writer.count(0, 2 * node.shape.size() * graph.cost(id));
        let call = match factoring {
            Factoring::Solve => {
                self.writer.line(format!("auto v{id} = v{b};"));
                format!("solve(v{a}, v{id})")
            }
            Factoring::Cholesky => {
                self.writer.line(format!("auto v{id} = v{a};"));
                format!("cholesky(v{id})")
            }
            Factoring::Inverse => {
                self.declare(id, "");
                format!("invert(v{a}, v{id})")
            }
            Factoring::CholeskySolve | Factoring::TriangularSolve(..) => {
                self.declare(id, "");
                format!(
                    "solve_from_factor<{}>(v{a}, v{id}, v{b})",
                    reading_of(node.operation).unwrap_or_default()
                )
            }
            Factoring::Determinant | Factoring::LogDeterminant => return self.determinant(id),
            Factoring::R => self.finding("find_r", id),
            Factoring::Qr => self.finding("find_q_and_r", id),
            Factoring::Eigh => self.finding("find_eigenpairs", id),
            Factoring::Eigenvalues => self.finding("find_eigenvalues", id),
            Factoring::Svd => self.finding("find_stacked_svd", id),
            Factoring::SingularValues => self.finding("find_singular_values", id),
            Factoring::LeastSquares(bits) => {
                self.declare_results(id);
                // As an argument, a new cut-off needs no new kernel.
                let bits = self
                    .writer
                    .parameters
                    .field(format!("v{id}_cutoff_bits"), Parameter::Wide(bits as usize));
                format!("least_squares(v{a}, v{b}, __longlong_as_double({bits}), v{id}, v{}(0, 0))", id + 1)
            }
        };
        self.writer.line(format!("fail(&code, {call});"));
    }

    /// Declares a node's results, and gives the call of a function that writes them from its one operand.
    fn finding(&mut self, function: &str, id: NodeId) -> String {
        self.declare_results(id);
        let node = &self.writer.graph[id];
        let companion = if node.has_companion() { format!(", v{}", id + 1) } else { String::new() };
        format!("{function}(v{}, v{id}{companion})", node.operands[0])
    }

    /// Declares a node and its companion.
    fn declare_results(&mut self, id: NodeId) {
        for result in id..=id + usize::from(self.writer.graph[id].has_companion()) {
            self.declare(result, "");
            self.writer.hold(&[result]);
        }
    }

    fn determinant(&mut self, id: NodeId) {
        let node = &self.writer.graph[id];
        self.declare_results(id);
        let finding = [
            "Wide determinant(scalar(1));".to_owned(),
            format!("fail(&code, find_determinant(v{}, determinant));", node.operands[0]),
        ];
        self.writer.enclose("", [&finding[..], &self.writer.determinant_results(id)].concat(), "");
    }

    /// A loop in which the lanes take turns over a long extent. `owner` names the extent's argument.
    fn long_loop(
        &mut self,
        owner: NodeId,
        extent: usize,
        condition: &str,
        body: impl FnOnce(&mut Writer<'_>, Atom),
    ) {
        let end = self.writer.count_along(extent, format!("v{owner}_length"), extent);
        let opening = format!(
            "UNROLL_BY({UNROLLED_TERMS}) for (int k = problem.thread; {condition}k < {end}; k += {})",
            self.lanes
        );
        self.writer.block(&opening, UNROLLED_TERMS, |writer| body(writer, Atom::at("k", writer.depth())));
    }

    /// Products and reductions over one long extent.
    fn long_sums(&mut self, nodes: &[NodeId]) {
        let (graph, lanes) = (self.writer.graph, self.lanes);
        let fold_of = |node: NodeId| {
            if let Operation::Reduce(fold) = graph[node].operation { Some(fold) } else { None }
        };
        self.writer.heading(nodes);
        for &node in nodes {
            match fold_of(node) {
                Some(fold) => {
                    let template = template_of(&self.writer.accumulator(node, fold), graph[node].shape);
                    self.writer.line(format!("Small{template} totals{node};"));
                }
                None => self.declare(node, " = {}"),
            }
        }

        self.long_loop(nodes[0], long_extent(graph, nodes[0]).unwrap_or(0), "", |writer, k| {
            for &node in nodes {
                match graph[node].operation {
                    Operation::Product(ops) => add_term_of_product(writer, node, ops, &k),
                    _ => _ = fold_of(node).map(|fold| add_terms_of_reduction(writer, node, fold, &k)),
                }
            }
        });

        for &node in nodes {
            self.writer.count(0, 4 * graph[node].shape.size() * lanes.ilog2() as usize);
            match fold_of(node) {
                Some(fold) => {
                    self.declare(node, "");
                    for_each_element(&mut self.writer, node, None, |writer, row, col| {
                        let total = format!("totals{node}({row}, {col})");
                        writer.line(format!("merge_lanes<{lanes}>({total});"));
                        let result = writer.result_of(node, fold, &total);
                        writer.line(format!("v{node}({row}, {col}) = {result};"));
                    });
                }
                None => self.writer.line(format!("add_up_lanes<{lanes}>(v{node});")),
            }
            self.writer.hold(&[node]);
        }
    }

    fn write_outputs(&mut self, staged: &[NodeId]) {
        let (graph, region) = (self.writer.graph, self.writer.region);
        self.writer.line("");
        self.writer.line("// The outputs may replace inputs, which every lane has read by now.");
        self.writer.line("__syncwarp();");
        self.declare_staged(staged);
        staged.iter().for_each(|output| self.writer.line(format!("staged{output}.put_own(v{output});")));
        if !staged.is_empty() {
            self.writer.line("// Each lane stores parts of the other lanes' matrices.");
            self.writer.line("__syncwarp();");
        }
        for &output in staged {
            let pointer = self.writer.output(output);
            self.writer.line(format!("staged{output}.store({pointer});"));
        }

        for outputs in
            by_shape(graph, region.outputs.iter().copied().filter(|output| !staged.contains(output)))
        {
            let (first, shape) = (outputs[0], graph[outputs[0]].shape);
            let store = |writer: &mut Writer<'_>, k: Option<Atom>| {
                for_each_element(writer, first, k, |writer, row, col| {
                    writer.store(&outputs, Position::in_problem(row, col), None)
                });
            };
            match long_axis(shape) {
                Some(axis) => {
                    self.long_loop(first, axis.extent(shape), "problem.is_real && ", |writer, k| {
                        store(writer, Some(k))
                    })
                }
                None => self.writer.block("if (problem.is_leader())", 1, |writer| store(writer, None)),
            }
        }
        self.writer.report_code();
    }
}

/// Unrolls loops over the rows and columns of `node`. If it is long, `k` stands for its long extent.
fn for_each_element(
    writer: &mut Writer<'_>,
    node: NodeId,
    k: Option<Atom>,
    body: impl FnOnce(&mut Writer<'_>, Atom, Atom),
) {
    let shape = writer.graph[node].shape;
    match (k, long_axis(shape)) {
        (Some(k), Some(Axis::Rows)) => writer.unrolled("col", shape.cols, |writer, col| body(writer, k, col)),
        (Some(k), _) => writer.unrolled("row", shape.rows, |writer, row| body(writer, row, k)),
        (None, _) => writer.unrolled("col", shape.cols, |writer, col| {
            writer.unrolled("row", shape.rows, |writer, row| body(writer, row, col))
        }),
    }
}

fn add_term_of_product(writer: &mut Writer<'_>, id: NodeId, [left_op, right_op]: [Op; 2], k: &Atom) {
    let node = &writer.graph[id];
    let (Shape { rows, cols, .. }, type_name) = (node.shape, cuda_type(node.dtype));
    writer.line(format!("{type_name} left{id}[{rows}];"));
    writer.unrolled("row", rows, |writer, row| {
        let value =
            writer.element_through(left_op, node.operands[0], &Position::in_problem(row.clone(), k.clone()));
        writer.line(format!("left{id}[{row}] = {value};"));
    });
    writer.line(format!("{type_name} right{id}[{cols}];"));
    writer.unrolled("col", cols, |writer, col| {
        let value =
            writer.element_through(right_op, node.operands[1], &Position::in_problem(k.clone(), col.clone()));
        writer.line(format!("right{id}[{col}] = {value};"));
    });
    writer.line(format!("add_outer_product(v{id}, left{id}, right{id});"));
    writer.count(writer.depth(), rows * cols * if node.dtype.is_complex() { 4 } else { 1 });
}

/// Adds each of the operand's elements at `k` to the total that it belongs to.
fn add_terms_of_reduction(writer: &mut Writer<'_>, id: NodeId, fold: Fold, k: &Atom) {
    let graph = writer.graph;
    let operand = graph[id].operands[0];
    let (result, whole) = (graph[id].shape, graph[operand].shape);
    for_each_element(writer, operand, Some(k.clone()), |writer, row, col| {
        let value = writer.element(operand, &Position::in_problem(row.clone(), col.clone()));
        let (total, position) = match (result.rows < whole.rows, result.cols < whole.cols) {
            (true, true) => ("0, 0".to_owned(), format!("{col} * {} + {row}", writer.rows(operand))),
            (true, false) => (format!("0, {col}"), row.to_string()),
            (false, _) => (format!("{row}, 0"), col.to_string()),
        };
        writer.add_term(fold, &format!("totals{id}({total})"), &value, &position);
    });
}
