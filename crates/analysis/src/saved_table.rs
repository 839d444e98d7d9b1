//! Saved rules as a result, which can be previewed, sorted and written again.

use basketry::{DatasetFeatures, Measure, Provenance, Result};
use basketry_io::output::{ColumnChunk, DataType, Field, Table};
use basketry_io::{Input, LoadReport, diagnostic};
use basketry_report::{Group, ReportContent, ResultKind};

use crate::columns::{
    ItemColumns, build_adjustment_field, build_item_fields, build_lhs_where_field, build_measure_field,
    build_rule_fields,
};
use crate::groups::list_group_codes;
use crate::metadata::ResultMetadata;
use crate::outcome::Outcome;
use crate::saved::SavedRules;
use crate::tabular::TabularResult;

/// Reads rules that basketry or mlxtend saved, from a file or a frame.
pub fn read_rules(input: impl Into<Input>) -> Result<Outcome<SavedRules>> {
    SavedRules::read(input).map(SavedRules::into_outcome)
}

impl SavedRules {
    /// Wraps the rules as a result, with the saved columns.
    pub fn into_outcome(self) -> Outcome<Self> {
        let path = self.stored_rules.path.clone();
        let file_name = path.as_ref().and_then(|path| path.file_name());
        let load_report = LoadReport {
            source: file_name.map_or("saved rules".into(), |name| name.to_string_lossy().into()),
            notes: vec![diagnostic!(
                "saved_rules_read",
                "Read {row_count:saved rule}",
                row_count = self.row_count()
            )],
            paths: Vec::from_iter(path),
            ..LoadReport::default()
        };
        Outcome { metadata: ResultMetadata { load_report, ..ResultMetadata::default() }, result: self }
    }

    fn has_column(&self, name: &str) -> bool {
        self.stored_rules.other_columns.iter().any(|column| column.to_field().name == name)
    }
}

impl TabularResult for SavedRules {
    fn row_count(&self) -> usize {
        self.stored_rules.len()
    }

    fn title(&self) -> &'static str {
        "rules"
    }

    fn to_table(&self) -> Table {
        let rules = &self.stored_rules;
        let group_column = rules.groups.iter().map(|groups| {
            let data_type = DataType::from_names(groups.names.iter().collect(), false)
                .with_sort_order(list_group_codes(groups));
            (Field::new(&groups.title, data_type), ColumnChunk::from_text_codes(&groups.names, &groups.codes))
        });
        let widths = rules.sides.each_ref().map(|side| side.iter().map(<[u32]>::len).max().unwrap_or(1));
        let side_count = if rules.is_itemsets { 1 } else { 2 };
        let item_cells = rules.sides[..side_count].iter().zip(widths).flat_map(|(side, width)| {
            let mut columns = ItemColumns::new(width, side.len());
            side.iter().for_each(|items| columns.push(items.iter().copied()));
            columns.into_column_chunks()
        });
        let item_type = DataType::from_items(&rules.items, std::iter::empty());
        let item_fields = match rules.is_itemsets {
            true => build_item_fields("item", "items", widths[0], &item_type).collect(),
            false => build_rule_fields(widths.into(), &item_type, true),
        };
        let item_columns = item_fields.into_iter().zip(item_cells);
        let mut value_columns =
            Vec::from_iter((rules.measure_values.iter()).map(|(measure, values)| {
                (build_measure_field(*measure), ColumnChunk::Numbers(values.clone()))
            }));
        for column in rules.other_columns.iter() {
            value_columns.insert(column.index, (column.to_field(), column.cells.clone()));
        }
        let constant_fields = build_adjustment_field(&rules.adjustment)
            .into_iter()
            .chain(build_lhs_where_field(&rules.lhs_where));
        let constant_fields = constant_fields.filter(|field| !self.has_column(&field.name));
        value_columns.extend(constant_fields.map(|field| (field, ColumnChunk::Codes(vec![0; rules.len()]))));
        let (fields, columns) = group_column.chain(item_columns).chain(value_columns).unzip();
        Table::from_long_columns(fields, columns)
    }

    fn list_preview_columns(&self) -> Option<Vec<String>> {
        use Measure::*;
        let measures =
            [Count, Confidence, Lift, Support, AdjustedLift, Excess, PValue, Significant].into_iter();
        let measures = measures.filter(|&measure| measure != Excess || self.stored_rules.is_itemsets);
        let measures = measures.filter(|&measure| self.stored_rules.get_measure_values(measure).is_some());
        let other_names = ["rank", "basis", "held", "change", "median_days"].into_iter();
        let other_names = other_names.filter(|name| self.has_column(name)).map(str::to_owned);
        Some(measures.map(|measure| measure.to_string()).chain(other_names).collect())
    }

    fn to_report_content(&self) -> Option<ReportContent<'_>> {
        let rules = &self.stored_rules;
        let groups = rules.groups.as_deref().filter(|_| !self.has_row_ids());
        let labels = groups.map_or(vec![""], |groups| {
            list_group_codes(groups).iter().map(|&code| &groups.names[code as usize]).collect()
        });
        let build_group = |label| Group {
            label,
            basket_count: None,
            provenance: Provenance::default(),
            items: &rules.items,
        };
        (!rules.is_itemsets).then(|| ReportContent {
            kind: if self.has_column("median_days") { ResultKind::Next } else { ResultKind::Rules },
            grouped_by: groups.map(|groups| groups.title.as_str()),
            groups: labels.into_iter().map(build_group).collect(),
            ranked_by: rules
                .get_measure_values(Measure::Leverage)
                .map_or(Measure::Lift, |_| Measure::Leverage),
            baskets: None,
            companions: None,
            features: DatasetFeatures::default(),
        })
    }
}
