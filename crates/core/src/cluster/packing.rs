//! Binary serialization of itemsets for the shuffle.

use super::CountedItemsets;
use crate::Result;

impl CountedItemsets {
    /// Encodes each itemset as varints (7 bits per byte): its count, its length, then its items.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (set, count) in self.iter() {
            for mut number in [count, set.len() as u32].into_iter().chain(set.iter().copied()) {
                while number >= 0x80 {
                    bytes.push(number as u8 | 0x80);
                    number >>= 7;
                }
                bytes.push(number as u8);
            }
        }
        bytes
    }

    /// Decodes and concatenates `buffers` produced by [`CountedItemsets::to_bytes`].
    pub fn from_bytes<'a>(buffers: impl IntoIterator<Item = &'a [u8]>) -> Result<Self> {
        let (mut itemsets, mut set) = (Self::default(), Vec::new());
        for buffer in buffers {
            itemsets.sets.reserve(buffer.len() / 3, buffer.len())?;
            let decode_varint =
                |bytes: &[u8]| bytes.iter().rfold(0, |number, byte| number << 7 | u32::from(byte & 0x7f));
            let mut numbers = buffer.split_inclusive(|&byte| byte < 0x80).map(decode_varint);
            while let (Some(count), Some(len)) = (numbers.next(), numbers.next()) {
                set.clear();
                set.extend(numbers.by_ref().take(len as usize));
                itemsets.push(&set, count);
            }
        }
        Ok(itemsets)
    }
}
