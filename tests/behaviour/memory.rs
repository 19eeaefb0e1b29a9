//! Buffers, views, queues and threads.

use cusafe::{Buffer, Device, Generator, Layout, Matrix, Result};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::{assert_fails, on_each_backend};
use std::thread;

on_each_backend!(
    views_match_slices,
    large_copies_arrive_whole,
    queues_share_operands,
    threads_share_operands_and_a_generator
);

fn views_match_slices(device: &Device) -> Result<()> {
    let (mut samples, mut model) = (Samples::new(1), vec![0u16; 97]);
    let mut buffer = Buffer::<u16>::zeros(device, model.len())?;
    for step in 0..100 {
        let end = samples.below(model.len() + 1);
        let (start, source) = (samples.below(end + 1), [&Device::cpu()?, device][step % 2].clone());
        model[start..end].fill(step as u16);
        buffer
            .view_mut(start..)?
            .view_mut(..end - start)?
            .copy_from(&Buffer::from_slice(&source, &model[start..end])?)?;
        assert_eq!(buffer.view(start / 2..)?.to_vec()?, model[start / 2..]);
    }
    assert_fails!(buffer.view(..=97), Shape);
    assert_fails!(buffer.copy_from_slice(&[1]), Shape);
    assert_fails!(Buffer::<u64>::zeros(device, usize::MAX), OutOfMemory);
    assert_eq!(buffer.to_device(&Device::cpu()?)?.to_vec()?, model);
    Ok(())
}

fn large_copies_arrive_whole(device: &Device) -> Result<()> {
    let data: Vec<u32> = (0..10_000_003).collect();
    assert!(Buffer::from_slice(device, &data)?.to_device(&device.new_stream()?)?.to_vec()? == data);
    Ok(())
}

fn queues_share_operands(device: &Device) -> Result<()> {
    let (side, n) = (device.new_stream()?, 256);
    let mut total = Matrix::<f32>::zeros(&side, (n, n))?;
    for step in 1..=100 {
        // The operand is freed, and its memory reused, while the other queue may still lag behind.
        let operand = Matrix::<f32>::identity(device, (n, n))?.scaled(step as f32)?;
        total.gemm(1.0, &operand, &operand, 1.0)?;
    }
    assert_eq!(total.diagonal()?.to_vec(Layout::ColMajor)?, vec![338_350.0; n]);
    Ok(())
}

fn threads_share_operands_and_a_generator(device: &Device) -> Result<()> {
    let a = upload::<f64>(device, &[Samples::new(1).dominant::<f64>(90)])?;
    let (right, generator) = (download(&a.inverse()?)?, parking_lot::Mutex::new(Generator::new(device, 1)?));
    let work = || -> Result<Vec<u32>> {
        let own = device.new_stream()?;
        (0..10)
            .try_for_each(|_| assert_close(&a.inverse().and(a.to_device(&own)?.inverse())?, &right, 0.0))?;
        let mut words = Buffer::zeros(&own, 4)?;
        generator.lock().fill_bits(&mut words)?;
        words.to_vec()
    };
    let mut words = thread::scope(|threads| {
        [(); 4].map(|()| threads.spawn(work)).map(|thread| thread.join().unwrap().unwrap()).concat()
    });
    let mut all = Buffer::<u32>::zeros(device, 16)?;
    Generator::new(device, 1)?.fill_bits(&mut all)?;
    let mut all = all.to_vec()?;
    words.sort();
    all.sort();
    assert_eq!(words, all);
    Ok(())
}
