//! The file names of NVIDIA's libraries.

use super::Library;

/// The CUDA majors that the bindings serve, the preferred one first.
pub(super) const MAJORS: [u32; 2] = [13, 12];

/// One shared library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum File {
    Driver,
    Nvrtc,
    JitLink,
    Cusparse,
    CublasLt,
    Cublas,
    Cusolver,
    Curand,
}

impl File {
    /// The versioned name. Unversioned ones may be link-time stubs, and wheels lack them.
    pub(super) fn name(self, major: u32, windows: bool) -> String {
        let (stem, version) = match self {
            Self::Driver => ("cuda", 1),
            Self::Nvrtc => ("nvrtc", major),
            Self::JitLink => ("nvJitLink", major),
            Self::Cusparse => ("cusparse", 12),
            Self::CublasLt => ("cublasLt", major),
            Self::Cublas => ("cublas", major),
            Self::Cusolver => ("cusolver", major - 1),
            Self::Curand => ("curand", 10),
        };
        match self {
            _ if !windows => format!("lib{stem}.so.{version}"),
            Self::Driver => "nvcuda.dll".to_owned(),
            Self::Nvrtc => format!("nvrtc64_{major}0_0.dll"),
            Self::JitLink => format!("nvJitLink_{major}0_0.dll"),
            _ => format!("{stem}64_{version}.dll"),
        }
    }

    /// The folder under `nvidia/` in CUDA 12's wheels.
    pub(super) fn wheel(self) -> &'static str {
        match self {
            Self::Driver => "driver",
            Self::Nvrtc => "cuda_nvrtc",
            Self::JitLink => "nvjitlink",
            Self::Cusparse => "cusparse",
            Self::CublasLt | Self::Cublas => "cublas",
            Self::Cusolver => "cusolver",
            Self::Curand => "curand",
        }
    }
}

/// How the name of NVRTC's companion starts; the rest is a minor version.
pub(super) fn builtins_prefix(major: u32, windows: bool) -> String {
    if windows { format!("nvrtc-builtins64_{major}") } else { format!("libnvrtc-builtins.so.{major}.") }
}

impl Library {
    /// The files to open, in order; the last is the library itself.
    pub(super) fn files(self) -> &'static [File] {
        match self {
            Self::Driver => &[File::Driver],
            Self::Nvrtc => &[File::Nvrtc],
            Self::Cublas => &[File::CublasLt, File::Cublas],
            Self::Cusolver => &[File::JitLink, File::Cusparse, File::CublasLt, File::Cublas, File::Cusolver],
            Self::Curand => &[File::Curand],
        }
    }

    /// A function that every version exports.
    pub(super) fn known_symbol(self) -> &'static str {
        match self {
            Self::Driver => "cuInit",
            Self::Nvrtc => "nvrtcVersion",
            Self::Cublas => "cublasCreate_v2",
            Self::Cusolver => "cusolverDnCreate",
            Self::Curand => "curandGetVersion",
        }
    }

    pub(super) fn remedy(self, driver_major: Option<u32>) -> String {
        let major = match (self, driver_major) {
            (Self::Driver, _) | (_, Some(..12)) => {
                return "install NVIDIA's GPU driver, version 525 or later; a container also needs `--gpus all`".to_owned();
            }
            (_, Some(12)) => 12,
            _ => 13,
        };
        format!(
            "run `pip install \"cuda-toolkit[nvrtc,cublas,cusolver,cusparse,nvjitlink,curand]=={major}.*\"`, \
             or point CUSAFE_CUDA_ROOT at a CUDA {major} toolkit"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_on_both_systems_and_majors() {
        let names = |major, windows| {
            let all = [Library::Driver, Library::Nvrtc, Library::Cusolver, Library::Curand];
            let files = all.iter().flat_map(|library| library.files());
            files.map(|file| file.name(major, windows)).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(
            names(12, false),
            "libcuda.so.1 libnvrtc.so.12 libnvJitLink.so.12 libcusparse.so.12 libcublasLt.so.12 \
             libcublas.so.12 libcusolver.so.11 libcurand.so.10"
        );
        assert_eq!(
            names(13, true),
            "nvcuda.dll nvrtc64_130_0.dll nvJitLink_130_0.dll cusparse64_12.dll cublasLt64_13.dll \
             cublas64_13.dll cusolver64_12.dll curand64_10.dll"
        );
    }
}
