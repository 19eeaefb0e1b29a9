//! One elementwise node, through a kernel that needs no generating.

use super::gpu_of;
use crate::Result;
use crate::backend::Strides;
use crate::backend::expression::{Function, FusedKernel, Graph, NodeId, Region, StageOperands};
use crate::backend::gpu::card::logged;
use crate::backend::gpu::launch::{
    Extents, In, Out, ScalarSlot, Spacing, Void, cuda_struct, precompiled_file,
};
use crate::backend::{Input, ScaledArray, StridedInput};
use crate::storage::Place;
use crate::types::DType;

precompiled_file!(BASIC_MAP for untyped "basic_map" declares [Function, DType, MapOperand, MapArguments]);
precompiled_file!(ANY_MAP for untyped "any_map" declares [Function, DType, MapOperand, MapArguments]);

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
        function: Function,
    }
}

#[derive(Debug)]
pub(super) enum SingleMap {
    /// A cast that keeps the type.
    Copy,
    Precompiled(Function),
}

impl SingleMap {
    /// Whether a function's kernel is small enough to load at once.
    pub(super) fn is_basic(function: Function) -> bool {
        matches!(function, Function::Cast | Function::Add | Function::Subtract)
    }
}

impl FusedKernel for SingleMap {
    fn run(&self, place: &Place, graph: &Graph, region: &Region, operands: StageOperands<'_>) -> Result<()> {
        let (node, out) = (&graph[region.nodes[0]], &mut operands.outputs[0]);
        let source_of = |operand: NodeId| match region.input_index(operand) {
            Some(index) => StridedInput::of(operands.inputs[index]),
            None => StridedInput::Constant(
                graph[operand].constant().map_or(0.0.into(), |constant| constant.value(operands.numbers)),
            ),
        };
        let &Self::Precompiled(function) = logged("expression", self) else {
            return place.backend().copy(
                out.shape,
                out,
                Strides::packed(out.shape),
                source_of(node.operands[0]),
            );
        };

        if let (Function::Add | Function::Subtract, [a, b]) = (function, &node.operands[..])
            && let [Some(a), Some(b)] =
                [a, b].map(|&operand| source_of(operand).stored().filter(|values| values.shape == out.shape))
        {
            // Without broadcasting, the ordinary sum is quicker.
            let sign = if function == Function::Add { 1.0 } else { -1.0 };
            let term = |scale: f64, array| ScaledArray { scale: scale.into(), array: Input::Separate(array) };
            return place.backend().combine(out, term(1.0, a), Some(term(sign, b)));
        }

        let sources: [_; 3] = std::array::from_fn(|at| match node.operands.get(at) {
            Some(&operand) => (source_of(operand), graph[operand].dtype),
            None => (StridedInput::Constant(0.0.into()), DType::Bool),
        });
        let [first, second, third] = sources.map(|(source, dtype)| {
            let (constant, address, strides) = match source {
                StridedInput::Stored(values, strides) => (0, values.span.address(), strides),
                StridedInput::Constant(value) => (dtype.encode(value), 0, Strides::packed((1, 1).into())),
            };
            MapOperand {
                constant: ScalarSlot(constant),
                values: address.into(),
                steps: strides.into(),
                dtype,
            }
        });
        let extents = Extents::of(out.shape);
        let arguments = MapArguments {
            first,
            second,
            third,
            out: out.span.address().into(),
            extents,
            dtype: out.dtype,
            function,
        };
        let file = if Self::is_basic(function) { &BASIC_MAP } else { &ANY_MAP };
        let [a, b, c] = sources.map(|(source, _)| source.stored().map(|values| &values.span));
        gpu_of(place)?.enqueue_untyped([Some(&out.span), a, b, c], |launcher| {
            // SAFETY: each operand has the type that is named, and broadcasts to the output's shape.
            unsafe { launcher.launch_threads(file, "map", extents.count, arguments) }
        })
    }

    /// Each thread reads its own element before it writes it.
    fn can_overwrite(&self, _: NodeId) -> bool {
        true
    }
}
