//! Prices a call on a basket of correlated assets by Monte Carlo, with a payoff kernel of its own.
//! The geometric basket has a closed form, which checks the simulation.

use anyhow::{Result, ensure};
use cusafe::cuda::{LaunchShape, Source};
use cusafe::{Axis, Device, Engine, Generator, Layout, Matrix};

const ASSETS: usize = 8;
/// Over one year. Each asset starts at 1.
const RATE: f64 = 0.03;
const STRIKE: f64 = 1.0;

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
    run(&device, Engine::Philox, 1 << 22)?;
    match Generator::with_engine(&device, Engine::ScrambledSobol64, 0) {
        Ok(_) => run(&device, Engine::ScrambledSobol64, 1 << 22)?,
        Err(error) => println!("Sobol is left out: {error}"),
    }
    Ok(())
}

pub(crate) fn run(device: &Device, engine: Engine, paths: usize) -> Result<()> {
    let volatility = |asset: usize| 0.2 + 0.02 * asset as f64;
    let entry = |row, col| volatility(row) * volatility(col) * if row == col { 1.0 } else { 0.5 };
    let covariance: Vec<_> = (0..ASSETS * ASSETS).map(|at| entry(at / ASSETS, at % ASSETS)).collect();
    let drift: Vec<_> = (0..ASSETS).map(|asset| RATE - entry(asset, asset) / 2.0).collect();

    let mut generator = Generator::with_engine(device, engine, 7)?;
    if engine != Engine::Philox {
        generator.set_dimensions(ASSETS)?;
    }
    let factor = Matrix::from_slice(device, (ASSETS, ASSETS), Layout::RowMajor, &covariance)?.cholesky()?;
    let mean = Matrix::from_slice(device, (ASSETS, 1), Layout::RowMajor, &drift)?;
    let mut log_prices = Matrix::zeros(device, (ASSETS, paths))?;
    generator.fill_multivariate_normal(&mut log_prices, &mean, &factor)?;
    let prices = payoffs(&log_prices)?.mean(Axis::Cols)?.scaled((-RATE).exp())?.to_vec(Layout::RowMajor)?;

    // The geometric mean is log-normal, so Black and Scholes's formula holds.
    let (centre, spread) =
        (drift.iter().sum::<f64>() / ASSETS as f64, covariance.iter().sum::<f64>().sqrt() / ASSETS as f64);
    let (below, edge) = (|x: f64| libm::erfc(-x / 2f64.sqrt()) / 2.0, (centre - STRIKE.ln()) / spread);
    let exact = (-RATE).exp()
        * ((centre + spread * spread / 2.0).exp() * below(edge + spread) - STRIKE * below(edge));
    println!("{engine:?}: arithmetic {:.6}, geometric {:.6}, closed form {exact:.6}", prices[0], prices[1]);
    // The payoff's deviation is below `spread`.
    ensure!((prices[1] - exact).abs() < 4.0 * spread / (paths as f64).sqrt(), "the simulation is off");
    Ok(())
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
