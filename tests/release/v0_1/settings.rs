use cusafe::report::{BackendReport, Check, LibraryReport};
use cusafe::settings::{Compiler, Origin, PoolMode, Route, Setting, Size};
use cusafe::{Device, Error, Provider, Report, Result, Settings, register_provider};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

/// Each setting's variable, a value as users type it, and the same value in code.
macro_rules! settings {
    ($($variable:literal = $text:literal, $get:ident, $set:ident($value:expr);)*) => {
        const VARIABLES: &[(&str, &str)] = &[$(($variable, $text)),*];

        fn set_in_code() -> Settings {
            Settings::default()$(.$set($value))*
        }

        fn assert_all_set(settings: &Settings) {
            $(assert_eq!(settings.$get(), $value, $variable);)*
        }
    };
}

settings! {
    "CUSAFE_BACKEND" = "cpu", backend, with_backend(Some("cpu".to_owned()));
    "CUSAFE_PRIORITY_CPU" = "-3", priority_cpu, with_priority_cpu(-3i32);
    "CUSAFE_PRIORITY_CUDA" = "4", priority_cuda, with_priority_cuda(4i32);
    "CUSAFE_DISABLE_CUDA" = "1", disable_cuda, with_disable_cuda(true);
    "CUSAFE_CUDA_ROOT" = "/opt/cuda", cuda_root, with_cuda_root(Some(PathBuf::from("/opt/cuda")));
    "CUSAFE_ROUTE" = "vendor", route, with_route(Route::Vendor);
    "CUSAFE_DEVICES" = "0,2", devices, with_devices(Some(vec![0usize, 2]));
    "CUSAFE_SINGLE_GPU" = "true", single_gpu, with_single_gpu(true);
    "CUSAFE_WORKER_INDEX" = "5", worker_index, with_worker_index(Some(5usize));
    "CUSAFE_MAX_DEVICE_MEMORY" = "80%", max_device_memory, with_max_device_memory(Size::Percent(80.0));
    "CUSAFE_MAX_TOTAL_MEMORY" = "8GiB", max_total_memory, with_max_total_memory(Size::Bytes(8 << 30));
    "CUSAFE_MAX_ALLOCATION" = "1.5G", max_allocation, with_max_allocation(Size::Bytes(1_500_000_000));
    "CUSAFE_MAX_WORKSPACE" = "1 MiB", max_workspace, with_max_workspace(Size::Bytes(1 << 20));
    "CUSAFE_MAX_TRANSFER" = "1%", max_transfer, with_max_transfer(Size::Percent(1.0));
    "CUSAFE_POOL" = "release", pool, with_pool(PoolMode::Release);
    "CUSAFE_POOL_TTL" = "5 min", pool_ttl, with_pool_ttl(Some(Duration::from_secs(300)));
    "CUSAFE_SYNC_BEFORE_FREE" = "on", sync_before_free, with_sync_before_free(true);
    "CUSAFE_IDLE_HANDLES" = "2", idle_handles, with_idle_handles(2usize);
    "CUSAFE_ALLOCATION_BACKTRACES" = "yes", allocation_backtraces, with_allocation_backtraces(true);
    "CUSAFE_TRANSFER_STATS" = "on", transfer_stats, with_transfer_stats(true);
    "CUSAFE_TF32" = "on", tf32, with_tf32(true);
    "CUSAFE_MANAGED_MEMORY" = "on", managed_memory, with_managed_memory(true);
    "CUSAFE_COMPILER" = "nvcc", compiler, with_compiler(Compiler::Nvcc);
    "CUSAFE_MAX_MODULES" = "9", max_modules, with_max_modules(9usize);
    "CUSAFE_CACHE_DIR" = "/var/kernels", cache_dir, with_cache_dir(Some(PathBuf::from("/var/kernels")));
    "CUSAFE_MAX_DISK_CACHE" = "0", max_disk_cache, with_max_disk_cache(0u64);
}

#[test]
fn settings_come_from_code_and_survive_storage() -> Result<()> {
    let settings = set_in_code().resolve()?;
    assert_all_set(&settings);
    assert_all_set(&serde_json::from_str(&serde_json::to_string(&settings).unwrap()).unwrap());
    for Setting { key, value, origin, .. } in settings.entries() {
        let is_released = VARIABLES.iter().any(|(name, _)| *name == format!("CUSAFE_{}", key.to_uppercase()));
        assert!(!is_released || (origin == Origin::Code && !value.is_empty()), "{key}");
    }
    let origins = [Origin::Default, Origin::File("a.toml".into()), Origin::Variable("A".to_owned())];
    assert_eq!(origins.map(|origin| origin.to_string()), ["default", "a.toml", "A"]);

    let defaults = Settings::default();
    assert_eq!((defaults.route(), defaults.pool()), (Route::Auto, PoolMode::Cache));
    assert_eq!(defaults.compiler(), Compiler::Auto);
    let others = defaults.with_pool(PoolMode::Off).with_compiler(Compiler::Nvrtc);
    assert_eq!((others.pool(), others.compiler()), (PoolMode::Off, Compiler::Nvrtc));
    let warnings: &[String] = others.warnings();
    assert!(warnings.is_empty());

    let installed: &'static Settings = Settings::default().install()?;
    assert_eq!(installed, Settings::current()?);
    Ok(())
}

#[test]
fn settings_come_from_variables_and_from_a_file() -> Result<()> {
    if std::env::var_os("CUSAFE_TEST_RELEASE_CHILD").is_some() {
        assert_all_set(&Settings::default().resolve()?);
        println!("every setting arrived");
        return Ok(());
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    let line =
        |(name, text): &(&str, &str)| format!("{} = {text:?}\n", name["CUSAFE_".len()..].to_lowercase());
    std::fs::write(&file, VARIABLES.iter().map(line).collect::<String>()).unwrap();
    for variables in [VARIABLES, &[("CUSAFE_CONFIG", file.path().to_str().unwrap())]] {
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
            .env_clear()
            .env("CUSAFE_TEST_RELEASE_CHILD", "1")
            .envs(variables.iter().copied())
            .output()
            .unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("every setting arrived"), "{output:?}");
    }
    Ok(())
}

struct LastResort;

impl Provider for LastResort {
    fn name(&self) -> &str {
        "last-resort"
    }

    fn priority(&self) -> i32 {
        -1000
    }

    fn probe(&self) -> Result<()> {
        Err(Error::unavailable("the last resort", "it is never needed"))
    }

    fn open(&self) -> Result<Device> {
        Device::cpu()
    }
}

#[test]
fn a_report_lists_a_registered_provider() -> Result<()> {
    register_provider(LastResort)?;
    let report: cusafe::report::Report = Report::collect();
    assert!(report.is_healthy(), "{report}");
    assert!(serde_json::to_value(&report).unwrap()["checks"].is_array());

    let Report { version, backends, libraries, devices, settings, warnings, checks, .. } = report;
    assert!(version.contains('.') && settings.len() >= VARIABLES.len());
    assert!(warnings.iter().all(|warning: &String| !warning.is_empty()));
    assert!(devices.iter().all(|gpu: &cusafe::cuda::Properties| gpu.total_memory > 0));
    assert!(checks.iter().any(|Check { name, problem, .. }| *name == "inverse" && problem.is_none()));

    let BackendReport { name, priority, chosen, details, problem, .. } = backends.last().unwrap().clone();
    assert_eq!((name.as_str(), priority, chosen, details), ("last-resort", -1000, false, None::<String>));
    assert!(problem.unwrap().contains("never needed"));

    for LibraryReport { name, version, path, remedy, problem, .. } in libraries {
        let (path, remedy): (Option<PathBuf>, Option<String>) = (path, remedy);
        assert_ne!(version.is_some(), problem.is_some(), "{name} {path:?} {remedy:?}");
    }
    Ok(())
}
