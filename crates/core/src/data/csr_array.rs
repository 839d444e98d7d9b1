//! A ragged array of `u32` in compressed sparse row layout.

use std::ops::{Index, Range};

use serde::{Deserialize, Serialize};

use crate::Result;

/// Approximate number of rows per result chunk, chosen to fit in a core's cache.
pub const CHUNK_ROWS: usize = 1 << 13;

/// A ragged array in compressed sparse row (CSR) layout, used for baskets, itemsets and rules.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CsrArray {
    values: Vec<u32>,
    /// Row `r` is `values[offsets[r]..offsets[r + 1]]`.
    offsets: Vec<usize>,
}

impl Default for CsrArray {
    fn default() -> Self {
        Self { values: Vec::new(), offsets: vec![0] }
    }
}

impl CsrArray {
    /// Builds an array from `values` and row `offsets`.
    ///
    /// # Panics
    /// If `offsets` is not sorted, or does not run from 0 to `values.len()`.
    pub fn from_parts(values: Vec<u32>, offsets: Vec<usize>) -> Self {
        assert!(offsets.first() == Some(&0) && offsets.last() == Some(&values.len()));
        assert!(offsets.is_sorted());
        Self { values, offsets }
    }

    /// Builds `row_count` rows from `(row, value)` pairs with a stable counting sort.
    pub fn from_pairs(row_count: usize, pairs: impl Iterator<Item = (u32, u32)> + Clone) -> Self {
        // The write cursor of `row` is `offsets[row + 1]`, so it ends as the start of the next row.
        let mut offsets = vec![0; row_count + 2];
        pairs.clone().for_each(|(row, _)| offsets[row as usize + 2] += 1);
        for row in 2..offsets.len() {
            offsets[row] += offsets[row - 1];
        }
        let mut values = vec![0; offsets[row_count + 1]];
        pairs.for_each(|(row, value)| {
            let cursor = &mut offsets[row as usize + 1];
            values[*cursor] = value;
            *cursor += 1;
        });
        offsets.pop();
        Self { values, offsets }
    }

    /// Returns `(values, offsets)`, the inverse of [`CsrArray::from_parts`].
    pub fn into_parts(self) -> (Vec<u32>, Vec<usize>) {
        (self.values, self.offsets)
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The concatenated values of all rows.
    #[inline]
    pub fn values(&self) -> &[u32] {
        &self.values
    }

    /// The index range of `row` in [`CsrArray::values`].
    #[inline]
    pub fn span(&self, row: usize) -> Range<usize> {
        self.offsets[row]..self.offsets[row + 1]
    }

    /// Iterates over the rows in index order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u32]> + Clone {
        self.offsets.array_windows().map(|&[start, end]| &self.values[start..end])
    }

    /// Iterates over the `(row, value)` pairs in row-major order.
    pub fn iter_pairs(&self) -> impl Iterator<Item = (u32, u32)> + Clone {
        self.iter().zip(0..).flat_map(|(values, row)| values.iter().map(move |&value| (row, value)))
    }

    /// Appends `row`.
    #[inline]
    pub fn push(&mut self, row: &[u32]) {
        self.values.extend_from_slice(row);
        self.offsets.push(self.values.len());
    }

    /// Reserves capacity for `row_count` more rows and `value_count` more values. Returns an error if the
    /// allocation fails.
    pub fn reserve(&mut self, row_count: usize, value_count: usize) -> Result<()> {
        self.offsets.try_reserve(row_count)?;
        Ok(self.values.try_reserve(value_count)?)
    }

    /// Appends the rows of `other`. Returns an error if the allocation fails.
    pub fn append(&mut self, other: &Self) -> Result<()> {
        self.reserve(other.len(), other.values.len())?;
        let base_offset = self.values.len();
        self.values.extend_from_slice(&other.values);
        self.offsets.extend(other.offsets[1..].iter().map(|offset| base_offset + offset));
        Ok(())
    }
}

impl Index<usize> for CsrArray {
    type Output = [u32];

    #[inline]
    fn index(&self, row: usize) -> &[u32] {
        &self.values[self.span(row)]
    }
}

impl<R: AsRef<[u32]>> FromIterator<R> for CsrArray {
    fn from_iter<I: IntoIterator<Item = R>>(rows: I) -> Self {
        let mut array = Self::default();
        rows.into_iter().for_each(|row| array.push(row.as_ref()));
        array
    }
}

/// Splits `sizes` into consecutive index ranges. Each range but the last sums to at least `min_batch_size`.
pub fn split_into_batches(
    sizes: impl ExactSizeIterator<Item = usize>,
    min_batch_size: usize,
) -> Vec<Range<usize>> {
    let (len, mut batches, mut start, mut batch_size) = (sizes.len(), Vec::new(), 0, 0);
    for (index, size) in sizes.enumerate() {
        batch_size += size;
        if batch_size >= min_batch_size || index + 1 == len {
            batches.push(start..index + 1);
            (start, batch_size) = (index + 1, 0);
        }
    }
    batches
}
