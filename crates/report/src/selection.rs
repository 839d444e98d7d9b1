//! Arranges the rows of a result into the page's tables, and assigns item ids in display order.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use basketry::internal::{RuleColumn, argsort_names};
use basketry::{Item, Measure, Names};

use crate::content::{Group, ReportContent};
use crate::table::{Cells, OWN_BASIS, ReportTable, list_page_columns};

/// A rule, or an itemset as a rule with no consequent.
pub struct Row<'a> {
    /// The row's index in the [`ReportTable`].
    pub index: usize,
    pub group_index: usize,
    pub lhs: Vec<Item>,
    pub rhs: Vec<Item>,
    pub is_interaction: bool,
    pub is_significant: bool,
    /// For a fallback companion, the attribute whose value is the antecedent of the row's measures.
    pub fallback: Option<&'a str>,
    columns: Arc<[(RuleColumn, &'a [f64])]>,
}

impl Row<'_> {
    pub fn items(&self) -> impl Iterator<Item = Item> {
        self.lhs.iter().chain(&self.rhs).copied()
    }

    /// Returns the value of `column`, or NaN if the result does not have it.
    pub fn get_column(&self, column: RuleColumn) -> f64 {
        self.columns.iter().find(|entry| entry.0 == column).map_or(f64::NAN, |entry| entry.1[self.index])
    }

    pub fn get(&self, measure: Measure) -> f64 {
        self.get_column(RuleColumn::Measure(measure))
    }

    /// Returns the value of `column`, or of `default_measure` if there is none.
    pub fn get_or(&self, column: RuleColumn, default_measure: Measure) -> f64 {
        Some(self.get_column(column))
            .filter(|value| !value.is_nan())
            .unwrap_or_else(|| self.get(default_measure))
    }

    /// Whether the consequent is rarer with the antecedent than expected.
    pub fn is_lower(&self) -> bool {
        self.get_or(RuleColumn::Measure(Measure::AdjustedLift), Measure::Lift) < 1.
    }

    /// Sort key within a table, as in Qualls's SAS macro: antecedent length descending, then item names.
    /// Itemsets sort by descending count.
    fn sort_key(&self) -> (Reverse<usize>, &[Item]) {
        (
            Reverse(if self.rhs.is_empty() { self.get(Measure::Count) as usize } else { self.lhs.len() }),
            &self.lhs,
        )
    }

    /// Key that groups rows into tables: the consequent for rules or the size for itemsets, then the group.
    fn table_key(&self) -> (&[Item], usize, usize) {
        (&self.rhs, if self.rhs.is_empty() { self.lhs.len() } else { 0 }, self.group_index)
    }
}

pub struct Selection<'a> {
    /// The sorted names of the items that occur in `rows`, indexed by item id.
    pub names: Vec<&'a str>,
    pub groups: &'a [Group<'a>],
    /// Sorted by table key.
    pub rows: Vec<Row<'a>>,
}

impl<'a> Selection<'a> {
    pub fn new(content: &'a ReportContent<'a>, table: &ReportTable<'a>) -> Self {
        let (names, item_ids) = assign_item_ids(table);
        let page_columns = list_page_columns(table.sides[0].len(), content.features).into_iter();
        let columns: Arc<[_]> = page_columns
            .filter_map(|column| Some((column, table.find_numbers(&column.to_string())?)))
            .collect();
        let group_codes = match content.grouped_by.and(table.columns.first()).map(|column| column.cells) {
            Some(Cells::Text(labels, codes)) => Some((content.map_group_codes(labels), codes)),
            _ => None,
        };
        let build_row = |index: usize| {
            let [lhs, rhs] = table.sides.each_ref().map(|side| {
                side.iter().filter_map(|codes| item_ids.get(codes[index] as usize).copied()).collect()
            });
            Row {
                index,
                group_index: group_codes.as_ref().map_or(0, |(group_map, codes)| group_map.get(codes[index])),
                lhs,
                rhs,
                is_interaction: table.get_number("interaction", index) == 1.,
                is_significant: table.get_number("significant", index) == 1.,
                fallback: table.get_text("basis", index).filter(|&basis| basis != OWN_BASIS),
                columns: columns.clone(),
            }
        };
        let mut rows = Vec::from_iter((0..table.row_count()).map(build_row));
        sort_rows(&mut rows);
        Self { names, groups: &content.groups, rows }
    }

    /// The category of each of `names`, if the products have categories.
    pub fn find_categories(&self) -> Option<Vec<&'a str>> {
        let category_attributes = self.groups.iter().filter_map(|group| {
            Some((group.items, crate::lookup::find_category_attribute(&group.items.attributes)?))
        });
        let category_by_name: HashMap<String, &str> = category_attributes
            .flat_map(|(items, attribute)| {
                (0..)
                    .map_while(move |item| attribute.get(item).map(|value| (items.display_name(item), value)))
            })
            .collect();
        (!category_by_name.is_empty()).then(|| {
            self.names.iter().map(|&name| category_by_name.get(name).copied().unwrap_or_default()).collect()
        })
    }

    /// Iterates over the rows of each table. No slice is empty.
    pub fn tables(&self) -> impl Iterator<Item = &[Row<'a>]> {
        self.rows.chunk_by(|a, b| a.table_key() == b.table_key())
    }

    pub fn item_name(&self, item: Item) -> &'a str {
        self.names[item as usize]
    }

    pub fn get_item_names(&self, items: &[Item]) -> Vec<&'a str> {
        items.iter().map(|&item| self.item_name(item)).collect()
    }
}

fn sort_rows(rows: &mut [Row]) {
    rows.sort_by(|a, b| (a.table_key(), a.sort_key()).cmp(&(b.table_key(), b.sort_key())));
}

/// Returns the sorted names of the items in `table`, and the index among them of each code that is used.
fn assign_item_ids<'a>(table: &ReportTable<'a>) -> (Vec<&'a str>, Vec<Item>) {
    let (item_names, mut is_used) = (table.item_names, vec![false; table.item_names.len()]);
    for &code in table.sides.iter().flatten().copied().flatten() {
        is_used.get_mut(code as usize).into_iter().for_each(|is_used| *is_used = true);
    }
    let used_names = item_names.iter().zip(is_used).filter_map(|(name, is_used)| is_used.then_some(name));
    let used_names = Vec::from_iter(BTreeSet::from_iter(used_names));
    let order = argsort_names(&Names::from_iter(&used_names));
    let names = Vec::from_iter(order.iter().map(|&index| used_names[index as usize]));
    let item_ids: HashMap<&str, Item> = names.iter().copied().zip(0..).collect();
    (names, item_names.iter().map(|name| item_ids.get(name).copied().unwrap_or(0)).collect())
}

/// Builds selections directly from mined results. They leak their columns, which the rows borrow.
#[cfg(test)]
pub mod fixtures {
    use basketry::{DatasetFeatures, Itemsets, Provenance, Rules};

    use super::*;

    pub fn select_rules<'a>(results: &[(&'a str, &'a Rules)]) -> Selection<'a> {
        let rules = Vec::from_iter(
            results
                .iter()
                .enumerate()
                .flat_map(|(group, result)| result.1.iter().map(move |rule| (group, rule))),
        );
        let columns = list_page_columns(4, DatasetFeatures::default()).into_iter();
        build_selection(
            results.iter().map(|&(label, rules)| Group::from_rules(label, rules)).collect(),
            rules.iter().map(|&(group, rule)| (group, [rule.lhs_names(), rule.rhs_names()])).collect(),
            columns
                .map(|column| (column, rules.iter().map(|entry| entry.1.get_column(column)).collect()))
                .collect(),
        )
    }

    pub fn select_itemsets(itemsets: &Itemsets) -> Selection<'_> {
        let (basket_count, items) = (Some(itemsets.basket_count()), itemsets.items());
        build_selection(
            vec![Group { label: "", basket_count, provenance: Provenance::default(), items }],
            itemsets.iter().map(|(names, _)| (0, [names, Vec::new()])).collect(),
            vec![(
                RuleColumn::Measure(Measure::Count),
                itemsets.iter().map(|entry| entry.1.into()).collect(),
            )],
        )
    }

    fn build_selection<'a>(
        groups: Vec<Group<'a>>,
        rows: Vec<(usize, [Vec<&'a str>; 2])>,
        columns: Vec<(RuleColumn, Vec<f64>)>,
    ) -> Selection<'a> {
        let names = Vec::from_iter(BTreeSet::from_iter(rows.iter().flat_map(|row| row.1.concat())));
        let columns: Arc<[_]> =
            columns.into_iter().map(|(column, values)| (column, &*values.leak())).collect();
        let build_row = |(index, (group, sides)): (usize, (usize, [Vec<&str>; 2]))| {
            let [lhs, rhs] = sides
                .map(|side| side.iter().map(|name| names.binary_search(name).unwrap() as Item).collect());
            let columns = columns.clone();
            Row {
                index,
                group_index: group,
                lhs,
                rhs,
                is_interaction: false,
                is_significant: false,
                fallback: None,
                columns,
            }
        };
        let mut rows = Vec::from_iter(rows.into_iter().enumerate().map(build_row));
        sort_rows(&mut rows);
        Selection { names, groups: groups.leak(), rows }
    }
}
