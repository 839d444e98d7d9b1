//! Columns that result tables share: one column per item position, the measures and the leading group column.

use std::sync::Arc;

use basketry::{Items, Labels, Measure};
use basketry_io::output::{ColumnChunk, DataType, Field, Table};
use basketry_io::{ADJUSTMENT_COLUMN, AdjustmentSpec, LHS_WHERE_COLUMN, format_lhs_conditions};
use foldhash::HashMap;

use crate::groups::Grouped;

pub fn build_measure_field(measure: Measure) -> Field {
    Field::new(measure.to_string(), DataType::Number(measure.kind()))
}

/// The column that records `adjustment` in every row, unless it is empty. Its cells are all the code 0.
pub fn build_adjustment_field(adjustment: &AdjustmentSpec) -> Option<Field> {
    let names = [adjustment.to_string()].iter().collect();
    (!adjustment.is_empty()).then(|| Field::new(ADJUSTMENT_COLUMN, DataType::from_names(names, false)))
}

/// The column that records the `lhs_where` conditions in every row, unless there are none. Its cells are all the code 0.
pub fn build_lhs_where_field(expressions: &[String]) -> Option<Field> {
    let names = [format_lhs_conditions(expressions)].iter().collect();
    (!expressions.is_empty()).then(|| Field::new(LHS_WHERE_COLUMN, DataType::from_names(names, false)))
}

/// A column whose codes are indices of `keywords`.
pub fn build_keyword_field(name: &str, keywords: &[impl ToString]) -> Field {
    Field::new(name, DataType::from_names(keywords.iter().map(ToString::to_string).collect(), false))
}

pub fn build_item_field(name: &str, items: &Items) -> Field {
    Field::new(name, DataType::from_items(items, std::iter::empty()))
}

/// The column of `groups`, whose codes are in display order, to precede `other_fields`.
pub fn build_group_field(groups: &Labels, other_fields: &[Field]) -> Field {
    let data_type = DataType::from_names(groups.names.iter().collect(), false)
        .with_sort_order(groups.codes.iter().copied());
    Field::new(choose_group_column_name(&groups.title, other_fields.iter()), data_type)
}

/// Builds the fields `{prefix}1`, `{prefix}2`, … for a list of items.
pub fn build_item_fields(
    prefix: &str,
    list_name: &'static str,
    column_count: usize,
    item_type: &DataType,
) -> impl Iterator<Item = Field> {
    (1..=column_count.max(1)).map(move |position| Field {
        name: format!("{prefix}{position}"),
        data_type: item_type.clone(),
        list_name: Some(list_name),
    })
}

/// Builds the fields of the antecedent and the consequent. With `is_rhs_single`, a consequent of one column
/// is named `rhs` instead of `rhs1`.
pub fn build_rule_fields(widths: (usize, usize), item_type: &DataType, is_rhs_single: bool) -> Vec<Field> {
    let mut rhs_fields = Vec::from_iter(build_item_fields("rhs", "rhs", widths.1, item_type));
    if is_rhs_single && let [field] = &mut rhs_fields[..] {
        field.name = "rhs".to_owned();
    }
    build_item_fields("lhs", "lhs", widths.0, item_type).chain(rhs_fields).collect()
}

/// Transposes item lists into one column per position, padded with nulls.
pub struct ItemColumns {
    columns: Vec<Vec<u32>>,
    row_count: usize,
}

impl ItemColumns {
    pub fn new(column_count: usize, row_count: usize) -> Self {
        Self { columns: vec![vec![ColumnChunk::NULL; row_count]; column_count.max(1)], row_count: 0 }
    }

    #[inline]
    pub fn push(&mut self, items: impl Iterator<Item = u32>) {
        self.columns.iter_mut().zip(items).for_each(|(column, item)| column[self.row_count] = item);
        self.row_count += 1;
    }

    pub fn into_column_chunks(self) -> impl Iterator<Item = ColumnChunk> {
        self.columns.into_iter().map(ColumnChunk::Codes)
    }
}

/// Builds one item dictionary for all groups, and a mapping from each group's item ids to its codes.
pub fn build_shared_dictionary<'a>(
    all_items: &'a Items,
    group_items: impl Iterator<Item = &'a Arc<Items>>,
) -> (DataType, Vec<Vec<u32>>) {
    let (mut extra_names, mut codes) = (Vec::new(), HashMap::<&str, u32>::default());
    let mut recode_items = |items: &'a Items| {
        if std::ptr::eq(items, all_items) {
            return (0..all_items.len() as u32).collect();
        }
        if codes.is_empty() {
            codes.extend(all_items.names().iter().zip(0..));
        }
        let get_or_insert_code = |name| {
            *codes.entry(name).or_insert_with(|| {
                extra_names.push(name);
                (all_items.len() + extra_names.len()) as u32 - 1
            })
        };
        items.names().iter().map(get_or_insert_code).collect()
    };
    let codes_by_group = group_items.map(|items| recode_items(items)).collect();
    (DataType::from_items(all_items, extra_names.into_iter()), codes_by_group)
}

/// Returns `column_name`, prefixed with `by_` if it conflicts with one of `other_fields`.
fn choose_group_column_name<'a>(
    column_name: &str,
    mut other_fields: impl Iterator<Item = &'a Field>,
) -> String {
    let has_conflict =
        other_fields.any(|field| field.name == column_name || field.list_name == Some(column_name));
    if has_conflict { format!("by_{column_name}") } else { column_name.to_owned() }
}

/// Builds a table, prepending a group column if `groups` is grouped. `chunk_groups` and `chunk_row_counts`
/// give each chunk's group index and row count.
pub fn build_grouped_table<T>(
    groups: &Grouped<T>,
    mut fields: Vec<Field>,
    (chunk_groups, chunk_row_counts): (Vec<usize>, Vec<usize>),
    compute_chunk: impl Fn(usize) -> Vec<ColumnChunk> + Send + Sync + 'static,
) -> Table {
    let Some(column_name) = &groups.column_name else {
        return Table { fields, chunk_row_counts, compute_chunk: Box::new(compute_chunk) };
    };
    let name = choose_group_column_name(column_name, fields.iter());
    fields.insert(
        0,
        Field::new(
            name,
            DataType::from_names(groups.entries.iter().map(|group| &group.label).collect(), false)
                .with_sort_order(0..groups.entries.len() as u32),
        ),
    );
    let unlabelled_group = groups.entries.iter().position(|group| group.label.is_empty());
    let compute_chunk = move |chunk_index| {
        let mut columns = compute_chunk(chunk_index);
        let code = if Some(chunk_groups[chunk_index]) == unlabelled_group {
            ColumnChunk::NULL
        } else {
            chunk_groups[chunk_index] as u32
        };
        columns.insert(0, ColumnChunk::Codes(vec![code; columns[0].row_count()]));
        columns
    };
    Table { fields, chunk_row_counts, compute_chunk: Box::new(compute_chunk) }
}
