//! Plans for a target that fuses everything but reductions, in kernels of a limited length.

use super::{Program, Region, StageKernel, Target, Work};
use crate::functions::Function::{Abs, Add, Exp, Subtract};
use crate::ir::{Graph, Instruction, Value};
use crate::ops::{Operation, Over};
use crate::testing::Formula;
use crate::transform::simplify;
use crate::types::{Axis, Fold};

#[derive(Debug)]
struct Fused;

impl StageKernel for Fused {
    fn can_overwrite(&self, _: usize) -> bool {
        true
    }

    fn listing(&self) -> Option<&str> {
        None
    }
}

struct UpTo(usize);

impl Target<Fused> for UpTo {
    fn fuses(&self, graph: &Graph, instruction: Instruction) -> bool {
        !matches!(graph.operation(instruction), Operation::Reduce(..))
    }

    fn kernel(&mut self, _: &Graph, region: &Region) -> Option<Box<Fused>> {
        (region.instructions.len() <= self.0).then(|| Box::new(Fused))
    }
}

fn plan(formula: Formula, output: Value, most_instructions: usize) -> Program<Fused> {
    Program::plan(simplify(&formula.returning(&[output]), &[]).unwrap().graph, &mut UpTo(most_instructions))
}

fn column_sums(f: &mut Formula, value: Value) -> Value {
    f.add(Operation::Reduce(Fold::Sum, Over::Axis(Axis::Rows)), &[value])[0]
}

#[test]
fn memory_does_not_grow_with_the_length_of_a_formula() {
    let mut f = Formula::default();
    let (x, mut total) = (f.input((1, 2048, 2048)), f.zeros((1, 1, 1)));
    for _ in 0..100 {
        let k = f.number();
        let gap = f.map(Subtract, &[x, k]);
        let distance = f.map(Abs, &[gap]);
        let term = column_sums(&mut f, distance);
        total = f.map(Add, &[total, term]);
    }
    let Program { graph, stages, .. } = plan(f, total, usize::MAX);

    let bytes = |values: &[Value]| values.iter().map(|&value| graph.type_of(value).bytes()).sum::<usize>();
    let (mut live, mut peak) = (0, 0);
    for stage in &stages {
        live += bytes(&stage.region.outputs);
        peak = peak.max(live);
        live -= bytes(&stage.expiring.iter().copied().filter(|&value| value.index() > 0).collect::<Vec<_>>());
    }
    // Separate calls hold two matrices of 16 MiB.
    assert!((16 << 20..=64 << 20).contains(&peak), "{peak}");
}

#[test]
fn a_long_region_is_cut_where_the_fewest_bytes_are_live() {
    let mut f = Formula::default();
    let mut x = f.input((1, 100, 100));
    for _ in 0..15 {
        // Only between two rounds is one value all that is live.
        let (a, b) = (f.map(Exp, &[x]), f.map(Abs, &[x]));
        let (c, d) = (f.map(Subtract, &[a, b]), f.map(Add, &[a, b]));
        x = f.map(Subtract, &[c, d]);
    }
    let program = plan(f, x, 23);
    assert!(program.stages.len() > 3);
    assert!(program.stages.iter().all(|stage| stage.region.outputs.len() == 1), "{program}");
}

#[test]
fn the_host_drives_only_a_loop_that_has_no_kernel() {
    let mut f = Formula::default();
    let x = f.input((9, 4, 4));
    let end = f.repeat(x, |f, outer| {
        let sums = column_sums(f, outer);
        f.repeat(outer, |f, inner| f.map(Add, &[inner, sums]))
    });
    let program = plan(f, end, usize::MAX);
    let [stage] = &program.stages[..] else { panic!("{program}") };
    let Work::Loop(body, _) = &stage.work else { panic!("{program}") };
    assert!(matches!([&body[0].work, &body[1].work], [Work::Ordinary, Work::Kernel(_)]), "{program}");
}
