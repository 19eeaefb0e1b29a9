//! Inverts a random matrix, or the one in a Matrix Market file, on the best device.

use anyhow::{Context, Result, ensure};
use clap::Parser;
use cusafe::{Complex64, Device, Element, Generator, Layout, Matrix, Norm};
use nalgebra_sparse::io::{MatrixMarketScalar, load_coo_from_matrix_market_str};
use std::path::{Path, PathBuf};
use std::time::Instant;

/// The largest order that is read from a file: 32 GiB as a dense complex matrix.
const MOST_ROWS: usize = 46_341;

/// Inverts a matrix on the best device, and prints the time and the residual.
#[derive(Parser)]
struct Options {
    /// A Matrix Market file; without it, the matrix is random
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
    invert(&a, 1.0)
}

fn invert_file(device: &Device, path: &Path) -> Result<()> {
    let text = String::from_utf8_lossy(&std::fs::read(path)?).to_lowercase();
    let text = text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .join("\n");
    let header: Vec<_> = text.lines().next().unwrap_or_default().split_whitespace().collect();
    ensure!(
        header.first() == Some(&"%%matrixmarket"),
        "it does not start with `%%MatrixMarket` in UTF-8 text"
    );
    match header.get(3).copied() {
        Some("complex") => invert(&read(device, &text, |value: Complex64| value)?, Complex64::ONE),
        Some("integer") => invert(&read(device, &text, |value: i64| value as f64)?, 1.0),
        Some("pattern") => invert(&read(device, &text, |()| 1.0)?, 1.0),
        _ => invert(&read(device, &text, |value: f64| value)?, 1.0),
    }
}

fn read<S: MatrixMarketScalar, T: Element + std::ops::AddAssign>(
    device: &Device,
    text: &str,
    convert: fn(S) -> T,
) -> Result<Matrix<T>> {
    let sparse = load_coo_from_matrix_market_str::<S>(text)?;
    let (rows, cols) = (sparse.nrows(), sparse.ncols());
    ensure!(
        rows.max(cols) <= MOST_ROWS,
        "it is {rows}×{cols}, and this example reads up to {MOST_ROWS} rows and columns"
    );
    let mut dense = bytemuck::allocation::try_zeroed_vec(rows * cols)
        .ok()
        .context("it does not fit the host's memory")?;
    for (row, col, value) in sparse.triplet_iter() {
        dense[col * rows + row] += convert(value.clone());
    }
    Ok(Matrix::from_slice(device, (rows, cols), Layout::ColMajor, &dense)?)
}

fn invert<T: Element<Real = f64> + std::ops::Neg<Output = T>>(a: &Matrix<T>, one: T) -> Result<()> {
    // The first call loads libraries and compiles kernels.
    a.inverse()?;
    let start = Instant::now();
    let x = a.inverse()?;
    println!("matrix    {}×{}\ntime      {:.3?}", a.rows(), a.cols(), start.elapsed());

    let mut residual = x.matmul(a)?;
    residual.add_to_diagonal(-one)?;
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
