//! Atomic file output: writes a temporary file in the target directory and renames it, so a failure leaves
//! existing files intact.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use basketry::internal::job;
use basketry::{Error, Result};
use same_file::Handle;
use tempfile::NamedTempFile;

static TEMP_PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn lock_temp_paths() -> MutexGuard<'static, Vec<PathBuf>> {
    TEMP_PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Deletes all temporary files and blocks the creation of new ones. Call it before exiting without unwinding.
pub fn remove_temp_files() {
    let paths = lock_temp_paths();
    paths.iter().for_each(|path| _ = std::fs::remove_file(path));
    std::mem::forget(paths);
}

/// A temporary file that replaces `target` on success.
struct AtomicFile {
    file: Option<NamedTempFile>,
    path: PathBuf,
    target: PathBuf,
}

impl AtomicFile {
    fn new(target: &Path) -> std::io::Result<Self> {
        // Resolve symbolic links, so that the link's target is replaced.
        let target = target.canonicalize().unwrap_or_else(|_| target.to_owned());
        let target_metadata = target.metadata().ok();
        if target_metadata.as_ref().is_some_and(|target_metadata| !target_metadata.is_file()) {
            return Err(std::io::Error::other("the path is not a regular file"));
        }
        let directory =
            target.parent().filter(|directory| !directory.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut paths = lock_temp_paths();
        // `File::create_new` gives the file the default permissions.
        let file = tempfile::Builder::new()
            .prefix(".basketry-")
            .make_in(directory, |path| std::fs::File::create_new(path))?;
        target_metadata
            .map(|target_metadata| file.as_file().set_permissions(target_metadata.permissions()))
            .transpose()?;
        paths.push(file.path().to_owned());
        Ok(Self { path: file.path().to_owned(), file: Some(file), target })
    }
}

impl Drop for AtomicFile {
    fn drop(&mut self) {
        self.file = None;
        lock_temp_paths().retain(|path| *path != self.path);
    }
}

fn with_write_context(path: &Path) -> impl Fn(Error) -> Error {
    move |error| error.with_context(format_args!("cannot write {}", path.display()))
}

/// Returns an error if `output` is one of `inputs` or is not writable. Called before the analysis starts.
pub fn check_output(output: &Path, inputs: &[PathBuf]) -> Result<()> {
    // Open only regular files: opening a named pipe blocks until it has a writer.
    let open_handle = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok()).flatten();
    let open_input_handle =
        |input: &PathBuf| if input == "-" { Handle::stdin().ok() } else { open_handle(input) };
    if open_handle(output)
        .is_some_and(|output| inputs.iter().filter_map(open_input_handle).any(|input| input == output))
    {
        return Err(Error::usage(format!("{} is also an input, and would be overwritten", output.display())));
    }
    // On Windows, a file that a spreadsheet application has open cannot be replaced.
    if cfg!(windows) && output.is_file() {
        std::fs::OpenOptions::new()
            .write(true)
            .open(output)
            .map_err(|error| with_write_context(output)(error.into()))?;
    }
    AtomicFile::new(output).map(drop).map_err(|error| with_write_context(output)(error.into()))
}

/// Calls `write_contents` for each of `paths`, and renames the temporary files only after all writes succeed.
pub fn write_atomically(
    paths: &[impl AsRef<Path>],
    write_contents: impl Fn(&Path, &mut (dyn Write + Send)) -> Result<()>,
) -> Result<()> {
    let write_temp_file = |path: &Path| {
        let mut atomic_file = AtomicFile::new(path)?;
        if let Some(file) = &mut atomic_file.file {
            let mut writer = BufWriter::new(file.as_file_mut());
            write_contents(path, &mut writer)?;
            writer.flush()?;
        }
        Ok(atomic_file)
    };
    let atomic_files = paths
        .iter()
        .map(|path| write_temp_file(path.as_ref()).map_err(with_write_context(path.as_ref())))
        .collect::<Result<Vec<_>>>()?;
    job::advance_progress(0)?;
    for mut atomic_file in atomic_files {
        let persist_result =
            atomic_file.file.take().map(|file| file.persist(&atomic_file.target)).transpose();
        persist_result.map_err(|error| with_write_context(&atomic_file.target)(error.error.into()))?;
    }
    Ok(())
}
