//! What holds across a fork.

use cusafe::{Axis, Device, Generator, Layout, Result};
use cusafe_tests::child::in_child;

/// Each step is large enough to use all cores.
fn work_on_all_cores(device: &Device) -> Result<Vec<f64>> {
    let a = Generator::new(device, 1)?.normal::<f64>((2000, 12, 12), 0, 1)?;
    let large = Generator::new(device, 2)?.normal::<f64>((400, 400), 0, 1)?;
    large.least_squares(&large)?;
    let places = a.map(|a| a.block(..1, ..1).argmax(Axis::Cols))?;
    let sum = a.inverse()?.gather(Axis::Batch, &places)?.map(|x| x.sin())?.sum(Axis::Batch)?;
    sum.to_vec(Layout::ColMajor)
}

#[test]
fn the_cpu_works_after_a_fork() {
    in_child(&[("RAYON_NUM_THREADS", "4")], || {
        let device = Device::cpu()?;
        let before = work_on_all_cores(&device)?;
        // SAFETY: no other thread is at work, so the child inherits no lock that is held. It exits without unwinding.
        unsafe {
            let (child, mut status) = (libc::fork(), 1);
            if child == 0 {
                // A child that hangs is killed, and so fails the test.
                libc::alarm(300);
                libc::_exit(i32::from(work_on_all_cores(&device).ok() != Some(before)));
            }
            assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
        }
        Ok(())
    });
}
