//! Splits a text stream into blocks of complete records, which can be parsed in parallel.

use std::io::Read;

use basketry::internal::check_limit;
use basketry::{Error, Result};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr, memchr_iter};

use crate::columns::MIN_SAMPLE_ROWS;

const BLOCK_BYTES: usize = 1 << 18;
const MAX_SAMPLE_BYTES: usize = 8 << 20;
const MAX_STRAY_NULS: usize = 100;
/// Maximum size of a line, or of a record with quoted line breaks.
pub const MAX_LINE_BYTES: usize = 64 << 20;

pub type ByteStream = Box<dyn Read + Send>;

/// Transcodes `stream` to UTF-8, using its byte-order mark or else `encoding`.
pub fn decode_stream(stream: ByteStream, encoding: Option<&'static Encoding>) -> ByteStream {
    Box::new(
        DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .utf8_passthru(true)
            .strip_bom(true)
            .bom_override(true)
            .build(stream),
    )
}

pub fn corrupt_file_error(error: std::io::Error) -> Error {
    Error::data(format!("the file is truncated, corrupt or does not match its extension: {error}"))
}

pub struct BlockReader {
    stream: ByteStream,
    /// Bytes read from `stream` but not yet returned in a block.
    pending: Vec<u8>,
    is_eof: bool,
    line_number: u64,
    is_transcoded: bool,
}

pub struct Block {
    bytes: Vec<u8>,
    pub first_line: u64,
    is_transcoded: bool,
}

impl BlockReader {
    pub fn new(stream: ByteStream, is_transcoded: bool) -> Result<Self> {
        let mut reader = Self { stream, pending: Vec::new(), is_eof: false, line_number: 1, is_transcoded };
        reader.fill_buffer().map(|()| reader)
    }

    fn fill_buffer(&mut self) -> Result<()> {
        // Buffer enough complete lines for a sample.
        let min_line_count =
            |byte_count: usize| if byte_count < MAX_SAMPLE_BYTES { MIN_SAMPLE_ROWS } else { 3 };
        while !self.is_eof
            && (self.pending.len() < BLOCK_BYTES
                || count_line_endings(&self.pending) < min_line_count(self.pending.len()))
        {
            self.read_chunk()?;
        }
        let complete_len = if self.is_eof { self.pending.len() } else { find_last_line_end(&self.pending) };
        validate_text(&self.pending[..complete_len], self.line_number, self.is_transcoded)?;
        Ok(())
    }

    /// Returns the complete lines in the buffer without consuming them.
    pub fn peek_lines(&self) -> &str {
        let complete_len = if self.is_eof { self.pending.len() } else { find_last_line_end(&self.pending) };
        simdutf8::basic::from_utf8(&self.pending[..complete_len]).unwrap_or_default()
    }

    /// Line number of the first buffered line.
    pub fn line_number(&self) -> u64 {
        self.line_number
    }

    /// Consumes leading lines while `predicate` returns true.
    pub fn consume_lines_while(&mut self, mut predicate: impl FnMut(&str) -> bool) -> Result<()> {
        loop {
            let (consumed_len, buffered_len) = (
                self.peek_lines()
                    .split_inclusive('\n')
                    .take_while(|line| predicate(line.trim()))
                    .map(str::len)
                    .sum(),
                self.peek_lines().len(),
            );
            self.line_number += count_line_endings(&self.pending[..consumed_len]) as u64;
            self.pending.drain(..consumed_len);
            self.fill_buffer()?;
            if consumed_len < buffered_len || self.pending.is_empty() {
                return Ok(());
            }
        }
    }

    /// Whether [`BlockReader::peek_lines`] returns all the remaining text.
    pub fn is_fully_buffered(&self) -> bool {
        self.is_eof
    }

    fn read_chunk(&mut self) -> Result<()> {
        check_limit("bytes in one line or quoted cell", self.pending.len(), MAX_LINE_BYTES)
            .map_err(|error| error.with_context(format_args!("line {}", self.line_number)))?;
        let read_len = BLOCK_BYTES.max(self.pending.len());
        let start = self.pending.len();
        self.pending.reserve(read_len);
        let read_result = self.stream.by_ref().take(read_len as u64).read_to_end(&mut self.pending);
        self.is_eof = read_result.map_err(corrupt_file_error)? < read_len;
        // Point-of-sale exports can contain isolated NUL bytes, which are removed. Dense NULs indicate binary
        // data.
        let nul_offsets = Vec::from_iter(memchr_iter(0, &self.pending[start..]).take(MAX_STRAY_NULS));
        if (1..MAX_STRAY_NULS).contains(&nul_offsets.len())
            && nul_offsets.array_windows().all(|[offset, next_offset]| next_offset - offset > 4)
        {
            self.pending.retain(|&byte| byte != 0);
        }
        Ok(())
    }

    /// Iterates over the blocks. `find_boundary` returns the length of the prefix that consists of complete
    /// records.
    pub fn split_blocks(
        &mut self,
        find_boundary: impl Fn(&[u8]) -> usize + Send,
    ) -> impl Iterator<Item = Result<Block>> + Send {
        std::iter::from_fn(move || {
            loop {
                let len = if self.is_eof { self.pending.len() } else { find_boundary(&self.pending) };
                if len > 0 {
                    let remainder = self.pending.split_off(len);
                    let (bytes, first_line) =
                        (std::mem::replace(&mut self.pending, remainder), self.line_number);
                    self.line_number += count_line_endings(&bytes) as u64;
                    return Some(Ok(Block { bytes, first_line, is_transcoded: self.is_transcoded }));
                }
                if self.is_eof {
                    return None;
                }
                if let Err(error) = self.read_chunk() {
                    (self.is_eof, self.pending) = (true, Vec::new());
                    return Some(Err(error));
                }
            }
        })
    }
}

impl Block {
    pub fn as_text(&self) -> Result<&str> {
        validate_text(&self.bytes, self.first_line, self.is_transcoded)
    }
}

pub fn validate_text(bytes: &[u8], first_line: u64, is_transcoded: bool) -> Result<&str> {
    let build_error = |offset: usize, message: &str| {
        Error::data(message)
            .with_context(format_args!("line {}", first_line + count_line_endings(&bytes[..offset]) as u64))
    };
    if let Some(offset) = memchr(0, bytes) {
        return Err(build_error(
            offset,
            "the file is not text (it contains NUL bytes). Use the extension of its format, or set ⟦encoding⟧, such as utf-16le",
        ));
    }
    let text = simdutf8::compat::from_utf8(bytes).map_err(|error| {
        build_error(
            error.valid_up_to(),
            &format!("the text is not UTF-8: set ⟦encoding⟧, such as {}", crate::option_values::ENCODINGS),
        )
    })?;
    match is_transcoded.then(|| text.find(char::REPLACEMENT_CHARACTER)).flatten() {
        Some(offset) => {
            Err(build_error(offset, "the text contains bytes that are invalid in the specified ⟦encoding⟧"))
        }
        None => Ok(text),
    }
}

/// Counts the LF, CRLF and CR line endings in `bytes`.
pub fn count_line_endings(bytes: &[u8]) -> usize {
    let bare_carriage_returns =
        memchr_iter(b'\r', bytes).filter(|&offset| bytes.get(offset + 1) != Some(&b'\n'));
    memchr_iter(b'\n', bytes).count() + bare_carriage_returns.count()
}

/// Returns the offset just past the last line ending in `bytes`. A trailing CR is ignored, because it may be
/// part of a CRLF.
pub fn find_last_line_end(bytes: &[u8]) -> usize {
    memchr::memrchr2(b'\n', b'\r', bytes.trim_suffix(b"\r")).map_or(0, |offset| offset + 1)
}
