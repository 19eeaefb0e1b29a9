//! Installs NVIDIA's headers and libraries from their wheels.

use crate::{in_project, run};
use anyhow::Result;
use std::fs;
use std::process::Command;

/// The driver header is the oldest with `cuFuncGetParamInfo`, and NVRTC the oldest of all, so that
/// its PTX loads on any CUDA 12 driver. The math libraries are the newest, for all of their API.
const CUDA_12: &[&str] = &[
    "nvidia-cuda-runtime-cu12==12.4.127",
    "nvidia-cuda-nvcc-cu12==12.4.131",
    "nvidia-cuda-cccl-cu12==12.4.127.post1",
    "nvidia-cuda-nvrtc-cu12==12.0.140",
    "nvidia-cublas-cu12==12.9.1.4",
    "nvidia-cusolver-cu12==11.7.5.82",
    "nvidia-cusparse-cu12==12.5.10.65",
    "nvidia-nvjitlink-cu12==12.9.86",
    "nvidia-curand-cu12==10.3.10.19",
];

const CUDA_13: &[&str] =
    &["cuda-toolkit[cudart,nvrtc,curand,cusolver,cusparse,nvjitlink,cublas,crt,cccl,nvcc,nvvm]==13.0.2"];

pub(crate) fn install() -> Result<()> {
    for (name, wheels) in [("cu12", CUDA_12), ("cu13", CUDA_13)] {
        let root = in_project(".toolkit").join(name);
        let stamp = root.join("pins.txt");
        let pins = wheels.join("\n");
        if fs::read_to_string(&stamp).is_ok_and(|installed| installed == pins) {
            continue;
        }
        if root.exists() {
            fs::remove_dir_all(&root)?;
        }
        println!("installing {}", root.display());
        run(Command::new(if cfg!(windows) { "python" } else { "python3" })
            .args(["-m", "pip", "install", "--quiet", "--no-compile", "--target"])
            .arg(&root)
            .args(wheels))?;
        fs::write(stamp, pins)?;
    }
    Ok(())
}
