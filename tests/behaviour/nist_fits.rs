//! The `curve_fit` example on NIST's Statistical Reference Datasets for nonlinear least squares, from `nist-nls/`
//! in the folder that `CUSAFE_TEST_DATA` names.

use crate::examples::curve_fit::{deviations, levenberg_marquardt};
use cusafe::{Axis, Device, Expr, Layout, Matrix, Result, fuse};
use cusafe_tests::data_path;
use std::f64::consts::TAU;

/// Takes the parameters, which NIST counts from 1, and the predictor.
type Model = fn(&dyn Fn(usize) -> Expr<f64>, Expr<f64>) -> Expr<f64>;

const SETS: [(&str, Model); 12] = [
    ("Bennett5", |b, x| b(1) * (b(2) + x).powf(-b(3).recip())),
    ("BoxBOD", |b, x| -b(1) * (-b(2) * x).exp_m1()),
    ("Chwirut2", |b, x| (-b(1) * x).exp() / (b(2) + b(3) * x)),
    ("DanWood", |b, x| b(1) * x.powf(b(2))),
    ("ENSO", |b, x| {
        let cycle =
            |turns: Expr<f64>, first| b(first) * (turns * TAU).cos() + b(first + 1) * (turns * TAU).sin();
        b(1) + cycle(x / 12.0, 2) + cycle(x / b(4), 5) + cycle(x / b(7), 8)
    }),
    ("Gauss1", |b, x| {
        let peak = |first| b(first) * (-((x - b(first + 1)) / b(first + 2)).powi(2)).exp();
        b(1) * (-b(2) * x).exp() + peak(3) + peak(6)
    }),
    ("Hahn1", |b, x| {
        (b(1) + x * (b(2) + x * (b(3) + x * b(4)))) / (x * (b(5) + x * (b(6) + x * b(7))) + 1.0)
    }),
    ("Lanczos3", |b, x| b(1) * (-b(2) * x).exp() + b(3) * (-b(4) * x).exp() + b(5) * (-b(6) * x).exp()),
    ("MGH09", |b, x| b(1) * x * (x + b(2)) / (x * (x + b(3)) + b(4))),
    ("MGH10", |b, x| b(1) * (b(2) / (x + b(3))).exp()),
    ("MGH17", |b, x| b(1) + b(2) * (-x * b(4)).exp() + b(3) * (-x * b(5)).exp()),
    ("Misra1a", |b, x| -b(1) * (-b(2) * x).exp_m1()),
];

cusafe_tests::on_each_backend_with_data!(check);

/// The numbers on each line from `first` on, up to a line that has none.
fn table(device: &Device, text: &str, first: usize) -> Result<Matrix<f64>> {
    let numbers =
        |line: &str| line.split_whitespace().filter_map(|word| word.parse().ok()).collect::<Vec<f64>>();
    let rows: Vec<_> = text.lines().skip(first - 1).map(numbers).take_while(|row| !row.is_empty()).collect();
    Matrix::from_slice(device, (rows.len(), rows[0].len()), Layout::RowMajor, &rows.concat())
}

fn check(device: &Device) -> Result<()> {
    for (name, model) in SETS {
        let text = std::fs::read_to_string(data_path(&format!("nist-nls/{name}.dat"))).unwrap();
        // The first table has two starts, the certified parameters and their standard deviations.
        let error = fuse((&table(device, &text, 41)?, &table(device, &text, 61)?), |(certified, data)| {
            let (y, x) = (data.block(.., ..1), data.block(.., 1..));
            let model = |parameters: Expr<f64>| model(&|k| parameters.at(k - 1, 0), x);
            let found = levenberg_marquardt(model, (y, certified.block(.., 1..2)), 5000, 1e-11);
            let noise = (y - model(found)).norm_over(Axis::Rows) / ((y.rows() - found.rows()) as f64).sqrt();
            let found = Expr::concat(Axis::Cols, &[found, deviations(model, found) * noise]);
            (found / certified.block(.., 2..) - 1.0).abs().max_over(Axis::All)
        });
        let error = error.unwrap_or_else(|error| panic!("{name}: {error}")).get(0, 0, 0)?;
        println!("{name}: {:.1} digits", -error.log10());
        assert!(error < 1e-6, "{name} is off by {error:e}");
    }
    Ok(())
}
