//! Timing, and the table of results.

use crate::common::median_milliseconds;
use crate::common::python::Script;
use anyhow::{Context, Result, ensure};
use cusafe::Device;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;

pub(crate) const OURS: &str = "cusafe";
/// Shown beside the peers, but not counted among them.
pub(crate) const VENDOR_ROUTE: &str = "vendor route";
pub(crate) const ORDINARY_CALLS: &str = "ordinary calls";
pub(crate) const VALUES_ALONE: &str = "values alone";
pub(crate) const FIRST_CALL: &str = "first call";
pub(crate) const CEILING: &str = "ceiling";

#[derive(Default, Deserialize)]
pub(crate) struct Table {
    device: String,
    rows: Vec<Row>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Row {
    operation: String,
    element: String,
    n: usize,
    batch: usize,
    milliseconds: BTreeMap<String, f64>,
    /// The work of one run in GB or TFLOP, with the unit of its rate.
    #[serde(skip)]
    pub(crate) work: Option<(f64, &'static str)>,
}

impl Row {
    fn problem(&self) -> (&str, &str, usize, usize) {
        (&self.operation, &self.element, self.n, self.batch)
    }

    pub(crate) fn time<R>(
        &mut self,
        who: &str,
        device: &Device,
        run: impl FnMut() -> Result<R>,
    ) -> Result<&mut Self> {
        let time = median_milliseconds(device, run);
        let time = time.with_context(|| format!("{who}: {} {} {}", self.operation, self.element, self.n))?;
        Ok(self.record(who, time))
    }

    pub(crate) fn record(&mut self, who: &str, milliseconds: f64) -> &mut Self {
        self.milliseconds.insert(who.to_owned(), milliseconds);
        self
    }
}

impl Table {
    pub(crate) fn row(&mut self, operation: &str, element: &str, n: usize, batch: usize) -> &mut Row {
        self.rows.push(Row {
            operation: operation.to_owned(),
            element: element.to_owned(),
            n,
            batch,
            milliseconds: BTreeMap::new(),
            work: None,
        });
        self.rows.last_mut().expect("a row was just added")
    }

    pub(crate) fn add_python_peers(&mut self, script: &str) -> Result<()> {
        let times: Vec<BTreeMap<String, f64>> = Script::start(script)?.answer(&self.rows)?;
        self.rows.iter_mut().zip(times).for_each(|(row, times)| row.milliseconds.extend(times));
        Ok(())
    }

    /// The results in the file, or none if there is no such file.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        if !path.exists() {
            return Ok(Self::default());
        }
        serde_json::from_slice(&std::fs::read(path)?)
            .with_context(|| format!("cannot read {}", path.display()))
    }

    /// Notes the card that the times come from. One table never mixes two kinds of card.
    pub(crate) fn set_device(&mut self, device: &Device) -> Result<()> {
        let name = device.to_string();
        ensure!(
            self.device.is_empty() || self.device == name,
            "the file has times of {}, not of {name}; name another one with --json",
            self.device
        );
        self.device = name;
        Ok(())
    }

    /// Replaces the rows that `newer` has too, and adds its others.
    pub(crate) fn merge(&mut self, newer: Self) {
        for row in newer.rows {
            match self.rows.iter_mut().find(|old| old.problem() == row.problem()) {
                Some(old) => *old = row,
                None => self.rows.push(row),
            }
        }
    }

    /// Each row gets a line and each time five digits, which keeps the changes to the file readable.
    pub(crate) fn write(mut self, path: &Path) -> Result<()> {
        for time in self.rows.iter_mut().flat_map(|row| row.milliseconds.values_mut()) {
            *time = format!("{time:.4e}").parse()?;
        }
        let device = serde_json::to_string(&self.device)?;
        let rows = self.rows.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?.join(",\n");
        Ok(std::fs::write(path, format!("{{\"device\":{device},\"rows\":[\n{rows}\n]}}\n"))?)
    }

    pub(crate) fn print(&self) {
        println!(
            "{}\noperation, type, n, batch: our ms; speed-up over the best peer and over the vendor route; share of the ceiling",
            self.device
        );
        for Row { operation, element, n, batch, milliseconds, work } in &self.rows {
            let Some(ours) = milliseconds.get(OURS) else { continue };
            let peers = milliseconds.iter().filter(|(who, _)| {
                ![OURS, VENDOR_ROUTE, ORDINARY_CALLS, VALUES_ALONE, FIRST_CALL, CEILING]
                    .contains(&who.as_str())
            });
            let notes = [
                peers
                    .min_by(|a, b| a.1.total_cmp(b.1))
                    .map(|(who, time)| format!("{:.2}× {who}", time / ours)),
                milliseconds.get(VENDOR_ROUTE).map(|time| format!("{:.2}× route", time / ours)),
                milliseconds.get(ORDINARY_CALLS).map(|time| format!("{:.2}× calls", time / ours)),
                milliseconds.get(VALUES_ALONE).map(|time| format!("values {time:.4}")),
                milliseconds.get(FIRST_CALL).map(|time| format!("first call {time:.0}")),
                milliseconds.get(CEILING).map(|time| format!("{:.0}%", 100.0 * time / ours)),
                work.map(|(work, unit)| format!("{:.1} {unit}", work / ours * 1e3)),
            ];
            println!(
                "{operation} {element} {n} {batch}: {ours:.4}  {}",
                notes.into_iter().flatten().collect::<Vec<_>>().join("  ")
            );
        }
    }
}
