//! Prices calls on a basket of correlated assets by Monte Carlo: an Asian one by a loop with draws inside a
//! formula, and a European one from stored normals, with a payoff kernel of its own. The geometric basket has
//! a closed form, which checks the simulation.

use anyhow::{Result, ensure};
use cusafe::cuda::{LaunchShape, Source};
use cusafe::{Axis, Device, Draws, Engine, Expr, Generator, Layout, Matrix, fuse, repeat};

const ASSETS: usize = 8;
/// Over one year. Each asset starts at 1.
const RATE: f64 = 0.03;
const STRIKE: f64 = 1.0;
/// The Asian call is on the mean over this many dates.
const DATES: usize = 12;

const PAYOFFS: &str = r#"
    extern "C" __global__ void payoffs(double* out, const double* log_prices, size_t paths, double strike) {
        size_t path = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
        if (path >= paths) return;
        double sum = 0, log_sum = 0;
        for (size_t at = path * ASSETS; at < (path + 1) * ASSETS; at++) {
            sum += exp(log_prices[at]);
            log_sum += log_prices[at];
        }
        out[2 * path] = fmax(sum / ASSETS - strike, 0.0);
        out[2 * path + 1] = fmax(exp(log_sum / ASSETS) - strike, 0.0);
    }"#;

fn main() -> Result<()> {
    let device = Device::best()?;
    println!("on {device}");
    price_asian(&device, 1 << 20)?;
    run(&device, Engine::Philox, 1 << 22)?;
    match Generator::with_engine(&device, Engine::ScrambledSobol64, 0) {
        Ok(_) => run(&device, Engine::ScrambledSobol64, 1 << 22)?,
        Err(error) => println!("Sobol is left out: {error}"),
    }
    Ok(())
}

/// The drift and the covariance of the logarithms of the prices, over one year.
fn market() -> (Vec<f64>, Vec<f64>) {
    let volatility = |asset: usize| 0.2 + 0.02 * asset as f64;
    let entry = |row, col| volatility(row) * volatility(col) * if row == col { 1.0 } else { 0.5 };
    let drift = (0..ASSETS).map(|asset| RATE - entry(asset, asset) / 2.0).collect();
    (drift, (0..ASSETS * ASSETS).map(|at| entry(at / ASSETS, at % ASSETS)).collect())
}

/// Checks the price of a call on the geometric mean over the assets and some evenly spaced dates. That mean
/// is log-normal, so Black and Scholes's formula holds.
fn check_geometric(price: f64, dates: usize, paths: usize) -> Result<()> {
    let ((drift, covariance), n) = (market(), dates as f64);
    let centre = drift.iter().sum::<f64>() / ASSETS as f64 * (n + 1.0) / (2.0 * n);
    let spread =
        (covariance.iter().sum::<f64>() * (n + 1.0) * (2.0 * n + 1.0) / 6.0).sqrt() / (n * ASSETS as f64);
    let (below, edge) = (|x: f64| libm::erfc(-x / 2f64.sqrt()) / 2.0, (centre - STRIKE.ln()) / spread);
    let exact = (-RATE).exp()
        * ((centre + spread * spread / 2.0).exp() * below(edge + spread) - STRIKE * below(edge));
    println!("    geometric {price:.6}, closed form {exact:.6}");
    // The payoff's deviation is below `spread`.
    ensure!((price - exact).abs() < 4.0 * spread / (paths as f64).sqrt(), "the simulation is off");
    Ok(())
}

/// All paths and their mean are one kernel, which stores nothing for a path.
pub(crate) fn price_asian(device: &Device, paths: usize) -> Result<()> {
    let ((drift, covariance), interval) = (market(), 1.0 / DATES as f64);
    let drift = Matrix::from_slice(device, (ASSETS, 1), Layout::RowMajor, &drift)?;
    let covariance = Matrix::from_slice(device, (ASSETS, ASSETS), Layout::RowMajor, &covariance)?;
    let mut generator = Generator::new(device, 7)?;
    let prices =
        fuse((&drift, &covariance, &mut generator), |(drift, covariance, random): (_, _, Draws)| {
            let factor = (covariance * interval).cholesky().l();
            let [_, sum, log_sum] =
                repeat(DATES, [Expr::zeros((1, 1)); 3], |[log_prices, sum, log_sum], _| {
                    let log_prices =
                        log_prices + drift * interval + factor.matmul(random.normal((paths, ASSETS, 1)));
                    [
                        log_prices,
                        sum + log_prices.exp().mean(Axis::Rows),
                        log_sum + log_prices.mean(Axis::Rows),
                    ]
                });
            let baskets = Expr::concat(Axis::Rows, &[sum * interval, (log_sum * interval).exp()]);
            (baskets - STRIKE).max(0.0).mean(Axis::Batch) * (-RATE).exp()
        })?;
    println!("Asian: arithmetic {:.6}", prices.get(0, 0, 0)?);
    check_geometric(prices.get(0, 1, 0)?, DATES, paths)
}

/// Prices the European call.
pub(crate) fn run(device: &Device, engine: Engine, paths: usize) -> Result<()> {
    let (drift, covariance) = market();
    let mut generator = Generator::with_engine(device, engine, 7)?;
    if engine != Engine::Philox {
        generator.set_dimensions(ASSETS)?;
    }
    let factor = Matrix::from_slice(device, (ASSETS, ASSETS), Layout::RowMajor, &covariance)?.cholesky()?;
    let mean = Matrix::from_slice(device, (ASSETS, 1), Layout::RowMajor, &drift)?;
    let mut log_prices = Matrix::zeros(device, (ASSETS, paths))?;
    generator.fill_multivariate_normal(&mut log_prices, &mean, &factor)?;
    let prices = payoffs(&log_prices)?.mean(Axis::Cols)?.scaled((-RATE).exp())?.to_vec(Layout::RowMajor)?;

    println!("European, by {engine:?}: arithmetic {:.6}", prices[0]);
    check_geometric(prices[1], 1, paths)
}

/// The arithmetic and the geometric payoff of each path.
fn payoffs(log_prices: &Matrix<f64>) -> Result<Matrix<f64>> {
    let (device, paths) = (log_prices.device(), log_prices.cols());
    let Ok(stream) = device.stream() else {
        let mean =
            |path: &[f64], map: fn(f64) -> f64| path.iter().map(|&x| map(x)).sum::<f64>() / ASSETS as f64;
        let both =
            |path| [mean(path, f64::exp), mean(path, |x| x).exp()].map(|basket| (basket - STRIKE).max(0.0));
        let log_prices = log_prices.to_vec(Layout::ColMajor)?;
        let payoffs: Vec<_> = log_prices.chunks(ASSETS).flat_map(both).collect();
        return Ok(Matrix::from_slice(device, (2, paths), Layout::ColMajor, &payoffs)?);
    };
    let kernel = stream
        .context()
        .function(&Source::text("payoffs.cu", PAYOFFS).define("ASSETS", ASSETS), "payoffs")?;
    let mut out = Matrix::zeros(device, (2, paths))?;
    // SAFETY: each thread reads one column of `log_prices` and writes one of `out`.
    unsafe {
        kernel.launch(stream, LaunchShape::for_elements(paths), (&mut out, log_prices, paths, STRIKE))
    }?;
    Ok(out)
}
