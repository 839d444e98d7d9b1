//! One column of one block, encoded as keys for a batched dictionary lookup.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::LazyLock;

use arrow_array::Int64Array;
use foldhash::fast::RandomState;

use super::scalars::ScalarType;

/// Maximum length in bytes of a text stored inline in its key, so that lookup needs no string comparison.
const MAX_INLINE_LEN: usize = 15;

const TAG_SHIFT: u32 = 56;
const INTEGER_TAG: u64 = 16 << TAG_SHIFT;
const LONG_TEXT_TAG: u64 = 17 << TAG_SHIFT;

pub static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// A 16-byte encoding of a value. The top byte is the length of an inline text, or a tag. A long text stores
/// its hash and length in `low`, and its start offset in an external string in `high`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Key {
    pub low: u64,
    pub high: u64,
}

impl Key {
    /// Builds the key of `text`; `start` is its offset if it is too long to inline. If `text` is a slice of
    /// `buffer`, a masked 16-byte load avoids a branch on its length.
    #[inline(always)]
    pub fn from_text(text: &str, start: usize, buffer: &[u8]) -> Self {
        static MASKS: [u128; MAX_INLINE_LEN + 1] = {
            let (mut masks, mut len) = ([0; MAX_INLINE_LEN + 1], 0);
            while len <= MAX_INLINE_LEN {
                masks[len] = (1 << (8 * len)) - 1;
                len += 1;
            }
            masks
        };
        let len = text.len();
        if len > MAX_INLINE_LEN {
            return Self {
                low: HASHER.hash_one(text.as_bytes()) << 32 | len as u64,
                high: LONG_TEXT_TAG | start as u64,
            };
        }
        let offset = text.as_ptr().addr().wrapping_sub(buffer.as_ptr().addr());
        let bytes = match buffer.get(offset..).and_then(<[u8]>::first_chunk) {
            Some(&chunk) => u128::from_le_bytes(chunk) & MASKS[len],
            None => text.bytes().rfold(0, |bytes, byte| bytes << 8 | u128::from(byte)),
        };
        Self { low: bytes as u64, high: (bytes >> 64) as u64 | (len as u64) << TAG_SHIFT }
    }

    #[inline(always)]
    pub fn as_integer(self) -> Option<usize> {
        (self.high == INTEGER_TAG).then_some(self.low as usize)
    }

    /// The byte range of a long text in its external string, or `None` for other keys.
    #[inline(always)]
    pub fn span(self) -> Option<Range<usize>> {
        let start = self.high.checked_sub(LONG_TEXT_TAG)? as usize;
        Some(start..start + self.low as u32 as usize)
    }

    /// Returns this key with the offset of a long text set to `start`.
    pub fn with_start(self, start: usize) -> Self {
        Self { high: if self.span().is_some() { LONG_TEXT_TAG | start as u64 } else { self.high }, ..self }
    }

    /// Calls `callback` with the text of this key. `long_texts` is the external string that stores long
    /// texts.
    pub fn with_text<T>(self, long_texts: &str, callback: impl FnOnce(&str) -> T) -> T {
        let bytes = (u128::from(self.high) << 64 | u128::from(self.low)).to_le_bytes();
        match (self.as_integer(), self.span()) {
            (Some(number), _) => callback(itoa::Buffer::new().format(number)),
            (_, Some(span)) => callback(&long_texts[span]),
            _ => callback(str::from_utf8(&bytes[..usize::from(bytes[MAX_INLINE_LEN])]).unwrap_or_default()),
        }
    }
}

/// Keys, possibly with duplicates, and the key index of each cell.
#[derive(Default)]
pub struct Batch {
    pub keys: Vec<Key>,
    /// The concatenation of all texts longer than `MAX_INLINE_LEN`.
    pub long_texts: String,
    pub key_indices: Vec<u32>,
    /// The dictionary code of each key, filled in by the lookup.
    pub codes: Vec<u32>,
    /// The cells of a typed column, which has no keys.
    pub scalar_arrays: Vec<(ScalarType, Int64Array)>,
}

impl Batch {
    /// Adds `text` and returns its key index. See [`Key::from_text`] for `buffer`.
    #[inline(always)]
    pub fn add_text(&mut self, text: &str, buffer: &[u8]) -> u32 {
        let key = Key::from_text(text, self.long_texts.len(), buffer);
        if text.len() > MAX_INLINE_LEN {
            let last_span = self
                .keys
                .last()
                .filter(|last_key| last_key.low == key.low)
                .and_then(|last_key| last_key.span());
            if last_span.is_some_and(|span| &self.long_texts[span] == text) {
                return self.keys.len() as u32 - 1;
            }
            self.long_texts.push_str(text);
        }
        self.add_key(key)
    }

    /// Like [`Batch::add_text`], for a `number` below [`super::scalars::SMALL_INTEGER_LIMIT`].
    #[inline(always)]
    pub fn add_integer(&mut self, number: u64) -> u32 {
        self.add_key(Key { low: number, high: INTEGER_TAG })
    }

    /// Adds `key` and returns its index. Consecutive duplicates, common for basket ids, are stored once.
    #[inline(always)]
    fn add_key(&mut self, key: Key) -> u32 {
        let is_repeat = self
            .keys
            .last()
            .is_some_and(|last_key| (last_key.low ^ key.low) | (last_key.high ^ key.high) == 0);
        let len = self.keys.len() + usize::from(!is_repeat);
        self.keys.push(key);
        self.keys.truncate(len);
        len as u32 - 1
    }

    /// Appends a cell with the value `text`.
    #[inline(always)]
    pub fn push_cell(&mut self, text: &str, buffer: &[u8]) {
        let key_index = self.add_text(text, buffer);
        self.key_indices.push(key_index);
    }

    /// Appends one cell per element of `texts`, without checking for consecutive duplicates.
    #[inline(always)]
    pub fn extend_cells(&mut self, texts: &[impl AsRef<str>], buffer: &[u8]) {
        let (first_index, long_texts) = (self.keys.len() as u32, &mut self.long_texts);
        self.keys.extend(texts.iter().map(AsRef::as_ref).map(
            #[inline(always)]
            |text| {
                let key = Key::from_text(text, long_texts.len(), buffer);
                if text.len() > MAX_INLINE_LEN {
                    long_texts.push_str(text);
                }
                key
            },
        ));
        self.key_indices.extend(first_index..self.keys.len() as u32);
    }

    /// Appends one cell per element of `numbers`, which are below [`super::scalars::SMALL_INTEGER_LIMIT`].
    pub fn extend_integers(&mut self, numbers: &[u32]) {
        let mut index_by_number =
            vec![u32::MAX; numbers.iter().fold(0, |max, &number| max.max(number)) as usize + 1];
        self.key_indices.extend(numbers.iter().map(|&number| {
            let key_index = &mut index_by_number[number as usize];
            if *key_index == u32::MAX {
                *key_index = self.keys.len() as u32;
                self.keys.push(Key { low: number.into(), high: INTEGER_TAG });
            }
            *key_index
        }));
    }

    pub fn clear(&mut self) {
        self.keys.clear();
        self.long_texts.clear();
        self.key_indices.clear();
        self.scalar_arrays.clear();
    }
}
