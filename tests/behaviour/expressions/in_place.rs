//! `fuse_into` computes every new value from the old ones, however the targets are read.

use cusafe::{Axis, Device, Expr, Layout, Mask, Matrix, Result, fuse, fuse_into, fuse_into_each};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::{assert_fails, on_each_backend, under_tuning};
use rayon::prelude::*;

on_each_backend!(
    targets_may_be_read_anywhere,
    views_masks_and_broadcasts,
    a_mistake_leaves_the_targets_alone,
    briefly
);
under_tuning!(gpu_in_shared_memory, IN_SHARED_MEMORY: targets_may_be_read_anywhere);

type Update = fn(Expr<f32>, Expr<f32>) -> (Expr<f32>, Expr<f32>);

fn rotated(e: Expr<f32>) -> Expr<f32> {
    Expr::concat(Axis::Rows, &[e.block(1.., ..), e.block(..1, ..)])
}

const UPDATES: [Update; 8] = [
    |a, b| (b, a),
    |a, b| (a + b, a - b),
    |a, b| (rotated(a) * 2.0, rotated(b) + a),
    |a, b| (a - a.mean(Axis::Rows), b + a.block(..1, ..)),
    |a, b| (a.t().reshape((a.rows(), a.cols())), b * a.sum(Axis::All)),
    |a, b| (a.matmul(a.t().matmul(b)), a),
    |a, b| (b * 2.0, a.reshape((a.cols(), a.rows())).t()),
    |a, b| (rotated(a) + b.sum(Axis::Rows), b),
];

/// Whether updating in place gives the same matrices as `fuse` does.
fn agrees(device: &Device, shape: (usize, usize, usize), update: Update) -> Result<bool> {
    // The two may follow different plans. With small integers, every sum is exact in any order.
    let mut samples = Samples::new(shape.1);
    let mut integers = || {
        let data: Vec<_> = (0..shape.0 * shape.1 * shape.2).map(|_| samples.below(7) as f32 - 3.0).collect();
        Matrix::from_slice(device, shape, Layout::ColMajor, &data)
    };
    let (mut a, mut b) = (integers()?, integers()?);
    let (new_a, new_b) = fuse((&a, &b), |(a, b)| update(a, b))?;
    fuse_into((&mut a, &mut b), (), |(a, b), ()| update(a, b))?;
    Ok(numbers(&a)? == numbers(&new_a)? && numbers(&b)? == numbers(&new_b)?)
}

fn targets_may_be_read_anywhere(device: &Device) -> Result<()> {
    for shape in [(700, 3, 3), (90, 50, 2), (40, 18, 18), (1, 900, 300)] {
        let verdicts = UPDATES.par_iter().with_max_len(1).map(|&update| agrees(device, shape, update));
        assert_eq!(verdicts.collect::<Result<Vec<_>>>()?, [true; UPDATES.len()], "{shape:?}");
    }
    Ok(())
}

fn briefly(device: &Device) -> Result<()> {
    for shape in [(700, 3, 3), (90, 50, 2), (40, 18, 18)] {
        assert!(agrees(device, shape, UPDATES[3])?, "{shape:?}");
    }
    Ok(())
}

fn views_masks_and_broadcasts(device: &Device) -> Result<()> {
    // The view starts within a word of memory, and its neighbours must stay as they are.
    let mut a = Matrix::<f32>::identity(device, (70, 3, 3))?;
    let mut is_done = Mask::full(&device.new_stream()?, (68, 1, 1), false)?;
    let scale = Matrix::full(device, (1, 1), 4.0f32)?;
    let status = fuse_into_each((&mut a.view_mut(1..69)?, &mut is_done), &scale, |(a, is_done), scale| {
        ((a * scale).inverse(), is_done | a.trace().eq(3.0))
    })?;
    status.check()?;
    let traces = a.map(Expr::trace)?.to_vec(Layout::ColMajor)?;
    assert_eq!(traces, [&[3.0][..], &[0.75; 68], &[3.0]].concat());
    assert_eq!(is_done.count()?, 68);

    fuse_into(&mut a, &scale, |_, scale| scale + 1.0)?;
    assert_eq!(a.to_vec(Layout::ColMajor)?, [5.0; 70 * 9]);
    Ok(())
}

fn a_mistake_leaves_the_targets_alone(device: &Device) -> Result<()> {
    let (mut a, mut b) = (Matrix::<f64>::identity(device, (1, 1))?, Matrix::<f64>::identity(device, (2, 1))?);
    assert_fails!(
        fuse_into((&mut b, &mut a), (), |(b, _), ()| (b * 2.0, b)),
        Shape,
        "2×1 does not fit into 1×1"
    );
    assert_eq!((a.to_vec(Layout::ColMajor)?, b.to_vec(Layout::ColMajor)?), (vec![1.0], vec![1.0, 0.0]));
    Ok(())
}

#[cfg(feature = "gpu")]
#[test]
fn a_loop_needs_no_memory_for_its_results() {
    // Beside the two matrices, there is no room for a third.
    cusafe_tests::child::in_child(&[("CUSAFE_MAX_DEVICE_MEMORY", "10MB")], || {
        let device = &Device::cuda(0)?;
        let (mut p, f) = (
            Matrix::<f32>::identity(device, (110_000, 3, 3))?,
            Matrix::<f32>::identity(device, (110_000, 3, 3))?,
        );
        assert_fails!(p.try_clone(), OutOfMemory);
        for _ in 0..3 {
            fuse_into(&mut p, &f, |p, f| f.solve(p).matmul(f.t()) + p)?;
            fuse_into(&mut p, &f, |p, f| p + f)?;
            fuse_into(&mut p, (), |p, ()| (p + p.t()) * 0.5)?;
        }
        assert_eq!(p.get(109_999, 2, 2)?, 15.0);
        Ok(())
    });
}
