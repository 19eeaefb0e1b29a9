//! Reads a Matrix Market file into a dense matrix. The format is described at
//! <https://math.nist.gov/MatrixMarket/formats.html>.

use anyhow::{Context, Result, bail, ensure};
use cusafe::Complex64;
use flate2::read::MultiGzDecoder;
use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

/// The largest order that is read: 32 GiB as a dense complex matrix.
const MOST_ROWS: usize = 46_341;

/// A matrix on the host.
pub(crate) struct Dense {
    pub(crate) rows: usize,
    pub(crate) cols: usize,
    pub(crate) elements: Elements,
}

/// The elements in column-major order.
pub(crate) enum Elements {
    Real(Vec<f64>),
    Complex(Vec<Complex64>),
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    /// Each entry names its row and column.
    Coordinate,
    /// The entries run down the columns.
    Array,
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Real,
    Integer,
    Complex,
    /// The entries have no value, and count as one.
    Pattern,
}

#[derive(Clone, Copy, PartialEq)]
enum Symmetry {
    General,
    Symmetric,
    Skew,
    Hermitian,
}

#[derive(Clone, Copy)]
struct Header {
    format: Format,
    field: Field,
    symmetry: Symmetry,
}

/// Reads the file, through gzip if its name ends in `.gz`.
pub(crate) fn read_file(path: &Path) -> Result<Dense> {
    let file = File::open(path)?;
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
        read(BufReader::new(MultiGzDecoder::new(file)))
    } else {
        read(BufReader::new(file))
    }
}

/// Reads Matrix Market text. An error names the line at fault, counting every line from 1.
pub(crate) fn read(input: impl BufRead) -> Result<Dense> {
    let mut header = None;
    let mut builder: Option<Builder> = None;
    for (line, number) in input.split(b'\n').zip(1..) {
        let line = String::from_utf8_lossy(&line?).to_lowercase();
        let line = line.trim_start_matches('\u{feff}').trim();
        let before_comment = line.split('%').next().unwrap_or_default();
        let words: Vec<_> = before_comment.split_whitespace().collect();
        let at_line = || format!("line {number}");
        match (header, &mut builder) {
            (None, _) if line.is_empty() => {}
            (None, _) => header = Some(Header::parse(line).with_context(at_line)?),
            _ if words.is_empty() => {}
            (Some(header), None) => builder = Some(Builder::new(header, &words).with_context(at_line)?),
            (Some(_), Some(builder)) => builder.add_entry(&words).with_context(at_line)?,
        }
    }
    builder.context("the file ends before the line that gives the matrix's size")?.finish()
}

impl Header {
    fn parse(line: &str) -> Result<Self> {
        let words: Vec<_> = line.split_whitespace().collect();
        ensure!(words[0] == "%%matrixmarket", "the file does not start with `%%MatrixMarket` in UTF-8 text");
        let [_, "matrix", format, field, symmetry] = words[..] else {
            bail!("the header must be `%%MatrixMarket matrix FORMAT FIELD SYMMETRY`, on a line of its own");
        };
        let format = match format {
            "coordinate" => Format::Coordinate,
            "array" => Format::Array,
            _ => bail!("the format `{format}` is neither coordinate nor array"),
        };
        let field = match field {
            "real" | "double" => Field::Real,
            "integer" | "unsigned-integer" => Field::Integer,
            "complex" => Field::Complex,
            "pattern" => Field::Pattern,
            _ => bail!("the field `{field}` is none of real, integer, unsigned-integer, complex and pattern"),
        };
        let symmetry = match symmetry {
            "general" => Symmetry::General,
            "symmetric" => Symmetry::Symmetric,
            "skew-symmetric" => Symmetry::Skew,
            "hermitian" => Symmetry::Hermitian,
            _ => {
                bail!("the symmetry `{symmetry}` is none of general, symmetric, skew-symmetric and hermitian")
            }
        };
        ensure!(format == Format::Coordinate || field != Field::Pattern, "an array cannot be a pattern");
        Ok(Self { format, field, symmetry })
    }
}

impl Symmetry {
    /// The element across the diagonal from `value`, if the file leaves that out.
    fn mirror(self, value: Complex64) -> Option<Complex64> {
        match self {
            Self::General => None,
            Self::Symmetric => Some(value),
            Self::Skew => Some(-value),
            Self::Hermitian => Some(value.conj()),
        }
    }

    /// The first row of column `col` that an array stores.
    fn first_stored_row(self, col: usize) -> usize {
        match self {
            Self::General => 0,
            Self::Symmetric | Self::Hermitian => col,
            Self::Skew => col + 1,
        }
    }
}

/// A matrix whose entries are still arriving.
struct Builder {
    header: Header,
    matrix: Dense,
    announced_entries: usize,
    entries: usize,
    /// The row and column of an array's next entry.
    next_in_array: (usize, usize),
    /// The places off the diagonal that a coordinate file with a symmetry has named so far.
    named: HashSet<(usize, usize)>,
}

impl Builder {
    /// Starts from the words of the size line.
    fn new(header: Header, words: &[&str]) -> Result<Self> {
        let numbers = words.iter().map(|word| parse_count(word)).collect::<Result<Vec<_>>>()?;
        let (rows, cols, listed_entries) = match (header.format, &numbers[..]) {
            (Format::Coordinate, &[rows, cols, entries]) => (rows, cols, Some(entries)),
            (Format::Array, &[rows, cols]) => (rows, cols, None),
            (Format::Coordinate, _) => bail!("the size must be three numbers: rows, columns and entries"),
            (Format::Array, _) => bail!("the size must be two numbers: rows and columns"),
        };
        ensure!(
            rows.max(cols) <= MOST_ROWS,
            "the matrix is {rows}×{cols}, and this example reads up to {MOST_ROWS} rows and columns"
        );
        let symmetry = header.symmetry;
        ensure!(symmetry == Symmetry::General || rows == cols, "a {rows}×{cols} matrix has no symmetry");

        let elements = match header.field {
            Field::Complex => bytemuck::allocation::try_zeroed_vec(rows * cols).map(Elements::Complex),
            _ => bytemuck::allocation::try_zeroed_vec(rows * cols).map(Elements::Real),
        };
        let elements = elements.ok().context("the matrix does not fit the host's memory")?;
        let array_entries = (0..cols).map(|col| rows - symmetry.first_stored_row(col)).sum();
        Ok(Self {
            header,
            matrix: Dense { rows, cols, elements },
            announced_entries: listed_entries.unwrap_or(array_entries),
            entries: 0,
            next_in_array: (symmetry.first_stored_row(0), 0),
            named: HashSet::new(),
        })
    }

    fn add_entry(&mut self, words: &[&str]) -> Result<()> {
        let Header { format, field, symmetry } = self.header;
        ensure!(
            self.entries < self.announced_entries,
            "there are more entries than the {} that the size line calls for",
            self.announced_entries
        );
        let index_words = if format == Format::Coordinate { 2 } else { 0 };
        let value_words = match field {
            Field::Pattern => 0,
            Field::Real | Field::Integer => 1,
            Field::Complex => 2,
        };
        ensure!(
            words.len() == index_words + value_words,
            "an entry needs {} numbers with blanks between them, but `{}` has {}",
            index_words + value_words,
            words.join(" "),
            words.len()
        );
        let (indices, parts) = words.split_at(index_words);
        let (row, col) = match format {
            Format::Coordinate => self.named_place(indices)?,
            Format::Array => self.next_place(),
        };
        let value = parse_value(field, parts)?;

        self.matrix.add(row, col, value);
        match symmetry.mirror(value) {
            Some(mirrored) if row != col => self.matrix.add(col, row, mirrored),
            Some(mirrored) => {
                let has_symmetry = mirrored == value || value.is_nan();
                ensure!(has_symmetry, "this entry on the diagonal breaks the symmetry that the header names");
            }
            None => {}
        }
        self.entries += 1;
        Ok(())
    }

    fn named_place(&mut self, indices: &[&str]) -> Result<(usize, usize)> {
        let Dense { rows, cols, .. } = self.matrix;
        let row = parse_count(indices[0])?;
        let col = parse_count(indices[1])?;
        ensure!(
            (1..=rows).contains(&row) && (1..=cols).contains(&col),
            "({row}, {col}) is outside the {rows}×{cols} matrix, whose indices count from 1"
        );
        // Either triangle may be stored. A pair of mirrored entries could mean one value or their sum.
        if self.header.symmetry != Symmetry::General && row != col {
            ensure!(
                !self.named.contains(&(col, row)),
                "both ({row}, {col}) and ({col}, {row}) are given; keep one, or call the matrix `general`"
            );
            self.named.insert((row, col));
        }
        Ok((row - 1, col - 1))
    }

    fn next_place(&mut self) -> (usize, usize) {
        let (row, col) = self.next_in_array;
        self.next_in_array = if row + 1 < self.matrix.rows {
            (row + 1, col)
        } else {
            (self.header.symmetry.first_stored_row(col + 1), col + 1)
        };
        (row, col)
    }

    fn finish(self) -> Result<Dense> {
        let Self { entries, announced_entries, matrix, .. } = self;
        ensure!(entries == announced_entries, "the file ends after {entries} of {announced_entries} entries");
        Ok(matrix)
    }
}

impl Dense {
    /// Entries that name the same place add up, as in SciPy and MATLAB.
    fn add(&mut self, row: usize, col: usize, value: Complex64) {
        let at = col * self.rows + row;
        match &mut self.elements {
            Elements::Real(elements) => elements[at] += value.re,
            Elements::Complex(elements) => elements[at] += value,
        }
    }
}

fn parse_count(word: &str) -> Result<usize> {
    word.parse().ok().with_context(|| format!("`{word}` is not a size or an index"))
}

fn parse_value(field: Field, parts: &[&str]) -> Result<Complex64> {
    Ok(match field {
        Field::Pattern => Complex64::ONE,
        Field::Real => parse_real(parts[0])?.into(),
        Field::Complex => Complex64::new(parse_real(parts[0])?, parse_real(parts[1])?),
        Field::Integer => {
            let value = parse_real(parts[0])?;
            ensure!(value.fract() == 0.0, "`{}` is not a whole number, as the header promises", parts[0]);
            value.into()
        }
    })
}

/// Fortran writes the exponent of a double-precision number with a D.
fn parse_real(word: &str) -> Result<f64> {
    word.replace('d', "e").parse().ok().with_context(|| format!("`{word}` is not a number such as -1.5e3"))
}
