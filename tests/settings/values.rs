//! Values as people type them, and where they come from.

use cusafe::settings::{Origin, PoolMode, Route, Size};
use cusafe::{Device, Settings};
use cusafe_tests::assert_fails;
use cusafe_tests::child::{in_child, in_children, shared_folder};
use std::time::Duration;

fn with(key: &str, text: &str) -> Result<Settings, serde_json::Error> {
    serde_json::from_value(serde_json::json!({ key: text }))
}

#[test]
fn values_are_read_as_people_type_them() {
    let sizes = [
        ("8GiB", 8 << 30),
        (" 8 gb ", 8_000_000_000),
        ("1.5G", 1_500_000_000),
        ("'512 MIB'", 512 << 20),
        ("1000", 1000),
    ];
    for (text, bytes) in sizes {
        assert_eq!(with("max_allocation", text).unwrap().max_allocation(), Size::Bytes(bytes), "{text}");
    }
    assert_eq!(with("MAX-WORKSPACE", "80 %").unwrap().max_workspace(), Size::Percent(80.0));
    assert!(["1", "TRUE", " on", "Yes"].iter().all(|text| with("tf32", text).unwrap().tf32()));
    assert!(["0", "False", "off ", "NO"].iter().all(|text| !with("tf32", text).unwrap().tf32()));
    assert!(
        ["2,0", "[2, 0]", "2 0,"]
            .iter()
            .all(|text| with("devices", text).unwrap().devices() == Some(vec![2, 0]))
    );
    assert!(
        ["90", "1m 30s", "1.5 MIN"]
            .iter()
            .all(|text| with("pool_ttl", text).unwrap().pool_ttl() == Some(Duration::from_secs(90)))
    );
    let bad = [
        ("max_allocation", "-1G"),
        ("max_allocation", "1,5G"),
        ("max_allocation", "0"),
        ("max_workspace", "150%"),
        ("max_workspace", "nan%"),
        ("tf32", "maybe"),
        ("devices", "0,0"),
        ("pool_ttl", "-3"),
        ("route", "fast"),
    ];
    for (key, text) in bad {
        let message = with(key, text).unwrap_err().to_string();
        assert!(message.contains(key) && message.contains(text) && message.contains("accepts"), "{message}");
    }
}

#[test]
fn any_text_is_read_or_refused_and_survives_a_round_trip() {
    let (pieces, mut samples) = (
        ["1", "0", "9999999999", ".", "e", "-", "%", " ", "G", "iB", "s", ",", "on", "é", "\"", "all", "inf"],
        cusafe_tests::samples::Samples::new(1),
    );
    let mut accepted = 0;
    for entry in Settings::default()
        .entries()
        .iter()
        .filter(|entry| !["backend", "cuda_root", "cache_dir"].contains(&entry.key))
        .cycle()
        .take(20_000)
    {
        let text: String = (0..=samples.below(4)).map(|_| pieces[samples.below(pieces.len())]).collect();
        let Ok(settings) = with(entry.key, &text) else { continue };
        let stored = toml::to_string(&settings).unwrap();
        assert_eq!(
            toml::to_string(&toml::from_str::<Settings>(&stored).unwrap()).unwrap(),
            stored,
            "{}: {text}",
            entry.key
        );
        accepted += 1;
    }
    assert!(accepted > 500);
}

#[test]
fn code_beats_variables_and_those_beat_the_file() {
    let (folder, _keep) = shared_folder();
    let path = format!("{folder}/my settings.toml");
    std::fs::write(
        &path,
        "\u{feff}route = 'Vendor'\r\npool = 'off'\r\nidle_handles = 3\r\ndevices = [1]\r\ncolour = 1\r\n",
    )
    .unwrap();
    let variables = [
        ("CUSAFE_CONFIG", &*path),
        ("CUSAFE_POOL", "Release"),
        ("CUSAFE_IDLE_HANDLES", "4"),
        ("CUSAFE_MAX_MEMORY", "1G"),
    ];
    let log = in_child(&variables, || {
        let settings = Settings::default().with_idle_handles(5).install()?;
        assert_eq!(
            (settings.route(), settings.pool(), settings.idle_handles(), settings.devices()),
            (Route::Vendor, PoolMode::Release, 5, Some(vec![1]))
        );
        let origin = |key| settings.entries().into_iter().find(|entry| entry.key == key).unwrap().origin;
        let origins = [
            Origin::File(path.clone().into()),
            Origin::Variable("CUSAFE_POOL".into()),
            Origin::Code,
            Origin::Default,
        ];
        assert_eq!(["route", "pool", "idle_handles", "tf32"].map(origin), origins);
        assert_fails!(Settings::default().install(), Unsupported, "in force");
        Ok(())
    });
    assert!(
        log.contains("WARN")
            && log.contains("CUSAFE_MAX_MEMORY is not a setting")
            && log.contains("`colour`"),
        "{log}"
    );
}

#[test]
fn a_bad_value_is_an_error_that_names_it() {
    let cases: [&[_]; 4] = [
        &[("CUSAFE_MAX_DEVICE_MEMORY", "lots")],
        &[("CUSAFE_BACKEND", "opencl")],
        &[("CUSAFE_CONFIG", "/absent.toml")],
        &[("LOCAL_RANK", "first")],
    ];
    in_children(&cases, |case| {
        assert_fails!(Device::best(), Setting, cases[case][0].0, cases[case][0].1, "accepts");
        Ok(())
    });
}

#[test]
fn the_settings_in_force_install_again() {
    in_child(&[("CUSAFE_STRAY", "1")], || {
        assert_eq!(Settings::current()?.clone().install()?.warnings().len(), 1);
        Ok(())
    });
}
