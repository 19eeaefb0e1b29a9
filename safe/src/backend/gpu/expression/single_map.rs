//! One pointwise instruction, through a kernel that needs no generating.

use super::kernel::gpu_of;
use crate::Result;
use crate::backend::expression::{FusedKernel, StageOperands, value_of};
use crate::backend::gpu::card::logged;
use crate::backend::gpu::launch::{
    Declared, Extents, In, Kernel, Out, ScalarSlot, Spacing, UNTYPED, Void, cuda_struct, precompiled_file,
};
use crate::backend::gpu::{elementwise, strided};
use crate::backend::{Input, ScaledArray, StridedInput, Strides};
use crate::storage::Place;
use crate::types::{DType, encode, shared_enum};
use compiler::functions::Function;
use compiler::ir::Graph;
use compiler::ops::{Constant, Operation};
use compiler::plan::{Region, StageKernel};
use std::fmt;

precompiled_file!(BASIC_MAP for untyped "basic_map" declares [Function, MapKind, DType, MapOperand, MapArguments]);
precompiled_file!(ANY_MAP for untyped "any_map" declares [Function, MapKind, DType, MapOperand, MapArguments, FunctionTable]);

struct FunctionTable;

impl Declared for FunctionTable {
    fn declaration() -> String {
        compiler::emit::function_table()
    }
}

shared_enum! {
    enum MapKind: u32 {
        Cast,
        Function,
        Select,
        Identity,
        Index,
    }
}

cuda_struct! {
    struct MapOperand {
        /// The value of each element, if there is no memory.
        constant: ScalarSlot,
        values: In<Void>,
        steps: Spacing,
        dtype: DType,
    }

    struct MapArguments {
        first: MapOperand,
        second: MapOperand,
        third: MapOperand,
        out: Out<Void>,
        extents: Extents,
        dtype: DType,
        kind: MapKind,
        /// It is read only for that kind.
        function: Function,
    }
}

#[derive(Clone, Copy, Debug)]
enum Plan {
    /// The ordinary strided copy.
    Copy,
    /// The ordinary sum, with this sign for the second term, which may repeat along the batch.
    Sum(f64),
    /// A kernel that is small enough to load at once.
    Basic(MapKind, Function),
    Any(MapKind, Function),
}

#[derive(Clone, Copy)]
enum Argument {
    Input(usize),
    Constant(Constant),
}

pub(in crate::backend::gpu) struct SingleMap {
    plan: Plan,
    arguments: Vec<(Argument, DType)>,
}

impl SingleMap {
    /// There is one if the region is a single pointwise instruction.
    pub(super) fn plan(graph: &Graph, region: &Region) -> Option<Self> {
        let instruction = region.only_instruction()?;
        let (operands, result) = (graph.operands(instruction), graph.result_type(instruction));
        let is_whole = |&operand: &_| {
            graph.constant(operand).is_none() && graph.shape(operand).size() == result.shape.size()
        };
        let other = |kind| Plan::Any(kind, Function::Add);
        let plan = match *graph.operation(instruction) {
            Operation::Broadcast(_) => Plan::Copy,
            Operation::Map(function @ (Function::Add | Function::Subtract)) if result.dtype.is_number() => {
                let sign = if function == Function::Add { 1.0 } else { -1.0 };
                if operands.iter().all(is_whole) {
                    Plan::Sum(sign)
                } else {
                    Plan::Basic(MapKind::Function, function)
                }
            }
            Operation::Map(function) => Plan::Any(MapKind::Function, function),
            Operation::Cast(_) => Plan::Basic(MapKind::Cast, Function::Add),
            Operation::Select => other(MapKind::Select),
            Operation::Identity(_) => other(MapKind::Identity),
            Operation::Index(..) => other(MapKind::Index),
            _ => return None,
        };
        let argument = |&operand: &_| {
            let argument = graph.constant(operand).map(Argument::Constant);
            Some((argument.or(region.input_index(operand).map(Argument::Input))?, graph.dtype(operand)))
        };
        Some(Self { plan, arguments: operands.iter().map(argument).collect::<Option<_>>()? })
    }

    /// The kernel that it runs, for a result of this type.
    pub(in crate::backend::gpu) fn kernel(&self, dtype: DType) -> Kernel {
        match self.plan {
            Plan::Copy => strided::FILE.kernel(UNTYPED),
            Plan::Sum(_) => elementwise::FILE.kernel(dtype),
            Plan::Basic(..) => BASIC_MAP.kernel(UNTYPED),
            Plan::Any(..) => ANY_MAP.kernel(UNTYPED),
        }
    }

    /// The kernel for any function takes longer to load than one that is generated takes to compile.
    pub(super) fn is_beaten_by_generated(&self, is_large: bool) -> bool {
        match self.plan {
            Plan::Copy | Plan::Sum(_) => false,
            Plan::Basic(..) => is_large,
            Plan::Any(..) => true,
        }
    }
}

impl FusedKernel for SingleMap {
    fn run(&self, place: &Place, operands: StageOperands<'_>) -> Result<()> {
        let out = &mut operands.outputs[0];
        let sources: [_; 3] = std::array::from_fn(|at| match self.arguments.get(at) {
            Some(&(Argument::Input(index), dtype)) => (StridedInput::of(operands.inputs[index]), dtype),
            Some(&(Argument::Constant(own), dtype)) => {
                (StridedInput::Constant(value_of(own, operands.numbers)), dtype)
            }
            None => (StridedInput::Constant(0.0.into()), DType::Bool),
        });
        let stored = sources.map(|(source, _)| source.stored());
        let (file, kind, function) = match logged("expression", self.plan) {
            Plan::Copy => {
                return place.backend().copy(out.shape, out, Strides::packed(out.shape), sources[0].0);
            }
            Plan::Sum(sign) => {
                let term = |at: usize, scale: f64| {
                    stored[at].map(|array| ScaledArray { scale: scale.into(), array: Input::Separate(array) })
                };
                return term(0, 1.0)
                    .map_or(Ok(()), |first| place.backend().combine(out, first, term(1, sign)));
            }
            Plan::Basic(kind, function) => (&BASIC_MAP, kind, function),
            Plan::Any(kind, function) => (&ANY_MAP, kind, function),
        };

        let [first, second, third] = sources.map(|(source, dtype)| {
            let (constant, address, strides) = match source {
                StridedInput::Stored(values, strides) => (0, values.span.address(), strides),
                StridedInput::Constant(value) => (encode(dtype, value), 0, Strides::packed((1, 1).into())),
            };
            MapOperand {
                constant: ScalarSlot(constant),
                values: address.into(),
                steps: strides.into(),
                dtype,
            }
        });
        let (extents, dtype) = (Extents::of(out.shape), out.dtype);
        let arguments = MapArguments {
            first,
            second,
            third,
            out: out.span.address().into(),
            extents,
            dtype,
            kind,
            function,
        };
        let [a, b, c] = stored.map(|values| values.map(|values| &values.span));
        gpu_of(place)?.enqueue_untyped([Some(&out.span), a, b, c], |launcher| {
            // SAFETY: each operand has the type that is named, and broadcasts to the output's shape.
            unsafe { launcher.launch_threads(file, "map", extents.count, arguments) }
        })
    }
}

impl StageKernel for SingleMap {
    /// Each thread reads its own element before it writes it.
    fn can_overwrite(&self, _: usize) -> bool {
        true
    }

    fn listing(&self) -> Option<&str> {
        None
    }
}

impl fmt::Debug for SingleMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Precompiled({:?})", self.plan)
    }
}
