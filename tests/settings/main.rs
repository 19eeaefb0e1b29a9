//! Each setting has its effect. Each case runs in a process of its own, mostly on the fake driver.

mod backends;
mod memory;
#[cfg(feature = "gpu")]
mod on_a_gpu;
#[cfg(unix)]
mod processes;
mod values;
