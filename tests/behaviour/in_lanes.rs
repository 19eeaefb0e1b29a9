//! The CPU takes a large batch of small real matrices one to each SIMD lane, and hands the hard ones to its scalar
//! code. Each matrix must fare as it does alone, whatever its neighbours are.

use cusafe::{Device, Matrix, Result, Status};
use cusafe_tests::accuracy::{self, LIMIT};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::spectra::{check_eigh, check_svd};
use cusafe_tests::ways::answers;

/// It is large enough for the lanes, and leaves some of the last ones empty.
const BATCH: usize = 203;

fn filling<K: Clone>(kinds: Vec<K>) -> Vec<K> {
    kinds.into_iter().cycle().take(BATCH).collect()
}

fn eliminations<T: Number>(n: usize) -> Result<()> {
    let (device, mut samples) = (&Device::cpu()?, Samples::new(n));
    let (mut kinds, side) = (samples.invertible::<T>(n), samples.random::<T>(n, 2));
    kinds.extend(samples.definite::<T>(n));
    kinds.extend(samples.singular::<T>(n).into_iter().map(|a| ("singular".to_owned(), a)));
    for factor in [f64::NAN, f64::INFINITY, 16.0 * T::LEAST_NORMAL, 1.0 / 64.0 / T::LEAST_NORMAL] {
        kinds.push((
            format!("scaled by {factor:e}"),
            rounded::<T>(&scaled(&samples.dominant::<T>(n), factor)),
        ));
    }
    let (names, matrices): (Vec<_>, Vec<_>) = filling(kinds).into_iter().unzip();
    let b = upload::<T>(device, std::slice::from_ref(&side))?;

    type Way<'a, T> =
        (&'a dyn Fn(&Matrix<T>) -> Result<(Matrix<T>, Status)>, &'a dyn Fn(&Host, &Host) -> f64);
    let lower = |a: &Host| Host::from_fn(n, n, |row, col| a[(row.max(col), row.min(col))]);
    let ways: [Way<'_, T>; 3] = [
        (&|a| a.inverse_each(), &|a, x| accuracy::inverse::<T>(a, x)),
        (&|a| a.solve_each(&b), &|a, x| accuracy::solve::<T>(a, x, &side)),
        (&|a| a.cholesky_each().and_then(|(own, status)| Ok((own.l().try_clone()?, status))), &|a, l| {
            accuracy::factors::<T>(&lower(a), l, &adjoint(l))
        }),
    ];
    for (way, (compute, ratio)) in ways.into_iter().enumerate() {
        let together = answers(compute(&upload::<T>(device, &matrices)?)?)?;
        for ((name, a), answer) in names.iter().zip(&matrices).zip(together) {
            let alone = answers(compute(&upload::<T>(device, std::slice::from_ref(a))?)?)?.remove(0);
            let [found, right] = [answer, alone].map(|answer| answer.map(|x| ratio(a, &x)));
            // Rounding decides whether a singular matrix has a Cholesky factor.
            let is_borderline = way == 2 && name == "singular";
            let is_as_good = match (found, right) {
                (Ok(found), Ok(right)) => {
                    found < LIMIT || found <= 4.0 * right || found.to_bits() == right.to_bits()
                }
                _ => found == right || is_borderline,
            };
            assert!(is_as_good, "way {way}, {name} of {b:?}: {found:?}, and alone {right:?}");
        }
    }
    Ok(())
}

#[test]
fn eliminations_on_the_cpu() -> Result<()> {
    [1, 2, 3, 4, 7, 16].into_iter().try_for_each(|n| eliminations::<f32>(n).and(eliminations::<f64>(n)))
}

fn decompositions<T: Number>(rows: usize, cols: usize) -> Result<()> {
    let (device, mut samples) = (&Device::cpu()?, Samples::new(rows));
    let oblong = samples.oblong::<T>(rows, cols).into_iter().map(|kind| (kind.name, kind.a)).collect();
    check_svd::<T>(device, &filling(oblong))?;
    check_eigh::<T>(device, &filling(samples.hermitian::<T>(rows.min(cols)))).map(drop)
}

#[test]
fn decompositions_on_the_cpu() -> Result<()> {
    let shapes = [(1, 1), (2, 2), (3, 3), (4, 4), (8, 8), (2, 5), (32, 3), (7, 30)];
    shapes
        .into_iter()
        .try_for_each(|(rows, cols)| decompositions::<f32>(rows, cols).and(decompositions::<f64>(rows, cols)))
}
