//! NIST's Statistical Reference Datasets for linear least squares, from `nist/` in the folder that
//! `CUSAFE_TEST_DATA` names.

use cusafe::{Device, Result};
use cusafe_tests::data_path;
use cusafe_tests::host::*;

/// Each set, with the correct digits that a plain Householder QR gives its worst coefficient.
const SETS: [(&str, f64); 6] = [
    ("Norris", 12.5),
    ("NoInt1", 14.7),
    ("Filip", 8.1),
    ("Longley", 10.9),
    ("Wampler1", 9.3),
    ("Wampler3", 9.1),
];

cusafe_tests::on_each_backend_with_data!(check);

/// The design matrix, the observations and the certified coefficients.
fn read(name: &str) -> (Host, Host, Vec<f64>) {
    let text = std::fs::read_to_string(data_path(&format!("nist/{name}.dat"))).unwrap();
    let lines: Vec<Vec<_>> = text.lines().map(|line| line.split_whitespace().collect()).collect();
    // A certified line starts with B and the power of x, or the number of the predictor.
    let certified = lines[30..].iter().map_while(|line| Some((line.first()?.strip_prefix('B')?, line[1])));
    let (terms, coefficients): (Vec<usize>, Vec<f64>) = certified
        .map(|(term, value)| (term.parse::<usize>().unwrap(), value.parse::<f64>().unwrap()))
        .unzip();
    let data = lines[60..].iter().filter(|line| !line.is_empty());
    let data: Vec<Vec<f64>> =
        data.map(|line| line.iter().map(|word| word.parse().unwrap()).collect()).collect();
    let design = Host::from_fn(data.len(), terms.len(), |row, col| match (&data[row][1..], terms[col]) {
        (_, 0) => 1.0.into(),
        ([x], power) => x.powf(power as f64).into(),
        (predictors, number) => predictors[number - 1].into(),
    });
    (design, Host::from_fn(data.len(), 1, |row, _| data[row][0].into()), coefficients)
}

fn check(device: &Device) -> Result<()> {
    let mut misses = Vec::new();
    for (name, usual_digits) in SETS {
        let (a, b, certified) = read(name);
        // The largest batch gets a kernel for its exact shape.
        for batch in [1, 7, (1 << 22) / (a.nrows() * a.ncols()) + 1] {
            let a = upload::<f64>(device, &vec![a.clone(); batch])?;
            let fit = a.least_squares(&upload::<f64>(device, std::slice::from_ref(&b))?)?;
            assert_eq!(fit.ranks()?, vec![certified.len(); batch], "{name}");
            let errors = numbers(fit.solution())?.into_iter().zip(certified.iter().cycle());
            let digits =
                -errors.map(|(found, right)| (found / right - 1.0).norm()).fold(1e-16, f64::max).log10();
            println!("{name} in a batch of {batch}: {digits:.1} digits");
            misses.extend((digits < usual_digits - 1.0).then_some((name, batch, digits)));
        }
    }
    assert!(misses.is_empty(), "{misses:?}");
    Ok(())
}
