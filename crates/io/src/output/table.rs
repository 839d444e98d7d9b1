//! The tabular result representation that all writers consume.

use std::sync::Arc;

use arrow_buffer::BooleanBuffer;
use basketry::internal::job;
use basketry::{Item, Items, MISSING_LABEL, MeasureKind, Names, Result};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};
use rayon::prelude::*;

/// Dictionary that maps a column's codes to strings.
#[derive(Debug, Default)]
pub struct Vocabulary {
    /// Names, indexed by code.
    pub names: Names,
    /// The names were integers in the input, and typed formats write them as integers.
    pub is_integer: bool,
    /// For labelled items: the data types of the labels and of the display names.
    labels: Option<[DataType; 2]>,
    /// The codes in sort order, if that is not derived from `names`.
    pub(super) sort_order: Option<Vec<u32>>,
}

impl Vocabulary {
    /// Parses the names as integers if `is_integer` is set.
    pub(crate) fn as_integers(&self) -> Option<Vec<i64>> {
        // Append a placeholder for null cells.
        self.is_integer.then(|| self.names.iter().chain(["0"]).map(|name| name.parse().ok()).collect())?
    }
}

/// The data type of a column.
#[derive(Clone, Debug)]
pub enum DataType {
    /// Dictionary-encoded strings.
    Text(Arc<Vocabulary>),
    /// Numeric values. Booleans are stored as 0 or 1.
    Number(MeasureKind),
}

impl DataType {
    /// Creates a text type over `names`. `is_integer` indicates that they were integers in the input.
    pub fn from_names(names: Names, is_integer: bool) -> Self {
        // `is_integer` was inferred from a sample, so verify it on all names.
        let is_canonical_integer =
            |name: &str| name.parse::<i64>().is_ok_and(|number| itoa::Buffer::new().format(number) == name);
        Self::Text(Arc::new(Vocabulary {
            is_integer: is_integer && names.iter().all(is_canonical_integer),
            names,
            labels: None,
            sort_order: None,
        }))
    }

    /// Sets the order in which the codes of a newly created text type sort.
    pub fn with_sort_order(mut self, codes: impl IntoIterator<Item = u32>) -> Self {
        if let Self::Text(vocabulary) = &mut self
            && let Some(vocabulary) = Arc::get_mut(vocabulary)
        {
            vocabulary.sort_order = Some(codes.into_iter().collect());
        }
        self
    }

    /// Creates a text type over the names of `items`, followed by `extra_names`.
    pub fn from_items<'a>(items: &'a Items, extra_names: impl Iterator<Item = &'a str> + Clone) -> Self {
        let collect_names = |get_name: &dyn Fn(Item) -> String| {
            (0..items.len() as Item).map(get_name).chain(extra_names.clone().map(str::to_owned)).collect()
        };
        let mut data_type = Self::from_names(
            items.names().iter().chain(extra_names.clone()).collect(),
            items.has_integer_names,
        );
        if let (Self::Text(vocabulary), Some(labels)) = (&mut data_type, &items.labels)
            && let Some(vocabulary) = Arc::get_mut(vocabulary)
        {
            let get_label = |item| labels.get(item).unwrap_or(MISSING_LABEL).to_owned();
            vocabulary.labels = Some(
                [collect_names(&get_label), collect_names(&|item| items.display_name(item))]
                    .map(|names| Self::from_names(names, false)),
            );
        }
        // Item ids ascend in name order, with categories last.
        if extra_names.count() == 0 { data_type.with_sort_order(0..items.len() as u32) } else { data_type }
    }

    /// The type of the display names of labelled items, or else this type.
    pub fn to_display_type(&self) -> &Self {
        self.labels().map_or(self, |labels| &labels[1])
    }

    fn labels(&self) -> Option<&[Self; 2]> {
        if let Self::Text(vocabulary) = self { vocabulary.labels.as_ref() } else { None }
    }
}

/// A column's name and data type.
#[derive(Clone, Debug)]
pub struct Field {
    /// The column name.
    pub name: String,
    /// The column's data type.
    pub data_type: DataType,
    /// The list, such as `lhs`, of which this column is one element.
    pub list_name: Option<&'static str>,
}

impl Field {
    /// Creates a field that does not belong to a list.
    pub fn new(name: impl Into<String>, data_type: DataType) -> Self {
        Self { name: name.into(), data_type, list_name: None }
    }
}

/// A contiguous range of rows of one column.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub enum ColumnChunk {
    /// Dictionary codes of a text column. [`ColumnChunk::NULL`] represents null.
    Codes(Vec<u32>),
    /// Values of a numeric column. NaN represents null.
    Numbers(Vec<f64>),
}

impl ColumnChunk {
    /// The code of a null cell.
    pub const NULL: u32 = u32::MAX;

    /// Creates a text column from `codes` into `names`, in which an empty name is null.
    pub fn from_text_codes(names: &Names, codes: &[u32]) -> Self {
        let to_code = |&code: &u32| if names[code as usize].is_empty() { Self::NULL } else { code };
        Self::Codes(codes.iter().map(to_code).collect())
    }

    /// The codes, or an empty slice for a numeric column.
    pub fn codes(&self) -> &[u32] {
        if let Self::Codes(codes) = self { codes } else { &[] }
    }

    /// The values, or an empty slice for a text column.
    pub fn numbers(&self) -> &[f64] {
        if let Self::Numbers(numbers) = self { numbers } else { &[] }
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.codes().len() + self.numbers().len()
    }

    /// Builds the validity bitmap: one set bit per non-null cell.
    pub(crate) fn build_validity(&self) -> BooleanBuffer {
        match self {
            Self::Codes(codes) => pack_bits(codes, |code| code != Self::NULL),
            Self::Numbers(numbers) => pack_bits(numbers, |number| !number.is_nan()),
        }
    }
}

/// Packs Booleans stored as 0 or 1 into a bitmap.
pub(crate) fn pack_flags(numbers: &[f64]) -> BooleanBuffer {
    pack_bits(numbers, |number| number == 1.)
}

fn pack_bits<T: Copy>(cells: &[T], predicate: impl Fn(T) -> bool) -> BooleanBuffer {
    let mut words = vec![0u64; cells.len().div_ceil(64)];
    dispatch!(Level::new(), simd => for (word, block) in words.iter_mut().zip(cells.chunks(64)) {
        let mut flags = [0u8; 64];
        match block.first_chunk::<64>() {
            Some(block) => flags.iter_mut().zip(block).for_each(|(flag, &cell)| *flag = predicate(cell).into()),
            None => flags.iter_mut().zip(block).for_each(|(flag, &cell)| *flag = predicate(cell).into()),
        }
        *word = u8x64::from_slice(simd, &flags).simd_eq(1).to_bitmask().to_le();
    });
    BooleanBuffer::new(words.into(), 0, cells.len())
}

/// A result table. Rows are computed lazily by chunk, so the full table need not fit in memory.
pub struct Table {
    /// The columns.
    pub fields: Vec<Field>,
    /// The number of rows in each chunk.
    pub chunk_row_counts: Vec<usize>,
    /// Computes the columns of the chunk with the given index.
    pub compute_chunk: Box<dyn Fn(usize) -> Vec<ColumnChunk> + Send + Sync>,
}

impl Table {
    /// Inserts a label column for each labelled item column, after the last such column.
    pub fn with_labels(mut self) -> Self {
        let labelled_indices = Vec::from_iter(
            (0..self.fields.len())
                .filter(|&column_index| self.fields[column_index].data_type.labels().is_some()),
        );
        let Some(end) = labelled_indices.last().map(|last_index| last_index + 1) else { return self };
        let build_label_field = |field: &Field| {
            Some(Field::new(format!("{}_label", field.name), field.data_type.labels()?[0].clone()))
        };
        let label_fields = Vec::from_iter(self.fields.iter().filter_map(build_label_field));
        self.fields.splice(end..end, label_fields);
        let compute_chunk = move |chunk_index| {
            let mut columns = (self.compute_chunk)(chunk_index);
            let label_columns =
                Vec::from_iter(labelled_indices.iter().map(|&column_index| columns[column_index].clone()));
            columns.splice(end..end, label_columns);
            columns
        };
        Self {
            fields: self.fields,
            chunk_row_counts: self.chunk_row_counts,
            compute_chunk: Box::new(compute_chunk),
        }
    }

    /// Creates a single-chunk table from in-memory columns.
    pub fn from_columns(named_columns: Vec<(Field, ColumnChunk)>) -> Self {
        let (fields, columns): (Vec<_>, Vec<_>) = named_columns.into_iter().unzip();
        Self {
            fields,
            chunk_row_counts: vec![columns.first().map_or(0, ColumnChunk::row_count)],
            compute_chunk: Box::new(move |_| columns.clone()),
        }
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.chunk_row_counts.iter().sum()
    }

    /// Iterates over the chunks in order, computing the columns of each.
    pub fn chunks(&self) -> impl Iterator<Item = Vec<ColumnChunk>> {
        (0..self.chunk_row_counts.len()).map(&self.compute_chunk)
    }

    /// Runs `encode` on the chunks in parallel, and passes the results to `consume` in order.
    pub(crate) fn encode_chunks<T: Send>(
        &self,
        encode: impl Fn(Vec<ColumnChunk>) -> Result<T> + Sync,
        consume: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        map_chunks_ordered(
            self.chunk_row_counts.len(),
            4,
            |chunk_index| encode((self.compute_chunk)(chunk_index)),
            consume,
        )
    }
}

/// Runs `produce` in parallel on batches of `chunks_per_thread` chunks per thread, while `consume` receives
/// the previous batch in order.
pub(crate) fn map_chunks_ordered<T: Send>(
    chunk_count: usize,
    chunks_per_thread: usize,
    produce: impl Fn(usize) -> Result<T> + Sync,
    mut consume: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    job::begin_phase("writing", chunk_count);
    let (batch_size, mut pending_chunks) = (chunks_per_thread * rayon::current_num_threads(), Vec::new());
    for start in (0..chunk_count + batch_size).step_by(batch_size) {
        let (consume_result, produce_result) = rayon::join(
            || {
                pending_chunks
                    .drain(..)
                    .try_for_each(|chunk| job::advance_progress(1).and_then(|()| consume(chunk)))
            },
            || {
                (start..chunk_count.min(start + batch_size))
                    .into_par_iter()
                    .map(&produce)
                    .collect::<Result<Vec<T>>>()
            },
        );
        pending_chunks = consume_result.and(produce_result)?;
    }
    Ok(())
}
