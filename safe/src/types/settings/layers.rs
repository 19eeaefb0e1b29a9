//! Reads settings from code, variables and a file, and remembers which gave what.

use super::{KEYS, Key, Settings};
use crate::{Error, Result};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

const PREFIX: &str = "CUSAFE_";
const CONFIG: &str = "CUSAFE_CONFIG";
/// Slurm is last, since it also sets its rank when mpirun or torchrun start the workers.
const LOCAL_RANKS: [&str; 3] = ["OMPI_COMM_WORLD_LOCAL_RANK", "LOCAL_RANK", "SLURM_LOCALID"];

/// Where a setting's value came from.
///
/// ```
/// use cusafe::settings::{Origin, Settings};
///
/// let entries = Settings::default().with_tf32(true).install()?.entries();
/// assert!(entries.iter().any(|entry| entry.key == "tf32" && entry.origin == Origin::Code));
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Origin {
    /// Nothing set it.
    Default,
    /// This configuration file.
    File(PathBuf),
    /// This environment variable.
    Variable(String),
    /// The program.
    Code,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::File(path) => path.display().fmt(f),
            Self::Variable(name) => f.write_str(name),
            Self::Code => f.write_str("code"),
        }
    }
}

/// One setting, as text.
///
/// ```
/// for setting in cusafe::Settings::current()?.entries() {
///     println!("{} = {}, from {:?}", setting.key, setting.value, setting.origin);
/// }
/// # Ok::<(), cusafe::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Setting {
    /// Its key in a configuration file.
    pub key: &'static str,
    /// Its value, as it could be typed.
    pub value: String,
    /// Where the value came from.
    pub origin: Origin,
}

impl Settings {
    /// Every setting, with its value and where that came from.
    pub fn entries(&self) -> Vec<Setting> {
        KEYS.iter()
            .map(|key| Setting { key: key.name, value: (key.show)(self), origin: self.origin(key.name) })
            .collect()
    }

    /// Fills in what code has not set from the variables and the file, without putting it in force.
    ///
    /// # Errors
    /// [`Setting`](crate::Error::Setting) if a variable or the settings file holds a bad value, or if that
    /// file cannot be read.
    pub fn resolve(self) -> Result<Self> {
        let mut settings = Self { warnings: self.warnings.clone(), ..Self::default() };
        if let Some(path) = settings.variable(CONFIG)? {
            settings.read_file(Path::new(unquote(&path)))?;
        }
        let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        for name in names.filter(|name| name.to_uppercase().starts_with(PREFIX)) {
            match find(name.get(PREFIX.len()..).unwrap_or_default()) {
                Some(key) => settings.read_variable(key, &name)?,
                None if name == CONFIG || name.starts_with("CUSAFE_TEST_") => {}
                None => settings.warnings.push(format!("{name} is not a setting, and is ignored")),
            }
        }
        for key in KEYS.iter().filter(|key| self.origin(key.name) == Origin::Code) {
            // Values set in code go through text, so that they get the same range checks.
            settings.read(key, &(key.show)(&self), Origin::Code)?;
        }
        for rank in LOCAL_RANKS {
            if let (None, Some(key)) = (settings.worker_index, find("worker_index")) {
                settings.read_variable(key, rank)?;
            }
        }
        // Resolving settings a second time would repeat their warnings.
        settings.warnings.sort();
        settings.warnings.dedup();
        Ok(settings)
    }

    /// The error for a value of `key` that is well-formed but names nothing.
    pub(crate) fn reject(&self, key: &str, accepted: String) -> Error {
        let value = find(key).map(|key| (key.show)(self)).unwrap_or_default();
        bad_value(key, &value, &self.origin(key), accepted)
    }

    fn origin(&self, key: &str) -> Origin {
        self.origins.get(key).cloned().unwrap_or(Origin::Default)
    }

    fn read(&mut self, key: &Key, text: &str, origin: Origin) -> Result<()> {
        (key.read)(self, unquote(text))
            .ok_or_else(|| bad_value(key.name, text, &origin, (key.accepted)()))?;
        self.origins.insert(key.name, origin);
        Ok(())
    }

    fn variable(&mut self, name: &str) -> Result<Option<String>> {
        match env::var(name) {
            Ok(text) if unquote(&text).is_empty() => {
                self.warnings.push(format!("{name} is empty, and is ignored"));
                Ok(None)
            }
            Ok(text) => Ok(Some(text)),
            Err(env::VarError::NotPresent) => Ok(None),
            Err(env::VarError::NotUnicode(text)) => Err(Error::Setting {
                name: name.into(),
                value: text.display().to_string(),
                accepted: "UTF-8 text".into(),
            }),
        }
    }

    fn read_variable(&mut self, key: &Key, name: &str) -> Result<()> {
        match self.variable(name)? {
            Some(text) => self.read(key, &text, Origin::Variable(name.to_owned())),
            None => Ok(()),
        }
    }

    fn read_file(&mut self, path: &Path) -> Result<()> {
        let bad_file =
            |accepted| Error::Setting { name: CONFIG.into(), value: path.display().to_string(), accepted };
        let text =
            fs::read_to_string(path).map_err(|error| bad_file(format!("a readable UTF-8 file: {error}")))?;
        let table = toml::from_str(&text).map_err(|error| bad_file(format!("a TOML file: {error}")))?;
        self.read_table(table, &Origin::File(path.to_owned()))
    }

    fn read_table(&mut self, table: BTreeMap<String, toml::Value>, origin: &Origin) -> Result<()> {
        for (name, value) in table {
            match find(&name) {
                Some(key) => self.read(
                    key,
                    &value.as_str().map_or_else(|| value.to_string(), str::to_owned),
                    origin.clone(),
                )?,
                None => self.warnings.push(format!("`{name}` in {origin} is not a setting, and is ignored")),
            }
        }
        Ok(())
    }
}

fn find(name: &str) -> Option<&'static Key> {
    let name = name.trim().to_lowercase().replace('-', "_");
    KEYS.iter().find(|key| key.name == name)
}

/// Container environment files keep the quotes that a shell would remove.
fn unquote(text: &str) -> &str {
    let text = text.trim();
    ['"', '\''].iter().find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text).trim()
}

fn bad_value(key: &str, value: &str, origin: &Origin, accepted: String) -> Error {
    let name = match origin {
        Origin::Variable(name) => name.clone(),
        _ => format!("`{key}` in {origin}"),
    };
    Error::Setting { name, value: value.to_owned(), accepted }
}

impl Serialize for Settings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(KEYS.iter().map(|key| (key.name, (key.show)(self))))
    }
}

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut settings = Self::default();
        settings
            .read_table(BTreeMap::deserialize(deserializer)?, &Origin::Code)
            .map_err(serde::de::Error::custom)?;
        Ok(settings)
    }
}
