//! The one struct that a generated kernel takes.

use crate::backend::expression::{Constant, StageOperands};
use crate::backend::gpu::launch::Statuses;
use crate::backend::gpu::launch::{Encode, Extents, Outcomes};
use crate::types::DType;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Write;

/// What every driver accepts.
const MOST_BYTES: usize = 4096;

pub(super) fn cuda_type(dtype: DType) -> &'static str {
    match dtype {
        DType::F32 => "float",
        DType::F64 => "double",
        DType::C32 => "Complex<float>",
        DType::C64 => "Complex<double>",
        DType::Bool => "bool",
        DType::Index => "u32",
    }
}

/// Where a field gets its value.
#[derive(Clone, Copy)]
pub(super) enum Parameter {
    /// The memory of one of the region's inputs.
    Input(usize, DType),
    Output(usize, DType),
    Number(usize, DType),
    Outcomes,
    /// The rest are known when the kernel is planned. As arguments, they let other shapes share its code.
    Narrow(usize),
    Wide(usize),
    Extents(Extents),
}

impl Parameter {
    /// The field's type, and its size in bytes.
    fn declared(self) -> (String, usize) {
        match self {
            Self::Input(_, dtype) => (format!("const {}*", cuda_type(dtype)), 8),
            Self::Output(_, dtype) => (format!("{}*", cuda_type(dtype)), 8),
            Self::Number(_, dtype) => (cuda_type(dtype).to_owned(), dtype.size()),
            Self::Outcomes => ("Outcomes".to_owned(), size_of::<Outcomes>()),
            Self::Narrow(_) => ("int".to_owned(), 4),
            Self::Wide(_) => ("u64".to_owned(), 8),
            Self::Extents(_) => ("Extents".to_owned(), size_of::<Extents>()),
        }
    }

    fn alignment(self) -> usize {
        match self {
            Self::Outcomes | Self::Extents(_) => 8,
            _ => self.declared().1,
        }
    }
}

/// The fields so far, by name.
#[derive(Default)]
pub(super) struct Parameters(BTreeMap<String, Parameter>);

impl Parameters {
    /// Adds a field unless it is there, and gives the text that reads it.
    pub(super) fn field(&mut self, name: String, parameter: Parameter) -> String {
        let text = format!("arguments.{name}");
        self.0.insert(name, parameter);
        text
    }

    /// The struct's declaration and its layout, unless it is too large.
    pub(super) fn finish(self) -> Option<(String, Layout)> {
        // In falling order of alignment, the fields have no padding between them.
        let mut fields: Vec<_> = self.0.into_iter().collect();
        fields.sort_by_key(|(_, parameter)| Reverse(parameter.alignment()));
        let alignment = fields.first()?.1.alignment();

        let (mut declaration, mut layout) =
            ("struct Arguments {\n".to_owned(), Layout { fields: Vec::new(), bytes: 0 });
        for (name, parameter) in fields {
            let (type_name, size) = parameter.declared();
            _ = writeln!(declaration, "    {type_name} {name};");
            layout.fields.push((parameter, size));
            layout.bytes += size;
        }
        layout.bytes = layout.bytes.next_multiple_of(alignment);
        _ = writeln!(
            declaration,
            "}};\nstatic_assert(sizeof(Arguments) == {}, \"the host's layout\");",
            layout.bytes
        );
        (layout.bytes <= MOST_BYTES).then_some((declaration, layout))
    }
}

pub(super) struct Layout {
    /// Each with its size, in order.
    fields: Vec<(Parameter, usize)>,
    bytes: usize,
}

impl Layout {
    pub(super) fn encode(&self, operands: &StageOperands<'_>) -> Vec<u8> {
        let mut bytes = vec![0; self.bytes];
        let mut offset = 0;
        for &(parameter, size) in &self.fields {
            let field = &mut bytes[offset..offset + size];
            offset += size;
            let bits: u128 = match parameter {
                Parameter::Input(index, _) => operands.inputs[index].span.address().into(),
                Parameter::Output(index, _) => operands.outputs[index].span.address().into(),
                Parameter::Number(index, dtype) => {
                    dtype.encode(Constant::Number(index).value(operands.numbers))
                }
                Parameter::Narrow(value) | Parameter::Wide(value) => value as u128,
                Parameter::Extents(extents) => {
                    extents.encode(field);
                    continue;
                }
                Parameter::Outcomes => {
                    let codes = operands.codes.as_deref().map(Statuses::of);
                    codes.inspect(|&codes| Outcomes::from(codes).encode(field));
                    continue;
                }
            };
            field.copy_from_slice(&bits.to_le_bytes()[..size]);
        }
        bytes
    }
}
