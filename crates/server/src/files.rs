//! The files that the app may read, each under a number: those given at launch, the examples and the uploads.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use axum::body::Body;
use axum::http::StatusCode;
use basketry::Result;
use basketry_analysis::Input;
use futures_util::StreamExt;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;

use crate::error::HttpError;

pub const MAX_UPLOAD_BYTES: u64 = 2 << 30;
/// The limit on all uploads of one run together.
const MAX_TOTAL_BYTES: u64 = 4 * MAX_UPLOAD_BYTES;
const MAX_NAME_BYTES: usize = 255;

#[derive(Clone)]
pub struct FileEntry {
    /// The name in the page and in the commands that it shows.
    pub name: String,
    pub input: Input,
}

pub struct FileRegistry {
    directory: TempDir,
    entries: Mutex<Vec<FileEntry>>,
    uploaded_bytes: AtomicU64,
}

/// The bytes of an unfinished upload, which no longer count if it is dropped.
struct Reservation<'a> {
    total_bytes: &'a AtomicU64,
    byte_count: u64,
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.total_bytes.fetch_sub(self.byte_count, Relaxed);
    }
}

fn build_size_error(limit_name: &str, limit: u64) -> HttpError {
    let message = format!(
        "{limit_name} is limited to {} GB. Start the app with the file instead: basketry ui FILE",
        limit >> 30
    );
    HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, message)
}

impl FileRegistry {
    pub fn new() -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        Ok(Self {
            directory: builder.prefix("basketry-").tempdir()?,
            entries: Mutex::default(),
            uploaded_bytes: AtomicU64::new(0),
        })
    }

    fn lock_entries(&self) -> MutexGuard<'_, Vec<FileEntry>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Registers `input`, and returns its id.
    pub fn add_input(&self, name: String, input: Input) -> String {
        let mut entries = self.lock_entries();
        entries.push(FileEntry { name, input });
        (entries.len() - 1).to_string()
    }

    pub fn add_example(&self, name: &str, content: &[u8]) -> Result<String> {
        let path = self.directory.path().join(name);
        std::fs::write(&path, content)?;
        Ok(self.add_input(format!("examples/{name}"), path.into()))
    }

    pub fn find_entry(&self, id: &str) -> Result<FileEntry, HttpError> {
        let entry = id.parse::<usize>().ok().and_then(|index| self.lock_entries().get(index).cloned());
        entry.ok_or_else(|| {
            HttpError::bad_request("a file must be given by the id of one that is open in the app")
        })
    }

    /// The name of each file, by id.
    pub fn list_names(&self) -> Vec<String> {
        self.lock_entries().iter().map(|entry| entry.name.clone()).collect()
    }

    /// Streams `body` to a directory of its own, and returns its id. `name` gives the format and the title of results.
    pub async fn add_upload(
        &self,
        name: &str,
        declared_size: Option<u64>,
        body: Body,
    ) -> Result<String, HttpError> {
        let is_plain_name = Path::new(name).file_name().is_some_and(|file_name| file_name == name)
            && name.len() <= MAX_NAME_BYTES
            && !name.contains(|character: char| {
                character.is_control() || character == '\\' || cfg!(windows) && character == ':'
            });
        if !is_plain_name {
            return Err(HttpError::bad_request("name must be a file name with no directory"));
        }
        if declared_size.is_some_and(|size| size > MAX_UPLOAD_BYTES) {
            return Err(build_size_error("an upload", MAX_UPLOAD_BYTES));
        }
        let directory = tempfile::tempdir_in(self.directory.path())?;
        let path: PathBuf = directory.path().join(name);
        let (mut file, mut chunks) = (tokio::fs::File::create_new(&path).await?, body.into_data_stream());
        let mut reservation = Reservation { total_bytes: &self.uploaded_bytes, byte_count: 0 };
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| HttpError::bad_request("the upload was interrupted"))?;
            reservation.byte_count += chunk.len() as u64;
            if self.uploaded_bytes.fetch_add(chunk.len() as u64, Relaxed) + chunk.len() as u64
                > MAX_TOTAL_BYTES
            {
                return Err(build_size_error("the total of the uploads", MAX_TOTAL_BYTES));
            }
            if reservation.byte_count > MAX_UPLOAD_BYTES {
                return Err(build_size_error("an upload", MAX_UPLOAD_BYTES));
            }
            file.write_all(&chunk).await?;
        }
        file.flush().await?;
        (reservation.byte_count, _) = (0, directory.keep());
        Ok(self.add_input(name.to_owned(), path.into()))
    }

    /// Replaces the temporary path of each upload in `message` with its name.
    pub fn replace_paths(&self, message: &str) -> String {
        self.lock_entries().iter().fold(message.to_owned(), |message, entry| match entry.input.as_path() {
            Some(path) => message.replace(&*path.to_string_lossy(), &entry.name),
            None => message,
        })
    }

    /// Removes the uploads now, since a query that is still ending may keep the registry alive.
    pub fn remove_directory(&self) {
        _ = std::fs::remove_dir_all(self.directory.path());
    }
}
