//! Inverts a random matrix, or the one in a Matrix Market file, on the best device.

mod matrix_market;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use cusafe::{Device, Element, Generator, Layout, Matrix, Norm};
use matrix_market::{Dense, Elements};
use std::path::{Path, PathBuf};
use std::time::Instant;

/// Inverts a matrix on the best device, and prints the time and the residual.
#[derive(Parser)]
struct Options {
    /// A Matrix Market file, .mtx or .mtx.gz; without it, the matrix is random
    file: Option<PathBuf>,
    /// The order of the random matrix
    #[arg(short, default_value_t = 1024, conflicts_with = "file")]
    n: usize,
}

fn main() -> Result<()> {
    let (options, device) = (Options::parse(), Device::best()?);
    println!("device    {device}");
    if let Some(path) = options.file {
        return invert_file(&device, &path).with_context(|| format!("cannot invert {}", path.display()));
    }
    let mut a = Matrix::<f64>::zeros(&device, (options.n, options.n))?;
    Generator::new(&device, 42)?.fill_normal(&mut a, 0.0, 1.0)?;
    invert(&a)
}

fn invert_file(device: &Device, path: &Path) -> Result<()> {
    let Dense { rows, cols, elements } = matrix_market::read_file(path)?;
    match elements {
        Elements::Real(elements) => {
            invert(&Matrix::from_slice(device, (rows, cols), Layout::ColMajor, &elements)?)
        }
        Elements::Complex(elements) => {
            invert(&Matrix::from_slice(device, (rows, cols), Layout::ColMajor, &elements)?)
        }
    }
}

fn invert<T: Element<Real = f64> + From<f64>>(a: &Matrix<T>) -> Result<()> {
    ensure!(a.rows() == a.cols(), "a {}×{} matrix is not square", a.rows(), a.cols());
    // The first call loads libraries and compiles kernels.
    a.inverse()?;
    let start = Instant::now();
    let x = a.inverse()?;
    println!("matrix    {}×{}\ntime      {:.3?}", a.rows(), a.cols(), start.elapsed());

    let mut residual = x.matmul(a)?;
    residual.add_to_diagonal(T::from(-1.0))?;
    let rcond = a.lu()?.rcond()?[0];
    println!(
        "residual  {:.1e}  (‖XA − I‖₁)\nrcond     {rcond:.1e}",
        residual.norm(Norm::One)?.to_vec(Layout::ColMajor)?[0]
    );
    ensure!(
        rcond >= f64::EPSILON / 2.0,
        "the matrix is singular to working precision, so the inverse has no correct digit"
    );
    Ok(())
}
