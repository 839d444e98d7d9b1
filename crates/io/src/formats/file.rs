//! An input file that can be opened again, with a check that it has not changed.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use basketry::{Error, Result};
use serde::{Deserialize, Serialize};

use super::arrow::FrameSource;
use super::open::{OpenOptions, open_file};
use super::parquet::{self, Partition};
use crate::Input;
use crate::columns::{Column, Columns, Projection, Sample, Source};

/// The metadata by which a change to a file is detected.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileStamp {
    pub(crate) size: u64,
    modified: Option<SystemTime>,
    /// On Unix, the inode and its change time, which also detect a copy that preserves `modified`.
    inode: Option<(u64, i64, i64)>,
}

impl FileStamp {
    /// Returns `None` unless `path` is a regular file.
    pub(crate) fn read(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
        #[cfg(unix)]
        let inode = {
            use std::os::unix::fs::MetadataExt;
            Some((metadata.ino(), metadata.ctime(), metadata.ctime_nsec()))
        };
        #[cfg(not(unix))]
        let inode = None;
        Some(Self { size: metadata.len(), modified: metadata.modified().ok(), inode })
    }
}

/// One file or frame of the input.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct InputFile {
    /// A path is absolute, so that it does not depend on the working directory.
    input: Input,
    /// The name in messages: the path as it was given.
    pub name: String,
    partition: Partition,
    /// The index of the first input with the same path. The files of a directory share one.
    pub input_index: usize,
    /// `None` for a frame or a pipe.
    pub stamp: Option<FileStamp>,
}

impl InputFile {
    /// Lists the files of `inputs`, replacing each directory with the Parquet files under it.
    pub fn list_files(inputs: Vec<Input>) -> Result<Vec<Self>> {
        let mut files = Vec::new();
        for input in &inputs {
            // A path given twice gets the same index, so that its rows count as duplicate lines.
            let input_index = inputs.iter().position(|other_input| other_input == input).unwrap_or_default();
            let create_file = |name: &str, input, partition, stamp| Self {
                input,
                name: name.to_owned(),
                partition,
                input_index,
                stamp,
            };
            let paths = match input.as_path() {
                Some(path) if path.is_dir() => {
                    parquet::list_files(path).map_err(|error| error.with_context(path.display()))?
                }
                Some(path) if path != "-" => vec![(path.to_owned(), Partition::new())],
                path => {
                    let name = if path.is_some() { "standard input" } else { "the data" };
                    files.push(create_file(name, input.clone(), Partition::new(), None));
                    continue;
                }
            };
            files.extend(paths.into_iter().map(|(path, partition)| {
                let absolute_path = std::path::absolute(&path).unwrap_or_else(|_| path.clone());
                create_file(
                    &path.display().to_string(),
                    absolute_path.into(),
                    partition,
                    FileStamp::read(&path),
                )
            }));
        }
        Ok(files)
    }

    pub fn path(&self) -> Option<PathBuf> {
        self.input.as_path().map(Path::to_owned)
    }

    /// Returns the file name without its directory.
    pub fn short_name(&self) -> String {
        let name = self.input.as_path().and_then(Path::file_name).filter(|&name| name != "-");
        name.map_or(self.name.clone(), |name| name.to_string_lossy().into_owned())
    }

    pub fn is_pipe(&self) -> bool {
        self.input.as_path().is_some() && self.stamp.is_none()
    }

    /// Returns an error unless reading the file again would give the data that it had when it was listed.
    pub fn check_unchanged(&self) -> Result<()> {
        let message = match self.input.as_path() {
            _ if self.is_pipe() => {
                "these options require reading the input again, which a pipe does not allow. Save it to a file"
            }
            Some(path) if FileStamp::read(path) != self.stamp => {
                "the file changed or was deleted after it was loaded, and these options require data that was not loaded. Read it again"
            }
            _ => return Ok(()),
        };
        Err(Error::data(message).with_context(&self.name))
    }

    pub fn open(&self, options: &OpenOptions) -> Result<OpenInput> {
        let open_source = || {
            let mut source: Box<dyn Source> = match &self.input {
                Input::Path(path) => open_file(path, self.partition.clone(), options)?,
                Input::Frame(frame) => Box::new(FrameSource::new("a data frame", frame.frame.clone())),
            };
            source.read_sample().map(|sample| (source, sample))
        };
        let (source, sample) = open_source().map_err(|error| error.with_context(&self.name))?;
        Ok(OpenInput { name: self.name.clone(), path: self.path(), sample, source })
    }
}

/// An open source and its sample. Errors are prefixed with `name`.
pub(crate) struct OpenInput {
    pub name: String,
    pub path: Option<PathBuf>,
    pub sample: Sample,
    source: Box<dyn Source>,
}

impl OpenInput {
    /// Opens `input`, which must not be a directory.
    pub fn open(input: Input, options: &OpenOptions) -> Result<Self> {
        match &InputFile::list_files(vec![input])?[..] {
            [file] => file.open(options),
            _ => Err(Error::data("expected one file, but got a directory of several")),
        }
    }

    /// See [`Source::widen_schema`].
    pub fn widen_schema(&mut self) -> Result<bool> {
        let is_widened = self.source.widen_schema().map_err(|error| error.with_context(&self.name))?;
        if is_widened {
            self.sample = self.source.read_sample().map_err(|error| error.with_context(&self.name))?;
        }
        Ok(is_widened)
    }

    pub fn read(&mut self, projection: &Projection) -> Result<Columns> {
        let mut present_projection = projection.clone();
        for columns in [&mut present_projection.columns, &mut present_projection.prefetched_columns] {
            columns.retain(|&column_index| column_index != Projection::ABSENT_COLUMN);
        }
        let mut table =
            self.source.read_columns(&present_projection).map_err(|error| error.with_context(&self.name))?;
        for (output_index, column_index) in projection.iter_columns().enumerate() {
            if column_index == Projection::ABSENT_COLUMN {
                table.columns.insert(output_index, Column::from_constant("", table.row_count));
            }
        }
        table.origins.files = vec![(0, format!("{}: {}", self.name, self.sample.row_noun))];
        Ok(table)
    }
}
