//! Collects the scored schema candidates of every layout that the read options allow.

use basketry::Result;
use rayon::prelude::*;

use super::candidate::{InferenceContext, SchemaCandidate};
use super::sample_table::SampleTable;
use super::score::Term;
use crate::profile::ColumnProfile;
use crate::{Layout, ViewSpec};

/// Returns the schema candidates for `table`. `reserved_columns` have other roles set by options.
pub fn propose_candidates(
    table: &SampleTable,
    profiles: &[ColumnProfile],
    ViewSpec { options, requirements }: &ViewSpec,
    reserved_columns: &[usize],
) -> Result<Vec<SchemaCandidate>> {
    let header = &table.header;
    let basket_columns =
        options.basket.iter().map(|name| header.resolve_column(name)).collect::<Result<Vec<_>>>()?;
    let item_column = options.item.as_ref().map(|name| header.resolve_column(name)).transpose()?;
    let is_unassigned = |column_index: &usize| {
        (table.profiles[*column_index].non_blank_count > 0
            || header.has_header && !header.names[*column_index].is_empty())
            && !basket_columns.contains(column_index)
            && !reserved_columns.contains(column_index)
            && ![item_column, header.file_column].contains(&Some(*column_index))
    };
    let unassigned_columns = Vec::from_iter((0..header.names.len()).filter(is_unassigned));
    let selected_columns = if options.use_columns.is_empty() {
        unassigned_columns.clone()
    } else {
        header.resolve_columns(&options.use_columns)?
    };
    let context = InferenceContext {
        table,
        profiles,
        options,
        basket_columns,
        item_column,
        unassigned_columns,
        selected_columns,
    };

    let is_column_value_pair = |(name, _)| header.has_header && header.resolve_column(name).is_ok();
    let is_sales_data = |candidate: &SchemaCandidate| {
        candidate.score.has_term(Term::KeyNamedBasket)
            && !candidate.score.has_term(Term::SingleLineBaskets)
            && !candidate.score.has_term(Term::ItemImplausible)
    };
    let allowed_layouts: &[Layout] = match options.layout {
        Some(layout) => &[layout],
        None if options.list_separator.is_some() => &[Layout::List],
        None if item_column.is_some() => &[Layout::Long, Layout::List],
        // An item such as `category=beer` names a product attribute in sales lines, and otherwise a table's cell.
        None if requirements.iter_item_parts().any(is_column_value_pair) => {
            if context.propose_long_candidates().iter().any(is_sales_data) {
                &[Layout::Long]
            } else {
                &[Layout::Table]
            }
        }
        None => Layout::ALL,
    };
    let propose_layout = |&layout: &Layout| {
        let has_amounts = options.quantity.is_some() || options.value.is_some() || options.price.is_some();
        let (candidates, is_implied) = match layout {
            Layout::Long => (context.propose_long_candidates(), has_amounts),
            Layout::List => (context.propose_list_candidates(), false),
            Layout::Baskets => (context.propose_basket_candidates()?, table.sample.is_basket_per_row),
            Layout::OneHot => (context.propose_one_hot_candidates(), false),
            Layout::Table => (context.propose_table_candidates(), options.bins.is_some()),
        };
        let terms = [(Term::ImpliedLayout, is_implied || allowed_layouts.len() == 1)];
        Ok(Vec::from_iter(
            candidates
                .into_iter()
                .map(|candidate| SchemaCandidate { score: candidate.score.with_terms(terms), ..candidate }),
        ))
    };
    Ok(allowed_layouts.par_iter().map(propose_layout).collect::<Result<Vec<_>>>()?.concat())
}
