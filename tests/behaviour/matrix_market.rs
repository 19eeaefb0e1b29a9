//! The `invert` example reads Matrix Market files as people save them, and refuses damaged ones.

#[path = "../../safe/examples/invert/matrix_market.rs"]
pub mod reader;

use cusafe::Complex64;
use cusafe_tests::host::{Host, from_rows};
use reader::{Dense, Elements};
use std::io::Write;

pub fn to_host(Dense { rows, cols, elements }: Dense) -> Host {
    Host::from_fn(rows, cols, |row, col| match &elements {
        Elements::Real(elements) => elements[col * rows + row].into(),
        Elements::Complex(elements) => elements[col * rows + row],
    })
}

fn read(text: &str) -> anyhow::Result<Host> {
    reader::read(text.as_bytes()).map(to_host)
}

const CLEAN: &str = "%%MatrixMarket matrix coordinate real general\n2 2 3\n1 1 4\n2 1 1\n1 2 1\n";

#[test]
fn every_way_to_write_a_matrix_gives_the_same_one() {
    let symmetric = "%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 1 4\n";
    let files = [
        ("clean", CLEAN.to_owned()),
        ("several blanks", CLEAN.replace(' ', "   ")),
        ("tabs", CLEAN.replace(' ', "\t")),
        ("capitals", CLEAN.to_uppercase()),
        ("saved on Windows", format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"))),
        ("no final line break", CLEAN.trim_end().to_owned()),
        ("unsigned integers", CLEAN.replace("real", "unsigned-integer")),
        ("comments and blank lines", CLEAN.replace("\n1 ", " % a remark\n\n  % another\n1 ")),
        ("Fortran's exponents", CLEAN.replace(" 4\n", " 0.4D+01\n").replace(" 1\n", " +1.0d0\n")),
        ("a repeated entry", CLEAN.replace("3\n1 1 4", "4\n1 1 3\n1 1 1")),
        ("the lower triangle", format!("{symmetric}2 1 1\n")),
        ("the upper triangle", format!("{symmetric}1 2 1\n")),
        ("an array", "%%MatrixMarket matrix array integer general\n2 2\n4\n1\n1\n0\n".to_owned()),
        ("a symmetric array", "%%MatrixMarket matrix array real symmetric\n2 2\n4\n1\n0\n".to_owned()),
    ];
    for (name, text) in files {
        assert_eq!(read(&text).expect(name), from_rows(&[[4.0, 1.0], [1.0, 0.0]]), "{name}");
    }
}

#[test]
fn symmetries_and_patterns_fill_in_what_is_left_out() -> anyhow::Result<()> {
    let skew = read("%%MatrixMarket matrix array real skew-symmetric\n3 3\n1\n2\n3")?;
    assert_eq!(skew, from_rows(&[[0.0, -1.0, -2.0], [1.0, 0.0, -3.0], [2.0, 3.0, 0.0]]));
    let hermitian = read("%%MatrixMarket matrix coordinate complex hermitian\n2 2 1\n1 2 3 4")?;
    assert_eq!([hermitian[(0, 1)], hermitian[(1, 0)]], [Complex64::new(3.0, 4.0), Complex64::new(3.0, -4.0)]);
    let pattern = read("%%MatrixMarket matrix coordinate pattern general\n1 2 1\n1 2")?;
    assert_eq!(pattern, from_rows(&[[0.0, 1.0]]));
    Ok(())
}

#[test]
fn a_gzipped_file_is_unpacked() -> anyhow::Result<()> {
    let file = tempfile::NamedTempFile::with_suffix(".mtx.gz")?;
    let mut packer = flate2::write::GzEncoder::new(&file, flate2::Compression::default());
    packer.write_all(CLEAN.as_bytes())?;
    packer.finish()?;
    assert_eq!(to_host(reader::read_file(file.path())?), read(CLEAN)?);
    Ok(())
}

#[test]
fn damage_is_refused_with_its_true_line() {
    let files = [
        (CLEAN.replace("2 1 1", "\n% a remark\n\n2 2.5"), "line 7: an entry needs 3 numbers"),
        (CLEAN.replace("2 1 1", "2 1 1 5"), "line 4: an entry needs 3 numbers"),
        (CLEAN.replace("2 1 1", "2 1.5 1"), "line 4: `1.5` is not a size or an index"),
        (CLEAN.replace("2 1 1", "2 1 1,5"), "line 4: `1,5` is not a number"),
        (CLEAN.replace("2 1 1", "0 1 1"), "line 4: (0, 1) is outside"),
        (CLEAN.replace("2 1 1", "2 3 1"), "line 4: (2, 3) is outside"),
        (CLEAN.replace("real", "integer").replace('4', "4.5"), "line 3: `4.5` is not a whole number"),
        (CLEAN.replace("general", "symmetric"), "line 5: both (1, 2) and (2, 1)"),
        (CLEAN.replace("general", "skew-symmetric"), "line 3: this entry on the diagonal"),
        (CLEAN.replace("2 2 3", "2 2 2"), "line 5: there are more entries"),
        (CLEAN.replace("2 2 3", "2 2 4"), "ends after 3 of 4 entries"),
        (CLEAN.replace("2 2 3", "2 2"), "line 2: the size must be three numbers"),
        (CLEAN.replace("2 2 3", "50000 50000 3"), "line 2: the matrix is 50000×50000"),
        (CLEAN.replace("%%", ""), "line 1: the file does not start with"),
        (String::new(), "ends before"),
    ];
    for (text, expected) in files {
        let message = format!("{:#}", read(&text).expect_err(expected));
        assert!(message.contains(expected), "{message}");
    }
}
