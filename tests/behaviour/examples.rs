//! The examples, run small. Each checks itself.

#![allow(dead_code, reason = "the examples' own `main` goes unused")]

#[path = "../../safe/examples/basket_option.rs"]
pub mod basket_option;
#[path = "../../safe/examples/eigenvalues.rs"]
mod eigenvalues;
#[path = "../../safe/examples/gaussian_process.rs"]
mod gaussian_process;
#[path = "../../safe/examples/kalman.rs"]
mod kalman;
#[path = "../../safe/examples/mimo.rs"]
mod mimo;

use cusafe::{Device, Engine, Result};

cusafe_tests::on_each_backend!(workloads);

fn workloads(device: &Device) -> Result<()> {
    basket_option::run(device, Engine::Philox, 1 << 16).unwrap();
    gaussian_process::run(device, 200).unwrap();
    kalman::run(device, 1000).unwrap();
    mimo::run(device, 1000).unwrap();
    if device.is_cuda() {
        eigenvalues::run(device, 50).unwrap();
    }
    Ok(())
}
