//! Every way in which the library inverts a matrix or solves with it.

use crate::host::{Host, Number, download, is_all_nan, upload};
use cusafe::{Device, Expr, Matrix, Reason, Result, Status, fuse_each};

/// The result for one matrix, or why it has none.
pub type Answer = Result<Host, Reason>;

/// The largest order at which a formula can have a kernel of its own.
const LARGEST_FUSED: usize = 24;

/// The same value. A factoring that has nothing beside it would go to the ordinary operation.
pub fn computed<T: Number>(e: Expr<T>) -> Expr<T> {
    let negated = -e;
    -negated
}

/// It asserts that each failed matrix is NaN.
pub fn answers<T: Number>((x, status): (Matrix<T>, Status)) -> Result<Vec<Answer>> {
    let mut answers: Vec<_> = download(&x)?.into_iter().map(Ok).collect();
    for failure in status.failures()? {
        assert!(answers[failure.index].as_ref().is_ok_and(is_all_nan), "{failure:?} of {x:?} is not NaN");
        answers[failure.index] = Err(failure.reason);
    }
    Ok(answers)
}

/// The inverses of a batch in each way, with its name.
pub fn inverses<T: Number>(device: &Device, batch: &[Host]) -> Result<Vec<(&'static str, Vec<Answer>)>> {
    let a = upload::<T>(device, batch)?;
    let in_place = |index| match a.view(index..=index)?.try_clone()?.into_inverse() {
        Ok(x) => Ok(Ok(download(&x)?.remove(0))),
        Err(refused) if matches!(refused.error, cusafe::Error::Singular { .. }) => Ok(Err(Reason::Singular)),
        Err(refused) => Err(refused.error),
    };
    let mut ways = vec![
        ("inverse", answers(a.inverse_each()?)?),
        ("into_inverse", (0..batch.len().min(4)).map(in_place).collect::<Result<_>>()?),
    ];
    if a.rows() <= LARGEST_FUSED {
        ways.push(("inverse in a formula", answers(fuse_each(&a, |a| computed(a).inverse())?)?));
    }
    Ok(ways)
}

/// The solutions of a batch for one column each, in each way. Some ways take only the first few systems.
pub fn solutions<T: Number>(
    device: &Device,
    batch: &[Host],
    sides: &[Host],
) -> Result<Vec<(&'static str, Vec<Answer>)>> {
    const MANY: usize = 40;
    let (a, b) = (upload::<T>(device, batch)?, upload::<T>(device, sides)?);
    let last_column = |answer: Answer| answer.map(|x| x.subcols(x.ncols() - 1, 1).to_owned());
    let many: Vec<_> = sides.iter().map(|b| Host::from_fn(b.nrows(), MANY, |row, _| b[(row, 0)])).collect();
    let of_many =
        answers(a.solve_each(&upload::<T>(device, &many)?)?)?.into_iter().map(last_column).collect();
    let shared = |index: usize| {
        let b = upload::<T>(device, &vec![sides[index].clone(); MANY])?;
        Ok(answers(a.view(index..=index)?.solve_each(&b)?)?.remove(MANY - 1))
    };
    let mut ways = vec![
        ("solve", answers(a.solve_each(&b)?)?),
        ("solve for many columns", of_many),
        ("solve with a shared matrix", (0..batch.len().min(4)).map(shared).collect::<Result<_>>()?),
    ];
    if a.rows() <= LARGEST_FUSED {
        ways.push(("solve in a formula", answers(fuse_each((&a, &b), |(a, b)| computed(a).solve(b))?)?));
    }
    Ok(ways)
}
