//! Tridiagonal and bidiagonal matrices that have broken other solvers, from `stcollection/` in the folder that
//! `CUSAFE_TEST_DATA` names. Marques, Demmel, Vömel and Parlett collected them (ACM TOMS 35(1), 2008).

use cusafe::{Device, Result};
use cusafe_tests::data_path;
use cusafe_tests::for_each_type;
use cusafe_tests::host::*;
use cusafe_tests::spectra::*;
use rayon::prelude::*;
use std::path::{Path, PathBuf};

cusafe_tests::on_each_backend_with_data!(check_all);

/// The numbers of a file after its first, which is the order.
fn read(path: &Path) -> Vec<f64> {
    std::fs::read_to_string(path)
        .unwrap()
        .split_whitespace()
        .skip(1)
        .map(|word| word.parse().unwrap())
        .collect()
}

fn check_all(device: &Device) -> Result<()> {
    let files = std::fs::read_dir(data_path("stcollection")).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<PathBuf> =
        files.filter(|path| path.extension().is_some_and(|extension| extension == "dat")).collect();
    assert!(!paths.is_empty());
    paths.par_iter().with_max_len(1).try_for_each(|path| for_each_type!(check(&device.new_stream()?, path)))
}

fn check<T: Number>(device: &Device, path: &Path) -> Result<()> {
    // Each row has its index, its entry on the diagonal, and the one beside that.
    let (numbers, name) = (read(path), path.file_name().unwrap().to_string_lossy().into_owned());
    let (rows, is_bidiagonal) = (numbers.as_chunks::<3>().0, name.starts_with("B_"));
    let a = Host::from_fn(rows.len(), rows.len(), |row, col| match row.abs_diff(col) {
        0 => rows[row][1].into(),
        1 if row < col || !is_bidiagonal => rows[row.min(col)][2].into(),
        _ => 0.0.into(),
    });
    // One that is beyond the type's range is brought into it.
    let is_in_range = (T::LEAST_NORMAL / T::EPS..1.0 / T::LEAST_NORMAL).contains(&one_norm(&a));
    let scale = if is_in_range { 1.0 } else { one_norm(&a).recip() };
    let named = [(name.clone(), rounded::<T>(&scaled(&a, scale)))];

    check_svd::<T>(device, &named)?;
    if is_bidiagonal {
        return Ok(());
    }
    let values = check_eigh::<T>(device, &named)?;
    if path.with_extension("eig").exists() {
        let mut right: Vec<_> = read(&path.with_extension("eig")).iter().map(|value| value * scale).collect();
        right.sort_by(f64::total_cmp);
        assert_same_values::<T>(&values[0], &right, &named[0].1, &name);
    }
    Ok(())
}
