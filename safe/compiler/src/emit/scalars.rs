//! Prints scalars and the primitives on them.

use crate::kernel::{Element, Origin, Primitive, Register, ScalarType};
use crate::types::{DType, Extreme};

pub fn cuda_type(dtype: DType) -> &'static str {
    match dtype {
        DType::F32 => "float",
        DType::F64 => "double",
        DType::C32 => "Complex<float>",
        DType::C64 => "Complex<double>",
        DType::Bool => "bool",
        DType::Index => "u32",
    }
}

/// The text that stands for each register.
pub(super) struct Names<'a> {
    registers: &'a [(ScalarType, Origin)],
    texts: Vec<String>,
    /// The types of a coordinate and of an offset.
    address_types: [&'static str; 2],
}

impl<'a> Names<'a> {
    /// `number` gives the text for a part of a number, from its index and whether it is the imaginary one.
    pub(super) fn new(
        registers: &'a [(ScalarType, Origin)],
        address_types: [&'static str; 2],
        number: impl Fn(usize, bool) -> String,
    ) -> Self {
        let text = |(index, &(scalar_type, origin))| match origin {
            Origin::Statement => format!("r{index}"),
            Origin::Literal(bits) => literal(scalar_type, f64::from_bits(bits)),
            Origin::Number { index, is_imaginary } => number(index, is_imaginary),
            Origin::Argument(index) => format!("arguments.count{index}"),
            Origin::Problem => "problem.index".to_owned(),
            Origin::IsInBatch => "problem.is_in_batch".to_owned(),
            Origin::IsLeader => "problem.is_leader()".to_owned(),
        };
        Self { registers, texts: registers.iter().enumerate().map(text).collect(), address_types }
    }

    pub(super) fn of(&self, register: Register) -> &str {
        &self.texts[register.index()]
    }

    pub(super) fn type_name(&self, scalar_type: ScalarType) -> &'static str {
        match scalar_type {
            ScalarType::F32 => "float",
            ScalarType::F64 => "double",
            ScalarType::Bool => "bool",
            ScalarType::U32 => "u32",
            ScalarType::Coordinate => self.address_types[0],
            ScalarType::Offset => self.address_types[1],
        }
    }

    pub(super) fn type_of(&self, register: Register) -> &'static str {
        self.type_name(self.registers[register.index()].0)
    }

    pub(super) fn element_type(&self, element: Element) -> String {
        let part = self.type_of(element.re);
        if element.im.is_some() { format!("Complex<{part}>") } else { part.to_owned() }
    }

    pub(super) fn element(&self, element: Element) -> String {
        match element.im {
            Some(im) => format!("{}{{{}, {}}}", self.element_type(element), self.of(element.re), self.of(im)),
            None => self.of(element.re).to_owned(),
        }
    }

    /// From here on, the element is the variable or the array entry `text`.
    pub(super) fn rename(&mut self, element: Element, text: &str) {
        let members = if element.im.is_some() { [".re", ".im"] } else { [""; 2] };
        element
            .parts()
            .zip(members)
            .for_each(|(part, member)| self.texts[part.index()] = format!("{text}{member}"));
    }

    /// The expression that gives `result`.
    pub(super) fn formula(&self, result: Register, primitive: Primitive, operands: &[Register]) -> String {
        let texts: Vec<_> = operands.iter().map(|&operand| self.of(operand)).collect();
        let own_type = self.type_of(result);
        let call = |function: &str| format!("{function}({})", texts.join(", "));
        // A coordinate is negative only where it is not used, and unsigned division is quicker.
        let unsigned = |operator| format!("u32({}) {operator} u32({})", texts[0], texts[1]);
        match primitive {
            Primitive::Negate => format!("-{}", texts[0]),
            Primitive::Abs => call("fabs"),
            Primitive::Add => texts.join(" + "),
            Primitive::Subtract => texts.join(" - "),
            Primitive::Multiply => texts.join(" * "),
            Primitive::Divide if own_type == "int" => unsigned('/'),
            Primitive::Divide => texts.join(" / "),
            Primitive::Remainder if own_type == "int" => unsigned('%'),
            Primitive::Remainder => texts.join(" % "),
            Primitive::MultiplyAdd => call("fma"),
            Primitive::CopySign => call("copysign"),
            Primitive::Min => call("min"),
            Primitive::ShiftRight => texts.join(" >> "),
            Primitive::Less => texts.join(" < "),
            Primitive::LessOrEqual => texts.join(" <= "),
            Primitive::Beats(extreme) => {
                let is_no_further = if extreme == Extreme::Least { " >= " } else { " <= " };
                format!("!({}) & ({1} == {1})", texts.join(is_no_further), texts[1])
            }
            Primitive::Equal => texts.join(" == "),
            Primitive::NotEqual => texts.join(" != "),
            Primitive::And => texts.join(" & "),
            Primitive::Or => texts.join(" | "),
            Primitive::Select => format!("{} ? {} : {}", texts[0], texts[1], texts[2]),
            Primitive::Convert(_) => call(own_type),
            Primitive::Call(library) => call(library.name),
        }
    }
}

fn literal(scalar_type: ScalarType, value: f64) -> String {
    let float = |type_name: &str, digits: String| match value {
        _ if value.is_nan() => format!("{type_name}(__int_as_float(0x7fc00000))"),
        f64::INFINITY => format!("infinity<{type_name}>()"),
        f64::NEG_INFINITY => format!("(-infinity<{type_name}>())"),
        _ if value.is_sign_negative() => format!("({digits})"),
        _ => digits,
    };
    match scalar_type {
        ScalarType::F32 => float("float", format!("{:?}f", value as f32)),
        ScalarType::F64 => float("double", format!("{value:?}")),
        ScalarType::Bool => (value != 0.0).to_string(),
        ScalarType::U32 => format!("{value}u"),
        ScalarType::Coordinate | ScalarType::Offset => value.to_string(),
    }
}
