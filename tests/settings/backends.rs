//! Which backend and which GPU is chosen.

use cusafe::{Device, Error, Provider, Report, Result};
use cusafe_tests::assert_fails;
use cusafe_tests::child::{in_child, shared_folder};
use cusafe_tests::fake::{self, on_the_fake};

#[test]
fn settings_steer_the_best_device() {
    let cases: [(&[_], _); 11] = [
        (&[], "cuda:0"),
        (&[("CUSAFE_BACKEND", " CPU ")], "cpu"),
        (&[("CUSAFE_PRIORITY_CPU", "101")], "cpu"),
        (&[("CUSAFE_PRIORITY_CUDA", "-1")], "cpu"),
        (&[("CUSAFE_DISABLE_CUDA", "yes")], "cpu"),
        (&[("CUSAFE_DEVICES", "1")], "cuda:1"),
        (&[("CUSAFE_DEVICES", "1,0"), ("CUSAFE_WORKER_INDEX", "3")], "cuda:0"),
        (&[("OMPI_COMM_WORLD_LOCAL_RANK", "1"), ("SLURM_LOCALID", "0")], "cuda:1"),
        (&[("SLURM_LOCALID", "1")], "cuda:1"),
        (&[("LOCAL_RANK", "1"), ("CUSAFE_WORKER_INDEX", "0")], "cuda:0"),
        (&[("LOCAL_RANK", "1"), ("CUDA_VISIBLE_DEVICES", "GPU-8932f937")], "cuda:1"),
    ];
    on_the_fake(&cases.map(|case| case.0), |case| {
        assert!(Device::best()?.to_string().starts_with(cases[case].1));
        Ok(())
    });
}

#[test]
fn only_the_allowed_gpus_open() {
    on_the_fake(
        &[&[], &[("CUSAFE_DEVICES", "0")], &[("CUSAFE_SINGLE_GPU", "on")], &[("CUSAFE_DEVICES", "0,5")]],
        |case| {
            match case {
                0 => assert_eq!(Device::all_cuda()?.len(), 2),
                1 | 2 => assert!(
                    Device::all_cuda()?.len() == 1
                        && matches!(Device::cuda(1), Err(Error::Unavailable { .. }))
                ),
                _ => assert_fails!(Device::best(), Setting, "CUSAFE_DEVICES", "below 2"),
            }
            Ok(())
        },
    );
}

#[test]
fn an_unusable_driver_is_explained_and_never_a_silent_fallback() {
    let cases: [(&[_], _); 3] = [
        (&[("FAKE_INIT_STATUS", "34")], "stub"),
        (&[("FAKE_VERSION", "11080")], "driver 525"),
        (&[("FAKE_INIT_STATUS", "4242")], "unknown status 4242"),
    ];
    on_the_fake(&cases.map(|case| case.0), |case| {
        let message = Device::cuda(0).unwrap_err().to_string();
        assert!(message.contains(cases[case].1) && !Device::best()?.is_cuda(), "{message}");
        Ok(())
    });
    // The fake's libraries are CUDA 13's.
    let logs = on_the_fake(
        &[&[("FAKE_VERSION", "12040")], &[("FAKE_VERSION", "12040"), ("CUSAFE_BACKEND", "cuda")]],
        |case| {
            match case {
                0 => assert!(!Device::best()?.is_cuda() && !Device::best()?.is_cuda()),
                _ => assert_fails!(Device::best(), Cuda, "newer than the driver", "pip install", "==12"),
            }
            Ok(())
        },
    );
    assert_eq!(
        logs[0]
            .lines()
            .filter(|line| line.contains("WARN") && line.contains("falls back to the CPU"))
            .count(),
        1,
        "{}",
        logs[0]
    );
}

#[test]
fn the_report_says_what_is_missing() {
    let (empty, _keep) = shared_folder();
    in_child(&[("CUSAFE_CUDA_ROOT", &empty)], || {
        let report = Report::collect();
        let (text, json) = (report.to_string(), serde_json::to_value(&report).unwrap());
        assert!(
            report.is_healthy()
                && text.contains(&empty)
                && text.contains("pip install")
                && text.contains("cpu (priority 0) chosen"),
            "{text}"
        );
        assert!(
            json["backends"][0]["problem"].is_string() && json["libraries"][3]["remedy"].is_string(),
            "{json}"
        );
        Ok(())
    });
}

#[test]
fn a_program_adds_providers_and_folders() {
    struct Second(&'static str, i32);

    impl Provider for Second {
        fn name(&self) -> &str {
            self.0
        }

        fn priority(&self) -> i32 {
            self.1
        }

        fn probe(&self) -> Result<()> {
            if self.0 == "broken" { Err(Error::unavailable("it", "no licence")) } else { Ok(()) }
        }

        fn open(&self) -> Result<Device> {
            Device::cuda(1)
        }
    }
    let root = fake::root(&[]);
    let log = in_child(&[], || {
        cusafe::add_search_folder(&root);
        cusafe::register_provider(Second("broken", 300))?;
        cusafe::register_provider(Second("second", 200))?;
        assert_fails!(cusafe::register_provider(Second("CUDA", 1)), InvalidArgument, "taken");
        assert_eq!(Device::best()?.to_string(), "cuda:1 (Fake 1)");
        Ok(())
    });
    assert!(
        log.contains("skipped the backend broken")
            && log.contains("no licence")
            && log.contains("chose the backend second"),
        "{log}"
    );
}
