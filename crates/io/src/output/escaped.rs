//! Pre-escaped names for the writers. Each name is escaped once, regardless of its row count.

use std::borrow::Cow;

use basketry::Names;

/// A fixed-width copy compiles to a few move instructions, whereas a variable-width copy calls `memcpy`.
const LARGE_COPY_WIDTH: usize = 48;
const SMALL_COPY_WIDTH: usize = 16;

pub struct EscapedNames {
    bytes: Vec<u8>,
    /// The first entry is an empty name, for [`ColumnChunk::NULL`](super::ColumnChunk::NULL).
    offsets: Vec<usize>,
    /// Length of the longest name, in bytes.
    pub max_name_len: usize,
}

impl EscapedNames {
    pub fn new<'a>(names: &'a Names, escape: impl Fn(&'a str) -> Cow<'a, str>) -> Self {
        let (mut bytes, mut offsets) = (Vec::new(), vec![0, 0]);
        for name in names.iter() {
            bytes.extend(escape(name).as_bytes());
            offsets.push(bytes.len());
        }
        bytes.extend([0; LARGE_COPY_WIDTH]);
        Self {
            max_name_len: offsets.array_windows().map(|[start, end]| end - start).max().unwrap_or(0),
            bytes,
            offsets,
        }
    }

    /// Returns the buffer from the start of the name for `code`, and the name's length.
    #[inline(always)]
    fn get(&self, code: u32) -> (&[u8], usize) {
        let offsets = &self.offsets[code.wrapping_add(1) as usize..][..2];
        (&self.bytes[offsets[0]..], offsets[1] - offsets[0])
    }

    #[inline(always)]
    pub fn append_name(&self, code: u32, output: &mut Vec<u8>) {
        let (bytes, len) = self.get(code);
        if len > LARGE_COPY_WIDTH {
            return output.extend_from_slice(&bytes[..len]);
        }
        let end = output.len() + len;
        if self.max_name_len <= SMALL_COPY_WIDTH {
            output.extend_from_slice(&bytes[..SMALL_COPY_WIDTH])
        } else {
            output.extend_from_slice(&bytes[..LARGE_COPY_WIDTH])
        }
        output.truncate(end);
    }

    /// Writes the name for `code` at the start of `output` and returns its length. Later bytes may be
    /// overwritten.
    #[inline(always)]
    pub fn write_name(&self, code: u32, output: &mut [u8]) -> usize {
        let (bytes, len) = self.get(code);
        match (output.first_chunk_mut::<LARGE_COPY_WIDTH>(), bytes.first_chunk::<LARGE_COPY_WIDTH>()) {
            (Some(output), Some(source)) if self.max_name_len <= SMALL_COPY_WIDTH => {
                output[..SMALL_COPY_WIDTH].copy_from_slice(&source[..SMALL_COPY_WIDTH])
            }
            (Some(output), Some(source)) if len <= LARGE_COPY_WIDTH => *output = *source,
            _ => output[..len].copy_from_slice(&bytes[..len]),
        }
        len
    }
}
