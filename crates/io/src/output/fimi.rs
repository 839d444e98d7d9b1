//! Writes itemsets in FIMI format, such as `a b c (12)`. Names with whitespace or quotes are written as JSON
//! strings.

use std::io::Write;

use basketry::internal::ItemsetHypercube;
use basketry::{Item, Items, Itemsets, Result};

use super::escaped::EscapedNames;
use super::table::{ColumnChunk, Table, map_chunks_ordered};
use super::text::to_json_string;

/// Text up to this length uses a fixed-width copy, which avoids a `memcpy` call.
const COPY_WIDTH: usize = 64;

struct LineBuffer<'a> {
    names: &'a EscapedNames,
    /// Only the first `len` bytes are valid. The remainder is padding for fixed-width copies.
    text: Vec<u8>,
    len: usize,
    /// Start offset of each line of the current hypercube, followed by the end offset of the last line.
    line_offsets: Vec<usize>,
    /// Offset of each base item in the first line, followed by the offset of the support count.
    item_offsets: Vec<usize>,
    suffix: Vec<u8>,
}

/// Grows `buffer` to at least `len + COPY_WIDTH` elements. Never shrinks it.
#[inline(always)]
fn ensure_padded<T: Copy + Default>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    if buffer.len() < len + COPY_WIDTH {
        buffer.resize(len + len / 8 + COPY_WIDTH, T::default());
    }
    buffer
}

impl<'a> LineBuffer<'a> {
    fn new(names: &'a EscapedNames) -> Self {
        let (line_offsets, item_offsets, suffix) = Default::default();
        Self { names, text: Vec::with_capacity(1 << 21), len: 0, line_offsets, item_offsets, suffix }
    }

    fn into_text(mut self) -> Vec<u8> {
        self.text.truncate(self.len);
        self.text
    }

    #[inline(always)]
    fn push_itemset(&mut self, itemset: &[Item], count: u32) {
        let (names, mut len) = (self.names, self.len);
        let text = ensure_padded(&mut self.text, len + itemset.len() * names.max_name_len + COPY_WIDTH);
        for (item_offset, &item) in
            ensure_padded(&mut self.item_offsets, itemset.len()).iter_mut().zip(itemset)
        {
            (*item_offset, len) = (len, len + names.write_name(item, &mut text[len..]));
        }
        let digit_count = count.checked_ilog10().unwrap_or(0) as usize + 1;
        text[len] = b'(';
        text[len + 1..][..digit_count].iter_mut().rfold(count, |quotient, digit| {
            *digit = b'0' + (quotient % 10) as u8;
            quotient / 10
        });
        text[len + 1 + digit_count..][..2].copy_from_slice(b")\n");
        (self.item_offsets[itemset.len()], self.len) = (len, len + digit_count + 3);
    }

    /// Each perfect extension doubles the number of lines. It sorts after the previous extensions, so each
    /// new line is a prefix of an existing line followed by a common suffix.
    fn push_hypercube(
        &mut self,
        ItemsetHypercube { base_items, perfect_extensions, count, .. }: ItemsetHypercube,
    ) {
        self.push_itemset(base_items, count);
        let Self { names, text, line_offsets, item_offsets, suffix, .. } = self;
        let mut len = self.len;
        ensure_padded(line_offsets, 1 << perfect_extensions.len())[..2]
            .copy_from_slice(&[item_offsets[0], len]);
        for (extension_index, &item) in perfect_extensions.iter().enumerate() {
            let tail_range = item_offsets[base_items.iter().filter(|&&base_item| base_item < item).count()]
                ..line_offsets[1];
            let suffix = ensure_padded(suffix, names.max_name_len + tail_range.len() + COPY_WIDTH);
            let (line_count, name_len) = (1 << extension_index, names.write_name(item, suffix));
            let suffix_len = name_len + tail_range.len();
            suffix[name_len..suffix_len].copy_from_slice(&text[tail_range.clone()]);
            let text = ensure_padded(text, 2 * len - line_offsets[0] + line_count * name_len);
            let (old_offsets, new_offsets) = line_offsets.split_at_mut(line_count + 1);
            for (line, end) in old_offsets.windows(2).zip(new_offsets) {
                let prefix_len = line[1] - line[0] - tail_range.len();
                if prefix_len.max(suffix_len) <= COPY_WIDTH {
                    text.copy_within(line[0]..line[0] + COPY_WIDTH, len);
                    text[len + prefix_len..][..COPY_WIDTH].copy_from_slice(&suffix[..COPY_WIDTH]);
                } else {
                    text.copy_within(line[0]..line[0] + prefix_len, len);
                    text[len + prefix_len..][..suffix_len].copy_from_slice(&suffix[..suffix_len]);
                }
                len += prefix_len + suffix_len;
                *end = len;
            }
        }
        self.len = len;
    }
}

/// Each name is followed by a space.
fn escape_names(items: &Items) -> EscapedNames {
    let needs_quotes = |name: &str| {
        name.contains(|character: char| {
            character.is_whitespace() || character.is_control() || character == '"'
        })
    };
    EscapedNames::new(items.names(), |name| {
        (if needs_quotes(name) { to_json_string(name) } else { name.to_owned() } + " ").into()
    })
}

/// Writes a `table` whose columns are the codes of `items`, and then the count.
pub fn write_fimi_table(table: &Table, items: &Items, writer: &mut (dyn Write + Send)) -> Result<()> {
    let names = &escape_names(items);
    let item_column_count = table.fields.iter().take_while(|field| field.list_name.is_some()).count();
    let encode_chunk = |columns: Vec<ColumnChunk>| {
        let mut buffer = LineBuffer::new(names);
        for (row, &count) in columns[item_column_count].numbers().iter().enumerate() {
            let codes = columns[..item_column_count].iter().map(|column| column.codes()[row]);
            buffer
                .push_itemset(&Vec::from_iter(codes.filter(|&code| code != ColumnChunk::NULL)), count as u32);
        }
        Ok(buffer.into_text())
    };
    table.encode_chunks(encode_chunk, |text| Ok(writer.write_all(&text)?))
}

pub fn write_fimi(itemsets: &Itemsets, writer: &mut (dyn Write + Send)) -> Result<()> {
    let names = &escape_names(itemsets.items());
    let encode_chunk = |chunk_index| {
        let mut buffer = LineBuffer::new(names);
        itemsets.visit_hypercubes(chunk_index, |hypercube| {
            match hypercube.is_complete() && !hypercube.perfect_extensions.is_empty() {
                true => buffer.push_hypercube(hypercube),
                false => hypercube.for_each_itemset(|itemset| buffer.push_itemset(itemset, hypercube.count)),
            }
        });
        Ok(buffer.into_text())
    };
    map_chunks_ordered(itemsets.chunk_count(), 1, encode_chunk, |text| Ok(writer.write_all(&text)?))
}
