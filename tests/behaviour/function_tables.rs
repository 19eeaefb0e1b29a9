//! The elementwise functions on NumPy's and CPython's validation sets, from `functions/` in the folder that
//! `CUSAFE_TEST_DATA` names. A line is `function x.re x.im y.re y.im want.re want.im allowance flags`.

use cusafe::{Complex64, Device, Expr, Layout, Matrix, Result, fuse};
use cusafe_tests::data_path;
use cusafe_tests::host::*;
use std::collections::BTreeMap;

cusafe_tests::on_each_backend_with_data!(check_all);

struct Row {
    arguments: [Complex64; 2],
    want: Complex64,
    /// The function's condition number there, by which the error is divided.
    allowance: f64,
    /// `r` and `i` leave the sign of that part unjudged.
    flags: String,
}

/// The rows with finite arguments, by their function.
fn read(file: &str) -> BTreeMap<String, Vec<Row>> {
    let text = std::fs::read_to_string(data_path(&format!("functions/{file}.txt"))).unwrap();
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    for fields in text.lines().map(|line| line.split(' ').collect::<Vec<_>>()) {
        let number = |at: usize| fields[at].parse::<f64>().unwrap();
        let [x, y, want] = [1, 3, 5].map(|at| Complex64::new(number(at), number(at + 1)));
        if x.is_finite() && y.is_finite() {
            let row = Row { arguments: [x, y], want, allowance: number(7), flags: fields[8].to_owned() };
            rows.entry(fields[0].trim_end_matches(".ordinary").to_owned()).or_default().push(row);
        }
    }
    rows
}

fn apply<T: Number>(name: &str, x: Expr<T>, y: Expr<T>) -> Expr<T> {
    macro_rules! by_name {
        ($($method:ident)*) => {
            match name {
                $(stringify!($method) => x.$method().cast(),)*
                "atan2" => x.atan2(y),
                "cube" => x.powi(3),
                "div" => x / y,
                "hypot" => x.hypot(y).cast(),
                "max" => x.max(y),
                "min" => x.min(y),
                "over_cube" => x.powi(-3),
                "powf" => x.powf(y),
                _ => panic!("the table has an unknown function, {name}"),
            }
        };
    }
    by_name!(abs acos acosh arg asin asinh atan atanh cbrt ceil conj cos cosh exp exp_m1 floor imag is_finite is_nan
        ln ln_1p log10 log2 real recip round sign sin sinh sqrt tan tanh trunc)
}

/// The error in ulp of the larger part. It is infinite unless the infinities and NaN are the right ones.
fn error_in_ulp<T: Number>(found: Complex64, row: &Row) -> f64 {
    let finite_size = |part: f64| if part.is_finite() { part.abs() } else { 0.0 };
    let larger = finite_size(row.want.re).max(finite_size(row.want.im)).max(T::LEAST_NORMAL);
    let ulp = f64::from_bits(larger.to_bits() & 0x7ff << 52) * 2.0 * T::EPS;
    let of_part = |found: f64, want: f64, flag: char| {
        let [found, want] = [found, want].map(|own| if row.flags.contains(flag) { own.abs() } else { own });
        match (found - want).abs() / ulp {
            _ if found == want || (found.is_nan() && want.is_nan()) => 0.0,
            error if error.is_nan() => f64::INFINITY,
            error => error / row.allowance,
        }
    };
    of_part(found.re, row.want.re, 'r').max(of_part(found.im, row.want.im, 'i'))
}

/// Describes each row that is wrong.
fn faults<T: Number>(device: &Device, file: &str) -> Result<Vec<String>> {
    let (table, mut faults) = (read(file), Vec::new());
    assert!(table.len() > 30, "{file} has only {} functions", table.len());
    let column = |rows: &[Row], at: usize| {
        let values: Vec<_> = rows.iter().map(|row| T::of(row.arguments[at])).collect();
        Matrix::from_slice(device, (values.len(), 1), Layout::ColMajor, &values)
    };
    let arguments =
        table.values().map(|rows| Ok([column(rows, 0)?, column(rows, 1)?])).collect::<Result<Vec<_>>>()?;
    let inputs: Vec<_> = arguments.iter().map(<[_; 2]>::each_ref).collect();
    // One call compiles the kernels of all functions side by side.
    let results = fuse(&inputs[..], |inputs| {
        table.keys().zip(inputs).map(|(name, [x, y])| apply(name, x, y)).collect::<Vec<_>>()
    })?;
    for ((name, rows), result) in table.iter().zip(results) {
        for (row, found) in rows.iter().zip(numbers(&result)?) {
            let error = error_in_ulp::<T>(found, row);
            // CUDA's own `hypot` overflows beside the largest number.
            let is_exempt = device.is_cuda()
                && name == "hypot"
                && row.arguments.iter().any(|own| own.re.abs() == f64::MAX);
            if !is_exempt && error > if T::COMPLEX { 8.0 } else { 4.0 } {
                let [x, y] = row.arguments;
                faults.push(format!(
                    "{file} {name}({x:e}, {y:e}) is {found:e}, not {:e}: {error:.1} ulp",
                    row.want
                ));
            }
        }
    }
    Ok(faults)
}

fn check_all(device: &Device) -> Result<()> {
    let faults = [
        faults::<f32>(device, "f32")?,
        faults::<f64>(device, "f64")?,
        faults::<cusafe::Complex32>(device, "c32")?,
        faults::<Complex64>(device, "c64")?,
    ];
    assert!(faults.concat().is_empty(), "{}", faults.concat().join("\n"));
    Ok(())
}
