//! Detects a file's format from its extension or magic number, and decompresses it.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use basketry::{Error, Result};
use zip::ZipArchive;

use super::arrow::{ArrowFile, FrameSource};
use super::blocks::{self, BlockReader, ByteStream};
use super::panic_guard::{catch_decoder_panic, open_guarded};
use super::parquet::{self, ParquetSource, Partition};
use super::{arff, decode_error, delimited, get_extension, json, sas, spmf, unsupported, workbook};
use crate::columns::Source;
use crate::{Delimiter, TextEncoding};

const WORKBOOK_EXTENSIONS: [&str; 5] = ["xlsx", "xlsm", "xlsb", "xls", "ods"];
/// Number of leading bytes used for format detection.
const SNIFF_BYTES: u64 = 512;

/// The read options that determine how a file's bytes are decoded.
#[derive(Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct OpenOptions {
    pub delimiter: Option<Delimiter>,
    pub sheet: Option<String>,
    pub encoding: Option<TextEncoding>,
}

pub fn open_file(path: &Path, partition: Partition, options: &OpenOptions) -> Result<Box<dyn Source>> {
    if path == Path::new("-") {
        return open_text(None, Box::new(std::io::stdin()), "", options);
    }
    let (mut file, extension) = (File::open(path)?, get_extension(path));
    let mut prefix = Vec::new();
    file.by_ref().take(SNIFF_BYTES).read_to_end(&mut prefix)?;
    if prefix.is_empty() && extension != "jsonl" {
        return Err(Error::data("the file is empty"));
    }
    unsupported::check_file_format(&prefix, &extension)?;
    let encoding = options.encoding.map(TextEncoding::get);
    match extension.as_str() {
        _ if parquet::is_parquet(path, &prefix) => open_guarded(|| ParquetSource::open(path, partition)),
        "zip" => open_zip(path, options),
        // Many systems export delimited text with an `.xls` extension.
        extension
            if WORKBOOK_EXTENSIONS.contains(&extension)
                && (extension != "xls" || prefix.contains(&0) && !prefix.starts_with(b"\xff\xfe")) =>
        {
            open_guarded(|| {
                workbook::SheetReader::open(std::fs::read(path)?.into(), options.sheet.as_deref())
            })
        }
        extension
            if prefix.starts_with(b"ARROW1")
                || ["arrow", "arrows", "feather", "ipc"].contains(&extension) =>
        {
            let file = ArrowFile { path: path.to_owned(), is_stream: !prefix.starts_with(b"ARROW1") };
            open_guarded(|| Ok(FrameSource::new("Arrow", Arc::new(file))))
        }
        "sas7bdat" => open_guarded(|| sas::Sas7bdatReader::open(path, encoding)),
        "xpt" | "xport" => open_guarded(|| Ok(sas::TransportReader::new(path, encoding))),
        _ => {
            let inner_extension = if matches!(extension.as_str(), "gz" | "zst") {
                get_extension(&path.with_extension(""))
            } else {
                extension.clone()
            };
            let stream = decompress_stream(Box::new(Cursor::new(prefix).chain(file)), &extension)?;
            let owned_path = path.to_owned();
            let reopen = path.is_file().then(|| {
                Arc::new(move || decompress_stream(Box::new(File::open(&owned_path)?), &extension))
                    as json::ReopenFn
            });
            open_text(reopen, stream, &inner_extension, options)
        }
    }
}

fn decompress_stream(stream: ByteStream, extension: &str) -> Result<ByteStream> {
    Ok(match extension {
        "gz" => Box::new(flate2::read::MultiGzDecoder::new(stream)),
        "zst" => Box::new(zstd::Decoder::new(stream)?),
        _ => stream,
    })
}

/// Opens the single file in a zip archive, ignoring hidden files and macOS metadata.
fn open_zip(path: &Path, options: &OpenOptions) -> Result<Box<dyn Source>> {
    let (name, bytes) = catch_decoder_panic(|| {
        let to_error = |error| decode_error("a zip archive", error);
        let mut archive = ZipArchive::new(File::open(path)?).map_err(to_error)?;
        let names = archive
            .file_names()
            .map(|name| name.map(String::from))
            .collect::<Result<Vec<_>, _>>()
            .map_err(to_error)?;
        let is_data_file = |name: &&String| {
            !name.ends_with('/')
                && !name.split('/').any(|component| {
                    component.starts_with('.') && component != "." || component == "__MACOSX"
                })
        };
        let [name] = Vec::from_iter(names.iter().filter(is_data_file))[..] else {
            return Err(Error::data(
                "the zip archive must contain exactly one file: unzip it, and pass the files to read",
            ));
        };
        let (mut member, mut bytes) = (archive.by_name(name).map_err(to_error)?, Vec::new());
        bytes
            .try_reserve_exact(member.size() as usize)
            .map_err(|_| Error::limit(format!("'{name}' does not fit in memory: unzip it first")))?;
        member.read_to_end(&mut bytes)?;
        Ok((name.clone(), bytes::Bytes::from(bytes)))
    })?;
    let extension = get_extension(Path::new(&name));
    unsupported::check_file_format(&bytes[..bytes.len().min(SNIFF_BYTES as usize)], &extension)?;
    match extension.as_str() {
        extension if WORKBOOK_EXTENSIONS.contains(&extension) => {
            open_guarded(|| workbook::SheetReader::open(bytes, options.sheet.as_deref()))
        }
        "parquet" | "arrow" | "feather" | "sas7bdat" | "xpt" | "gz" | "zst" | "zip" => {
            Err(Error::data(format!("'{name}' cannot be read inside a zip archive: unzip it first")))
        }
        extension => open_text(None, Box::new(Cursor::new(bytes)), extension, options),
    }
}

/// Opens a text format. `reopen` restarts `stream` at offset 0, and is `None` if that is impossible.
fn open_text(
    reopen: Option<json::ReopenFn>,
    stream: ByteStream,
    extension: &str,
    options: &OpenOptions,
) -> Result<Box<dyn Source>> {
    let encoding = options.encoding.map(TextEncoding::get);
    let (mut stream, mut prefix) = (blocks::decode_stream(stream, encoding), Vec::new());
    stream.by_ref().take(SNIFF_BYTES).read_to_end(&mut prefix).map_err(blocks::corrupt_file_error)?;
    let is_json = matches!(extension, "jsonl" | "ndjson" | "json")
        || extension.is_empty() && json::starts_as_json(&prefix);
    let is_document = is_json && (extension == "json" || json::starts_as_array(&prefix));
    let stream = Box::new(Cursor::new(prefix).chain(stream));
    if is_json {
        let reopen = reopen
            .filter(|_| !is_document)
            .map(|reopen| Arc::new(move || Ok(blocks::decode_stream(reopen()?, encoding))) as json::ReopenFn);
        return Ok(Box::new(json::JsonSource::open(reopen, stream, is_document, encoding.is_some())?));
    }
    let mut blocks = BlockReader::new(stream, encoding.is_some())?;
    if extension == "arff" || arff::is_arff(blocks.peek_lines()) {
        return Ok(Box::new(arff::ArffSource::open(blocks)?));
    }
    let item_names = spmf::read_item_names(&mut blocks)?;
    Ok(Box::new(delimited::DelimitedSource::new(
        blocks,
        options.delimiter.map(|delimiter| delimiter.0),
        extension,
        item_names,
    )))
}
