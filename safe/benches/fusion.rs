//! Times short formulas, fused and as ordinary calls, over a grid of sizes, to find any where fusing loses:
//! `cargo bench --features __internals --bench fusion -- --help`.

mod common;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use common::steps::{kalman_step, kalman_step_by_calls};
use common::{Number, median_milliseconds, override_tuning, seeded};
use cusafe::__internals::with_plans;
use cusafe::{Axis, Complex32, Complex64, Device, Expr, Matrix, Norm, Triangle, fuse_each};
use rayon::prelude::*;
use serde::Serialize;
use std::path::PathBuf;

/// `a` and `b` are square, `s` is square and shared by the batch, `v` is a column, and `j` has 8n rows.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Formula {
    /// a b + a
    Product,
    /// s v + v
    SharedProduct,
    /// a⁻¹ v + v
    Solve,
    /// a⁻¹ + b
    Inverse,
    /// (a aᴴ + 1)⁻¹ v, by Cholesky's method
    Cholesky,
    /// lower(a)⁻¹ b + b
    Triangular,
    /// jᴴ j + a
    Gram,
    /// j minus the mean of its rows
    Centre,
    /// The elements of b as one column, minus their mean
    CentreColumn,
    /// ‖aᵀ − b‖
    Distance,
    /// A Kalman step with n states and n/2 measurements
    Kalman,
}

#[derive(Parser)]
struct Options {
    #[arg(long, value_delimiter = ',')]
    formulas: Vec<Formula>,
    #[arg(long, value_delimiter = ',', default_value = "f32,f64,c32,c64", value_parser = ["f32", "f64", "c32", "c64"])]
    types: Vec<String>,
    #[arg(long, value_delimiter = ',', default_value = "3,6,8,12,16,24,32,64,300")]
    orders: Vec<usize>,
    /// 0 stands for as many matrices as hold 2²⁴ elements
    #[arg(long, value_delimiter = ',', default_value = "1,400,0")]
    batches: Vec<usize>,
    /// Tunings to time beside the table's own, such as FusedLanes=8,FusedBlockThreads=64
    #[arg(long, num_args = 1..)]
    variants: Vec<String>,
    /// Time the CPU backend
    #[arg(long)]
    cpu: bool,
    #[arg(long, default_value = "fusion.json")]
    json: PathBuf,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// Times are in milliseconds.
#[derive(Serialize)]
struct Row {
    formula: String,
    element: &'static str,
    n: usize,
    batch: usize,
    fused: f64,
    ordinary_calls: f64,
}

struct Operands<T> {
    a: Matrix<T>,
    b: Matrix<T>,
    s: Matrix<T>,
    v: Matrix<T>,
    j: Matrix<T>,
    h: Matrix<T>,
    z: Matrix<T>,
}

impl<T: Number> Operands<T> {
    fn new(device: &Device, n: usize, batch: usize) -> Result<Self> {
        let shapes = [
            (batch, n, n),
            (batch, n, n),
            (1, n, n),
            (batch, n, 1),
            (batch, 8 * n, n),
            (batch, n / 2, n),
            (batch, n / 2, 1),
        ];
        let [a, b, s, v, j, h, z] =
            std::array::from_fn(|seed| seeded::<T>(device, shapes[seed], seed as u64));
        // A heavy diagonal keeps the solutions with a triangle in range.
        let mut a = a?;
        a.add_to_diagonal(T::of(n as f32))?;
        Ok(Self { a, b: b?, s: s?, v: v?, j: j?, h: h?, z: z? })
    }

    fn fused(&self, formula: Formula) -> cusafe::Result<()> {
        let Self { a, b, s, v, j, h, z } = self;
        let outcome = fuse_each([a, b, s, v, j, h, z], |[a, b, s, v, j, h, z]| match formula {
            Formula::Product => vec![a.matmul(b) + a],
            Formula::SharedProduct => vec![s.matmul(v) + v],
            Formula::Solve => vec![a.solve(v) + v],
            Formula::Inverse => vec![a.inverse() + b],
            Formula::Cholesky => {
                vec![(a.matmul(a.adjoint()) + Expr::identity((a.rows(), a.rows()))).cholesky().solve(v)]
            }
            Formula::Triangular => vec![a.solve_triangular(Triangle::Lower, b) + b],
            Formula::Gram => vec![j.adjoint().matmul(j) + a],
            Formula::Centre => vec![j - j.mean(Axis::Rows)],
            Formula::CentreColumn => {
                let column = b.reshape((b.rows() * b.cols(), 1));
                vec![column - column.mean(Axis::Rows)]
            }
            Formula::Distance => vec![(a.t() - b).norm(Norm::Frobenius).cast()],
            Formula::Kalman => <[_; 2]>::from(kalman_step((a, h, v, b, z))).into(),
        });
        outcome.map(drop)
    }

    fn by_calls(&self, formula: Formula) -> cusafe::Result<()> {
        let Self { a, b, s, v, j, h, z } = self;
        match formula {
            Formula::Product => a.matmul(b)?.add(a).map(drop),
            Formula::SharedProduct => s.matmul(v)?.add(v).map(drop),
            Formula::Solve => a.solve_each(v)?.0.add(v).map(drop),
            Formula::Inverse => a.inverse_each()?.0.add(b).map(drop),
            Formula::Cholesky => {
                let mut gram = a.matmul(a.adjoint())?;
                gram.add_to_diagonal(T::of(1.0))?;
                gram.cholesky_each()?.0.solve_each(v).map(drop)
            }
            Formula::Triangular => a.solve_triangular_each(Triangle::Lower, b)?.0.add(b).map(drop),
            Formula::Gram => j.adjoint().matmul(j)?.add(a).map(drop),
            Formula::Centre => j.sub(&j.mean(Axis::Rows)?).map(drop),
            Formula::CentreColumn => {
                let column = b.reshape((b.rows() * b.cols(), 1))?;
                column.sub(&column.mean(Axis::Rows)?).map(drop)
            }
            Formula::Distance => a.t().to_matrix()?.sub(b)?.norm(Norm::Frobenius).map(drop),
            Formula::Kalman => kalman_step_by_calls([a, h, v, b, z]).map(drop),
        }
    }
}

fn main() -> Result<()> {
    let mut options = Options::parse();
    if options.formulas.is_empty() {
        options.formulas = Formula::value_variants().into();
    }
    options.variants.insert(0, String::new());
    let device = if options.cpu { Device::cpu() } else { Device::cuda(0) }?;
    println!("formula, type, n, batch: ms for the ordinary calls, and for each fused variant [its plans]");
    let mut rows = Vec::new();
    for element in &options.types {
        rows.extend(match element.as_str() {
            "f32" => measure::<f32>(&device, &options),
            "f64" => measure::<f64>(&device, &options),
            "c32" => measure::<Complex32>(&device, &options),
            _ => measure::<Complex64>(&device, &options),
        }?);
    }
    println!(
        "{} of {} cases are slower when fused",
        rows.iter().filter(|row| row.is_slower()).count(),
        rows.len()
    );
    let rows = rows.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?.join(",\n");
    let device = serde_json::to_string(&device.to_string())?;
    Ok(std::fs::write(&options.json, format!("{{\"device\":{device},\"rows\":[\n{rows}\n]}}\n"))?)
}

impl Row {
    /// Two timings of the same kernels differ by up to this much.
    fn is_slower(&self) -> bool {
        self.fused > 1.05 * self.ordinary_calls + 0.002
    }
}

fn measure<T: Number>(device: &Device, options: &Options) -> Result<Vec<Row>> {
    let batch_at = |n: usize, batch| if batch == 0 { (1 << 24) / (n * n) } else { batch };
    let sizes = options
        .orders
        .iter()
        .flat_map(|&n| options.batches.iter().map(move |&batch| (n, batch_at(n, batch))));
    let operands =
        sizes.map(|(n, batch)| Operands::<T>::new(device, n, batch)).collect::<Result<Vec<_>>>()?;
    let cases: Vec<_> = options
        .formulas
        .iter()
        .flat_map(|&formula| operands.iter().map(move |operands| (formula, operands)))
        .collect();

    // Compiling takes far longer than timing, so all cores do that first.
    let trials: Vec<_> =
        cases.iter().flat_map(|case| options.variants.iter().map(move |variant| (case, variant))).collect();
    trials.into_par_iter().with_max_len(1).filter(|_| device.is_cuda()).try_for_each(
        |(&(formula, operands), variant)| {
            override_tuning(variant)?;
            operands.fused(formula)?;
            override_tuning("")?;
            anyhow::Ok(operands.by_calls(formula)?)
        },
    )?;

    let mut rows = Vec::new();
    for (formula, operands) in cases {
        let name = formula.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
        let (batch, n, _) = operands.a.shape();
        let ordinary_calls = median_milliseconds(device, || Ok(operands.by_calls(formula)?))?;
        print!("{name} {} {n} {batch}: {ordinary_calls:.4}", T::NAME);
        let mut times = Vec::new();
        for variant in &options.variants {
            override_tuning(variant)?;
            let (_, plans) = with_plans(|| operands.fused(formula));
            let plans: Vec<_> = plans
                .iter()
                .filter_map(|plan| plan.strip_prefix("expression: ")?.split([',', '}']).next())
                .collect();
            times.push(median_milliseconds(device, || Ok(operands.fused(formula)?))?);
            print!(" | {:.4} [{}]", times[times.len() - 1], plans.join("; "));
        }
        override_tuning("")?;
        let row = Row { formula: name, element: T::NAME, n, batch, fused: times[0], ordinary_calls };
        println!("{}", if row.is_slower() { " (slower)" } else { "" });
        rows.push(row);
    }
    Ok(rows)
}
