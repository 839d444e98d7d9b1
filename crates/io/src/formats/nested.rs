//! Flattens nested Arrow columns: a struct yields `ecommerce.id`, and a list of structs yields the list
//! `items.name`.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, GenericListArray, OffsetSizeTrait, RecordBatch, RecordBatchIterator, RecordBatchOptions,
    new_empty_array,
};
use arrow_schema::{ArrowError, DataType, Field, Schema};

use super::Batches;
use super::period::PeriodUnit;

/// A flattened column: its name, the index of its top-level column, and the field index at each nesting
/// level.
#[derive(Clone)]
struct LeafColumn {
    name: String,
    root_index: usize,
    path: Vec<usize>,
    period_unit: Option<PeriodUnit>,
}

impl LeafColumn {
    fn extract_array(&self, root_array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
        let array = extract_leaf(root_array, &self.path)?;
        Ok(self.period_unit.into_iter().fold(array, |array, unit| unit.format_array(array)))
    }
}

#[derive(Default)]
pub struct LeafColumns(Vec<LeafColumn>);

impl LeafColumns {
    pub fn from_schema(schema: &Schema) -> Self {
        fn collect_leaves(
            leaf: LeafColumn,
            data_type: &DataType,
            is_in_list: bool,
            leaves: &mut Vec<LeafColumn>,
        ) {
            match data_type {
                DataType::Struct(fields) => fields.iter().enumerate().for_each(|(field_index, field)| {
                    let child = LeafColumn {
                        name: format!("{}.{}", leaf.name, field.name()),
                        path: [&leaf.path[..], &[field_index]].concat(),
                        ..leaf
                    };
                    collect_leaves(child, field.data_type(), is_in_list, leaves);
                }),
                DataType::List(element_field) | DataType::LargeList(element_field) if !is_in_list => {
                    collect_leaves(leaf, element_field.data_type(), true, leaves)
                }
                _ => leaves.push(leaf),
            }
        }
        let mut leaves = Vec::new();
        for (root_index, field) in schema.fields().iter().enumerate() {
            collect_leaves(
                LeafColumn {
                    name: field.name().clone(),
                    root_index,
                    path: Vec::new(),
                    period_unit: PeriodUnit::from_field(field),
                },
                field.data_type(),
                false,
                &mut leaves,
            );
        }
        Self(leaves)
    }

    pub fn all_indices(&self) -> Vec<usize> {
        (0..self.0.len()).collect()
    }

    /// Returns the indices of the top-level columns that contain `leaf_indices`, in order.
    pub fn get_root_indices(&self, leaf_indices: &[usize]) -> Vec<usize> {
        let mut root_indices =
            Vec::from_iter(leaf_indices.iter().map(|&leaf_index| self.0[leaf_index].root_index));
        root_indices.dedup();
        root_indices
    }

    /// Extracts the leaf columns `leaf_indices` from `batches`, which contain exactly their top-level
    /// columns.
    pub fn project_batches(&self, leaf_indices: &[usize], batches: Batches) -> Result<Batches, ArrowError> {
        if leaf_indices
            .iter()
            .all(|&leaf_index| self.0[leaf_index].path.is_empty() && self.0[leaf_index].period_unit.is_none())
        {
            return Ok(batches);
        }
        let root_indices = self.get_root_indices(leaf_indices);
        let leaves = Vec::from_iter(leaf_indices.iter().map(|&leaf_index| LeafColumn {
            root_index:
                root_indices.partition_point(|&root_index| root_index < self.0[leaf_index].root_index),
            ..self.0[leaf_index].clone()
        }));
        let build_field = |leaf: &LeafColumn| {
            let empty_array =
                leaf.extract_array(&new_empty_array(batches.schema().field(leaf.root_index).data_type()))?;
            Ok(Field::new(&leaf.name, empty_array.data_type().clone(), true))
        };
        let schema =
            Arc::new(Schema::new(leaves.iter().map(build_field).collect::<Result<Vec<_>, ArrowError>>()?));
        let batch_schema = schema.clone();
        let flatten_batch = move |batch: RecordBatch| {
            let columns = leaves
                .iter()
                .map(|leaf| leaf.extract_array(batch.column(leaf.root_index)))
                .collect::<Result<_, _>>()?;
            RecordBatch::try_new_with_options(
                batch_schema.clone(),
                columns,
                &RecordBatchOptions::new().with_row_count(Some(batch.num_rows())),
            )
        };
        Ok(Box::new(RecordBatchIterator::new(batches.map(move |batch| flatten_batch(batch?)), schema)))
    }
}

fn extract_leaf(array: &ArrayRef, path: &[usize]) -> Result<ArrayRef, ArrowError> {
    fn extract_from_list<O: OffsetSizeTrait>(
        lists: &GenericListArray<O>,
        path: &[usize],
    ) -> Result<ArrayRef, ArrowError> {
        let entries = extract_leaf(lists.values(), path)?;
        let field = Field::new_list_field(entries.data_type().clone(), true);
        Ok(Arc::new(GenericListArray::try_new(
            field.into(),
            lists.offsets().clone(),
            entries,
            lists.nulls().cloned(),
        )?))
    }
    match (path.split_first(), array.data_type()) {
        (None, _) => Ok(array.clone()),
        (Some((&field_index, remaining_path)), DataType::Struct(fields)) if field_index < fields.len() => {
            extract_leaf(&array.as_struct().flatten().1[field_index], remaining_path)
        }
        (_, DataType::List(_)) => extract_from_list(array.as_list::<i32>(), path),
        (_, DataType::LargeList(_)) => extract_from_list(array.as_list::<i64>(), path),
        (_, data_type) => Err(ArrowError::SchemaError(format!(
            "expected a struct or list in a nested column, found {data_type}"
        ))),
    }
}
