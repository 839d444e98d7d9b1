//! What can be read: a path or a data frame.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::ArrowError;
use basketry::options::{ArgValue, ValueType};
use basketry::{Error, Result};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

/// A stream of Arrow record batches.
pub type Batches = Box<dyn RecordBatchReader + Send>;

/// A table that exports its columns as Arrow, such as a data frame. Its data must not change, because a column
/// is read on first use.
pub trait Frame: Send + Sync {
    /// Returns all columns of at least the first `row_count` rows, or all rows if there are fewer.
    fn read_head(&self, row_count: usize) -> Result<Batches>;

    /// Returns all rows of `columns`, a list of ascending column indices.
    fn select_columns(&self, columns: &[usize]) -> Result<Batches>;
}

fn to_error(error: ArrowError) -> Error {
    Error::data(format!("cannot be read as a table: {error}")).with_source(error)
}

impl Frame for RecordBatch {
    fn read_head(&self, _row_count: usize) -> Result<Batches> {
        Ok(Box::new(RecordBatchIterator::new([Ok(self.clone())], self.schema())))
    }

    fn select_columns(&self, columns: &[usize]) -> Result<Batches> {
        self.project(columns).map_err(to_error)?.read_head(usize::MAX)
    }
}

/// A frame in the Arrow IPC stream format.
struct EncodedFrame(bytes::Bytes);

impl EncodedFrame {
    fn open_batches(&self, columns: Option<Vec<usize>>) -> Result<Batches> {
        Ok(Box::new(StreamReader::try_new(std::io::Cursor::new(self.0.clone()), columns).map_err(to_error)?))
    }
}

impl Frame for EncodedFrame {
    fn read_head(&self, _row_count: usize) -> Result<Batches> {
        self.open_batches(None)
    }

    fn select_columns(&self, columns: &[usize]) -> Result<Batches> {
        self.open_batches(Some(columns.to_vec()))
    }
}

/// A [`Frame`] with an identity, which its clones and its serialized form share.
#[derive(Clone)]
pub struct SharedFrame {
    id: u64,
    pub(crate) frame: Arc<dyn Frame>,
}

impl SharedFrame {
    fn encode_ipc(&self) -> Result<Vec<u8>> {
        let column_count = self.frame.read_head(0)?.schema().fields().len();
        let mut batches = self.frame.select_columns(&Vec::from_iter(0..column_count))?;
        let mut writer = StreamWriter::try_new(Vec::new(), &batches.schema()).map_err(to_error)?;
        batches
            .try_for_each(|batch| writer.write(&batch?))
            .and_then(|()| writer.into_inner())
            .map_err(to_error)
    }
}

impl PartialEq for SharedFrame {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl fmt::Debug for SharedFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "frame {:x}", self.id)
    }
}

impl Serialize for SharedFrame {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.id, self.encode_ipc().map_err(ser::Error::custom)?).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for SharedFrame {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (id, bytes) = <(u64, Vec<u8>)>::deserialize(deserializer)?;
        let frame = EncodedFrame(bytes.into());
        frame.read_head(0).map_err(de::Error::custom)?;
        Ok(Self { id, frame: Arc::new(frame) })
    }
}

/// An input to read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Input {
    /// A file, a directory of Parquet files, or `-` for standard input.
    Path(PathBuf),
    /// A data frame. See [`Input::from_frame`].
    Frame(SharedFrame),
}

impl Input {
    /// Wraps a data frame, such as an Arrow `RecordBatch`.
    pub fn from_frame(frame: impl Frame + 'static) -> Self {
        Self::Frame(SharedFrame { id: RandomState::new().hash_one(()), frame: Arc::new(frame) })
    }

    /// The path, or `None` for a frame.
    pub fn as_path(&self) -> Option<&Path> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }
}

impl<P: AsRef<Path>> From<P> for Input {
    fn from(path: P) -> Self {
        Self::Path(path.as_ref().to_owned())
    }
}

impl ArgValue for Input {
    const TYPE: ValueType = ValueType::Table;

    fn from_arg(arg: &OsStr) -> Result<Self> {
        Ok(arg.into())
    }

    fn to_arg(&self) -> OsString {
        self.as_path().map_or("(frame)".into(), Into::into)
    }
}
