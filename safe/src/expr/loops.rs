//! Loops inside a formula.

use super::loop_recording::{Body, record_loop};
use super::recording::{Handle, Handles};
use super::state::{handles_of, with_handles};
use super::{Expr, State};
use compiler::ops::Course;

/// Applies `body` to a state `count` times, inside the closure of [`fuse`](crate::fuse).
///
/// `body` gets the state and the step, from 0, and returns the next state. It may use any outer [`Expr`]. It
/// is compiled once, and a new count compiles nothing. What does not change is computed before the loop.
///
/// The start broadcasts to the shape that the body returns. To find that shape, `body` may be called more
/// than once, so it should do nothing but record. A problem keeps the first failure of any step.
///
/// It is a mistake if the state's shape cannot settle, if the count is beyond a `u32`, or if an `Expr` that
/// the body has made is used after the loop.
///
/// ```
/// use cusafe::{Device, Expr, Layout, Matrix, repeat};
///
/// let squares = Matrix::from_slice(&Device::best()?, (2, 1, 1), Layout::RowMajor, &[4.0f64, 9.0])?;
/// let roots = squares.map(|a| repeat(20, Expr::full((1, 1), 1.0), |x, _| (x + a / x) * 0.5))?;
/// assert_eq!(roots.to_vec(Layout::RowMajor)?, [2.0, 3.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[track_caller]
pub fn repeat<S: State>(count: usize, start: S, mut body: impl FnMut(S, Expr<u32>) -> S) -> S {
    scan(count, start, |state, step| (body(state, step), ())).0
}

/// [`repeat`] that keeps some values of each step. `body` returns the next state and those values.
///
/// This returns the last state and a history for each kept value, which has that value's columns side by side
/// in the order of the steps. [`take`](Expr::take) reads a step's input from such a matrix.
///
/// ```
/// use cusafe::{Axis, Device, Expr, Layout, Matrix, scan};
///
/// let signal = Matrix::from_slice(&Device::best()?, (1, 3), Layout::RowMajor, &[8.0f32, 0.0, 2.0])?;
/// let (_, smoothed) = signal.map(|signal| {
///     scan(signal.cols(), Expr::zeros((1, 1)), |mean, t| {
///         let mean = (mean + signal.take(Axis::Cols, t)) * 0.5;
///         (mean, mean)
///     })
/// })?;
/// assert_eq!(smoothed.to_vec(Layout::RowMajor)?, [4.0, 2.0, 2.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[track_caller]
pub fn scan<S: State, K: State>(count: usize, start: S, body: impl FnMut(S, Expr<u32>) -> (S, K)) -> (S, K) {
    scan_along(Course::Forward, count, start, body)
}

/// [`scan`] whose step counts down from `count − 1` to 0. Step 0 is still at the left of each history.
///
/// ```
/// use cusafe::{Axis, Device, Expr, Layout, Matrix, scan_back};
///
/// let rewards = Matrix::from_slice(&Device::best()?, (1, 3), Layout::RowMajor, &[1.0f32, 0.0, 4.0])?;
/// let (_, returns) = rewards.map(|rewards| {
///     scan_back(rewards.cols(), Expr::zeros((1, 1)), |later, t| {
///         let discounted = rewards.take(Axis::Cols, t) + later * 0.5;
///         (discounted, discounted)
///     })
/// })?;
/// assert_eq!(returns.to_vec(Layout::RowMajor)?, [2.0, 2.0, 4.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[track_caller]
pub fn scan_back<S: State, K: State>(
    count: usize,
    start: S,
    body: impl FnMut(S, Expr<u32>) -> (S, K),
) -> (S, K) {
    scan_along(Course::Backward, count, start, body)
}

#[track_caller]
fn scan_along<S: State, K: State>(
    course: Course,
    count: usize,
    start: S,
    mut body: impl FnMut(S, Expr<u32>) -> (S, K),
) -> (S, K) {
    let mut last_kept = None;
    let mut step = |states: &[Handle], step| {
        let (next, kept) = body(with_handles(start, states), Expr::new(step));
        last_kept = Some(kept);
        (handles_of(next), handles_of(kept))
    };
    let results = record_loop(count, &handles_of(start), Body { course, step: &mut step, test: None });
    // After a mistake nothing is recorded, but only the body can give a value of its type.
    let kept = last_kept.unwrap_or_else(|| body(start, Expr::zeros((1, 1))).1);
    with_handles((start, kept), &results.unwrap_or_default())
}

/// [`repeat`] for as long as `test` holds of the state, and at most `most` times.
///
/// `test` gives one truth value for each problem, and each problem leaves the loop by its own. It then keeps
/// its state, and cannot fail in later steps. One whose test still holds after `most` steps keeps its last
/// state too, and is [`NotConverged`](crate::Reason::NotConverged). Since a comparison with NaN is false, a
/// problem that has failed usually leaves at once.
///
/// ```
/// use cusafe::{Device, Layout, Matrix, repeat_while};
///
/// let squares = Matrix::from_slice(&Device::best()?, (2, 1, 1), Layout::RowMajor, &[4.0f64, 1e6])?;
/// let roots = squares.map(|a| {
///     repeat_while(50, a, |x| (x * x - a).abs().gt(a * 1e-15), |x, _| (x + a / x) * 0.5)
/// })?;
/// assert!((roots.get(1, 0, 0)? - 1000.0).abs() < 1e-12);
/// # Ok::<(), cusafe::Error>(())
/// ```
#[track_caller]
pub fn repeat_while<S: State>(
    most: usize,
    start: S,
    mut test: impl FnMut(S) -> Expr<bool>,
    mut body: impl FnMut(S, Expr<u32>) -> S,
) -> S {
    let mut step = |states: &[Handle], step| {
        (handles_of(body(with_handles(start, states), Expr::new(step))), Handles::new())
    };
    let mut test = |states: &[Handle]| test(with_handles(start, states)).handle;
    let body = Body { course: Course::While, step: &mut step, test: Some(&mut test) };
    with_handles(start, &record_loop(most, &handles_of(start), body).unwrap_or_default())
}
