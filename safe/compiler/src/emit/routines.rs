//! Prints the types of local matrices, and the calls of device routines on them.

use super::scalars::{Names, cuda_type};
use crate::kernel::{Kernel, Local, LocalMatrix, Register, Routine, Space};
use crate::lower::shared_bytes;
use crate::types::{Factoring, Fold, Method, Triangle};

pub(super) fn name(local: Local) -> String {
    format!("m{}", local.index())
}

/// The type of a matrix's entries.
pub(super) fn entry_type(LocalMatrix { dtype, space, .. }: LocalMatrix) -> String {
    let own = cuda_type(dtype);
    match space {
        Space::Registers | Space::Shared(_) | Space::Scratch(_) => own.to_owned(),
        Space::Totals(Fold::Sum | Fold::Mean) => format!("Sum<{own}>"),
        Space::Totals(Fold::SumAbs) => format!("Norm<{own}, false>"),
        Space::Totals(Fold::Hypot) => format!("Norm<{own}, true>"),
        Space::Totals(Fold::MaxAbs) => format!("Largest<{own}>"),
        Space::Totals(Fold::Value(extreme) | Fold::Index(extreme)) => {
            format!("Extremum<{own}, Extreme::{extreme:?}>")
        }
    }
}

/// The arguments of a template for this matrix.
pub(super) fn template(matrix: LocalMatrix) -> String {
    format!("<{}, {}, {}>", entry_type(matrix), matrix.rows, matrix.cols)
}

/// The member of a running total that gives the result of its fold.
pub(super) fn total_member(fold: Fold, divisor: &str) -> String {
    match fold {
        Fold::Value(_) => "value".to_owned(),
        Fold::Index(_) => "index".to_owned(),
        Fold::Sum | Fold::Mean | Fold::SumAbs | Fold::MaxAbs | Fold::Hypot => format!("result({divisor})"),
    }
}

/// The header with the routines of a method.
pub(super) fn header_for(method: Method, is_in_shared_memory: bool) -> &'static str {
    match method {
        _ if is_in_shared_memory => "factor_in_shared_memory.cuh",
        Method::ScreenedElimination | Method::Cholesky | Method::Substitution => "factor_in_registers.cuh",
        Method::Lu => "lu_in_registers.cuh",
        Method::Householder => "qr_in_registers.cuh",
        Method::Jacobi => "small_spectral.cuh",
        Method::Schur => "eig_in_registers.cuh",
        Method::Squaring => "exponential_in_registers.cuh",
        Method::Banded => unreachable!("no GPU's kernel has a banded solve"),
    }
}

/// An expression, whose value is a code if the routine is a factoring.
pub(super) fn call(kernel: &Kernel, names: &Names<'_>, routine: &Routine) -> String {
    match *routine {
        Routine::Copy { to, from } => format!("{} = {}", name(to), name(from)),
        Routine::Product { result, operands: [a, b], ops: [left, right] } => {
            format!("multiply<Op::{left:?}, Op::{right:?}>({}, {}, {})", name(result), name(a), name(b))
        }
        Routine::AddOuterProduct { sums, left, right } => {
            format!("add_outer_product({}, {}, {})", name(sums), name(left), name(right))
        }
        Routine::Factor { factoring, ref results, ref operands, workspace, cutoff } => {
            let mut arguments: Vec<_> = operands.iter().chain(results).map(|&local| name(local)).collect();
            let matrix @ LocalMatrix { dtype, rows, space, .. } = kernel.local(operands[0]);
            arguments
                .extend(cutoff.map(|bits: Register| format!("__longlong_as_double({})", names.of(bits))));
            if let Space::Shared(_) = space {
                arguments.insert(0, "problem".to_owned());
                arguments.extend(workspace.map(|offset| format!("memory + {offset}")));
                if let Some(offset) = workspace.filter(|_| factoring.method() == Method::ScreenedElimination)
                {
                    arguments.push(format!("memory + {}", offset + shared_bytes(dtype, rows, matrix.cols)));
                }
            }
            format!("{}({})", routine_for(factoring), arguments.join(", "))
        }
    }
}

/// Each routine takes the operands and then the results, and returns a code. One in shared memory has the
/// same name, with the problem before those and its workspace after.
fn routine_for(factoring: Factoring) -> String {
    let name = match factoring {
        Factoring::Solve => "find_solution",
        Factoring::Inverse => "find_inverse",
        Factoring::Determinant => "find_determinant",
        Factoring::LogDeterminant => "find_log_determinant",
        Factoring::Lu => "find_lu",
        Factoring::LuSolve => "solve_from_lu",
        Factoring::Cholesky => "find_cholesky",
        Factoring::CholeskySolve => "solve_from_factor<Form::Cholesky, Uplo::Lower, Op::Plain>",
        Factoring::TriangularSolve(triangle, op) => {
            let uplo = match triangle {
                Triangle::Lower => "Lower",
                Triangle::Upper => "Upper",
                Triangle::UnitLower => "StrictLower",
                Triangle::UnitUpper => "StrictUpper",
            };
            return format!("solve_from_factor<Form::Triangular, Uplo::{uplo}, Op::{op:?}>");
        }
        Factoring::Qr => "find_q_and_r",
        Factoring::R => "find_r",
        Factoring::LeastSquares(_) => "least_squares",
        Factoring::Eigh => "find_eigenpairs",
        Factoring::Eigenvalues => "find_eigenvalues",
        Factoring::Svd => "find_svd<true>",
        Factoring::SingularValues => "find_singular_values",
        Factoring::Eig => "find_general_eigenpairs<true>",
        Factoring::GeneralEigenvalues => "find_general_eigenvalues",
        Factoring::Exponential => "find_exponential",
        Factoring::ExponentialSlope | Factoring::BandedSolve(_) => {
            unreachable!("no GPU's kernel has {factoring:?}")
        }
    };
    name.to_owned()
}
