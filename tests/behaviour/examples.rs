//! The examples, run small. Each checks itself.

#![allow(dead_code, reason = "the examples' own `main` goes unused")]

#[path = "../../safe/examples/basket_option.rs"]
pub mod basket_option;
#[path = "../../safe/examples/curve_fit.rs"]
pub mod curve_fit;
#[path = "../../safe/examples/ensemble_filter.rs"]
mod ensemble_filter;
#[path = "../../safe/examples/gaussian_process.rs"]
mod gaussian_process;
#[path = "../../safe/examples/inertia.rs"]
mod inertia;
#[path = "../../safe/examples/kalman.rs"]
mod kalman;
#[path = "../../safe/examples/mimo.rs"]
mod mimo;
#[path = "../../safe/examples/point_clouds.rs"]
mod point_clouds;
#[path = "../../safe/examples/regression.rs"]
mod regression;
#[path = "../../safe/examples/stiff_ensemble.rs"]
mod stiff_ensemble;

use cusafe::{Device, Engine, Result};

cusafe_tests::on_each_backend!(workloads);

fn workloads(device: &Device) -> Result<()> {
    basket_option::run(device, Engine::Philox, 1 << 16).unwrap();
    basket_option::price_asian(device, 1 << 14).unwrap();
    curve_fit::run(device, 1000).unwrap();
    ensemble_filter::run(device, 200).unwrap();
    gaussian_process::run(device, 200).unwrap();
    kalman::run(device, 100, 150).unwrap();
    mimo::run(device, 1000).unwrap();
    point_clouds::run(device, 1000).unwrap();
    regression::run(device, 10_000).unwrap();
    stiff_ensemble::run(device, 100).unwrap();
    if device.is_cuda() {
        inertia::run(device, 50).unwrap();
    }
    Ok(())
}
