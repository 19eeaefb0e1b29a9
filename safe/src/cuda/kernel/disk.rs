//! Compiled kernels on disk. Any failure to read or write counts as a cache miss, and is no error.
//!
//! An entry is a SHA-256 of the key and the rest, a line of JSON, and the image's bytes.

use super::compile::Image;
use super::source::{Digest, digest};
use crate::{Error, Result, Settings};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

const EXTENSION: &str = "cusafe-kernel";

pub(super) struct Disk {
    folder: PathBuf,
    most_bytes: u64,
}

/// The folder of the disk cache, for a caller to whom a failure to write there is an error.
pub(crate) fn writable_cache_folder(settings: &Settings) -> Result<PathBuf> {
    let reason = "CUSAFE_MAX_DISK_CACHE is 0, or there is neither a home folder nor CUSAFE_CACHE_DIR";
    let Disk { folder, .. } =
        Disk::open(settings).ok_or_else(|| Error::unavailable("the disk cache", reason))?;
    fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder)).map_err(Error::io(&folder))?;
    Ok(folder)
}

impl Disk {
    pub(super) fn open(settings: &Settings) -> Option<Self> {
        let folder = settings.cache_dir().or_else(|| Some(dirs::cache_dir()?.join("cusafe")))?;
        Some(Self { folder, most_bytes: settings.max_disk_cache() }).filter(|disk| disk.most_bytes > 0)
    }

    fn path(&self, key: &Digest) -> PathBuf {
        self.folder.join(key.map(|byte| format!("{byte:02x}")).concat()).with_extension(EXTENSION)
    }

    pub(super) fn read(&self, key: &Digest) -> Option<Image> {
        let path = self.path(key);
        let entry = fs::read(&path).ok()?;
        let (_, body) =
            entry.split_first_chunk().filter(|(checksum, body)| **checksum == digest(&(key, body)))?;
        let (header, bytes) = body.split_at(body.iter().position(|&byte| byte == b'\n')? + 1);
        let (is_cubin, names) = serde_json::from_slice(header).ok()?;
        // Eviction goes by age, so a hit makes the entry young again.
        _ = File::options().append(true).open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        Some(Image { bytes: bytes.to_vec(), is_cubin, names })
    }

    pub(super) fn write(&self, key: &Digest, image: &Image) {
        if let Err(error) = self.store(key, image).and_then(|()| self.evict()) {
            tracing::debug!("cannot write to the kernel cache in {}: {error}", self.folder.display());
        }
    }

    fn store(&self, key: &Digest, image: &Image) -> io::Result<()> {
        let body = [&serde_json::to_vec(&(image.is_cubin, &image.names))?, &b"\n"[..], &image.bytes].concat();
        fs::create_dir_all(&self.folder)?;
        // With the same extension, a file left by a killed process is evicted like any other.
        let (suffix, mut builder) = (format!(".{EXTENSION}"), tempfile::Builder::new());
        // A cache is often filled by one user and read by another, so only the umask restricts it.
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let mut file = builder.suffix(&suffix).tempfile_in(&self.folder)?;
        file.write_all(&digest(&(key, &body[..])))?;
        file.write_all(&body)?;
        file.persist(self.path(key))?;
        Ok(())
    }

    fn evict(&self) -> io::Result<()> {
        let paths = fs::read_dir(&self.folder)?.flatten().map(|entry| entry.path());
        let describe =
            |path: PathBuf| path.metadata().and_then(|file| Ok((file.modified()?, file.len(), path))).ok();
        let mut entries: Vec<_> =
            paths.filter(|path| path.extension() == Some(EXTENSION.as_ref())).filter_map(describe).collect();
        entries.sort();
        let mut kept = 0;
        for (_, bytes, path) in entries.into_iter().rev() {
            kept += bytes;
            if kept > self.most_bytes {
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}
