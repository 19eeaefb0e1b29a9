//! Prints every elementwise function, for a kernel that is told at run time which one to apply.

use super::scalars::Names;
use crate::functions::Function;
use crate::kernel::{Primitive, Statement};
use crate::types::DType;
use std::collections::BTreeMap;
use std::fmt::Write;

/// Defines `of_reals`, `of_complex_numbers` and `of_indices` in the namespace `functions`. Each takes a
/// `Function` and two operands, and gives a `Complex<double>`, which holds any result.
pub fn function_table() -> String {
    let (mut switches, mut libraries) = (String::new(), BTreeMap::new());
    for (name, dtype) in
        [("of_reals", DType::F64), ("of_complex_numbers", DType::C64), ("of_indices", DType::Index)]
    {
        let operand = super::scalars::cuda_type(dtype);
        _ = writeln!(
            switches,
            "INLINE Complex<double> {name}(Function function, {operand} x0, {operand} x1) {{"
        );
        _ = writeln!(switches, "    switch (function) {{");
        for &function in Function::ALL.iter().filter(|function| function.result(dtype).is_some()) {
            let (mut builder, result) = function.lower_alone(dtype);
            let body = builder.take_body();
            let names =
                Names::new(&builder.registers, ["int", "u64"], |index, is_imaginary| match is_imaginary {
                    _ if !dtype.is_complex() => format!("x{index}"),
                    true => format!("x{index}.im"),
                    false => format!("x{index}.re"),
                });
            _ = writeln!(switches, "    case Function::{function:?}: {{");
            for statement in body {
                let Statement::Compute { result, primitive, operands } = statement else { continue };
                if let Primitive::Call(library) = primitive {
                    libraries.insert(library.name, operands.len());
                }
                let (own_type, formula) =
                    (names.type_of(result), names.formula(result, primitive, &operands));
                _ = writeln!(switches, "        {own_type} {} = {formula};", names.of(result));
            }
            let (re, im) = (names.of(result.re), result.im.map_or("0", |im| names.of(im)));
            _ = writeln!(switches, "        return {{double({re}), double({im})}};\n    }}");
        }
        _ = writeln!(
            switches,
            "    }}\n    // The type rules admit no other function.\n    __trap();\n    return {{}};\n}}\n"
        );
    }

    // Each library function has one copy, which hides the global one.
    let mut text = "namespace functions {\n".to_owned();
    for (name, arity) in libraries {
        let (parameters, arguments) =
            if arity == 1 { ("double x", "x") } else { ("double x, double y", "x, y") };
        _ = writeln!(
            text,
            "__device__ __noinline__ double {name}({parameters}) {{ return ::{name}({arguments}); }}"
        );
    }
    format!("{text}\n{switches}}}\n")
}
