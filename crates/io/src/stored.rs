//! Lossless reader for rules that were saved to a file.

mod names;
mod python_repr;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use basketry::internal::truncate_text;
use basketry::{CsrArray, Error, Item, Items, Labels, MISSING_LABEL, Measure, NamedRule, Names, Result};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use self::names::{
    RESET_INDEX_NAME, find_group_column, find_number_kind, is_value_column, parse_measure,
    parse_mlxtend_side, parse_side, to_itemset_roles,
};
use self::python_repr::parse_collection;
use crate::columns::lists::split_cell;
use crate::columns::{Column, ColumnParser, Dictionary, Projection, RowOrigins, UnpivotSpec};
use crate::formats::{OpenInput, OpenOptions};
use crate::output::text::needs_apostrophe;
use crate::output::{ColumnChunk, DataType, Field, Format, Table};
use crate::{ADJUSTMENT_COLUMN, AdjustmentSpec, Input};

/// The column that records the `lhs_where` conditions of rules.
pub const LHS_WHERE_COLUMN: &str = "lhs_where";
const CONDITION_SEPARATOR: &str = "; ";

/// Formats `expressions` as a cell of [`LHS_WHERE_COLUMN`].
pub fn format_lhs_conditions(expressions: &[String]) -> String {
    expressions.join(CONDITION_SEPARATOR)
}

/// Parses the distinct `texts` of [`LHS_WHERE_COLUMN`].
fn parse_lhs_conditions(texts: &Names) -> Result<Vec<String>> {
    if texts.len() > 1 {
        return Err(Error::data(format!(
            "the saved rules have several values in '{LHS_WHERE_COLUMN}': save each in a file of its own"
        )));
    }
    let mut expressions = Vec::<String>::new();
    for part in texts.iter().filter(|text| !text.is_empty()).flat_map(|text| text.split(CONDITION_SEPARATOR))
    {
        match expressions.last_mut() {
            // The separator was a part of a value.
            Some(expression) if !part.contains(['=', '<', '>']) => {
                expression.extend([CONDITION_SEPARATOR, part])
            }
            _ => expressions.push(part.to_owned()),
        }
    }
    Ok(expressions)
}

/// Saved rules and their measure values. A saved itemset or bundle is an antecedent with an empty consequent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredRules {
    /// The items that occur in the rules.
    pub items: Arc<Items>,
    /// The antecedents, then the consequents.
    pub sides: Arc<[CsrArray; 2]>,
    /// Each saved measure, with one value per rule.
    pub measure_values: Arc<Vec<(Measure, Vec<f64>)>>,
    /// The result's other columns, in order. A subset of the rules has none.
    pub other_columns: Arc<Vec<StoredColumn>>,
    /// The leading group column of a grouped result.
    pub groups: Option<Arc<Labels>>,
    /// What the adjusted measures were adjusted for.
    pub adjustment: AdjustmentSpec,
    /// The conditions on the lines of the antecedents.
    pub lhs_where: Vec<String>,
    /// Whether the rows are itemsets or bundles.
    pub is_itemsets: bool,
    /// The source file.
    pub path: Option<PathBuf>,
}

/// A saved column that is only written again, such as `lhs1_lift` or `held`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredColumn {
    name: String,
    /// The index among the measures and the other columns.
    pub index: usize,
    /// The dictionary of a text column.
    names: Names,
    /// One cell per rule.
    pub cells: ColumnChunk,
}

impl StoredColumn {
    /// The column's name and data type.
    pub fn to_field(&self) -> Field {
        let data_type = match (&self.cells, find_number_kind(&self.name)) {
            (ColumnChunk::Numbers(_), Some(kind)) => DataType::Number(kind),
            _ => DataType::from_names(self.names.clone(), false),
        };
        Field::new(&self.name, data_type)
    }
}

impl StoredRules {
    fn new(
        names: &Names,
        is_integer: bool,
        sides: [CsrArray; 2],
        measure_values: Vec<(Measure, Vec<f64>)>,
    ) -> Self {
        // Keep only the items that occur in a rule.
        let mut used_names = Dictionary::default();
        let sides = sides.map(|side| {
            let (mut codes, offsets) = side.into_parts();
            codes.iter_mut().for_each(|code| *code = used_names.intern_text(&names[*code as usize]));
            (codes, offsets)
        });
        let (mut items, item_by_code) = Items::from_names(used_names.names());
        items.has_integer_names = is_integer;
        let sides = sides.map(|(codes, offsets)| {
            CsrArray::from_parts(codes.iter().map(|&code| item_by_code[code as usize]).collect(), offsets)
        });
        Self {
            items: items.into(),
            sides: sides.into(),
            measure_values: measure_values.into(),
            other_columns: Arc::default(),
            groups: None,
            adjustment: AdjustmentSpec::default(),
            lhs_where: Vec::new(),
            is_itemsets: false,
            path: None,
        }
    }

    /// Assigns item labels from `labels`, which maps item names to labels.
    pub fn with_labels(mut self, labels: &HashMap<&str, &str>) -> Self {
        if !labels.is_empty() {
            let existing_labels = self.items.build_label_map();
            let column = Column::from_cells(self.items.names().iter().map(|name| {
                labels.get(name).or(existing_labels.get(name)).copied().unwrap_or(MISSING_LABEL)
            }));
            let mut items = Items::from_sorted_names(self.items.names().clone());
            (items.has_integer_names, items.labels) =
                (self.items.has_integer_names, Some(column.into_labels("label")));
            self.items = items.into();
        }
        self
    }

    /// Extracts the rules from a result table.
    pub fn from_table(table: &Table) -> Result<Self> {
        let fields = &table.fields;
        let Some(DataType::Text(vocabulary)) = fields
            .iter()
            .find(|field| matches!(field.list_name, Some("rhs" | "items")))
            .map(|field| &field.data_type)
        else {
            return Err(Error::usage("the result does not contain rules"));
        };
        let is_itemsets = fields.iter().any(|field| field.list_name == Some("items"));
        let measures = Vec::from_iter(
            fields
                .iter()
                .enumerate()
                .filter(|(_, field)| matches!(field.data_type, DataType::Number(_)))
                .filter_map(|(column_index, field)| Some((column_index, parse_measure(&field.name)?))),
        );
        let (mut sides, mut measure_values) = (
            <[CsrArray; 2]>::default(),
            Vec::from_iter(measures.iter().map(|&(_, measure)| (measure, Vec::new()))),
        );
        let mut groups = match &fields[0] {
            Field { name, data_type: DataType::Text(labels), list_name: None } => {
                let names = Arc::new(labels.names.iter().chain([""]).collect());
                Some(Labels { title: name.clone(), names, codes: Vec::new() })
            }
            _ => None,
        };
        for chunk in table.chunks() {
            if let Some(Labels { names, codes, .. }) = &mut groups {
                codes.extend(chunk[0].codes().iter().map(|&code| code.min(names.len() as u32 - 1)));
            }
            measure_values
                .iter_mut()
                .zip(&measures)
                .for_each(|((_, values), &(column_index, _))| values.extend(chunk[column_index].numbers()));
            for (side, list_name) in sides.iter_mut().zip([if is_itemsets { "items" } else { "lhs" }, "rhs"])
            {
                let columns = Vec::from_iter(
                    chunk
                        .iter()
                        .zip(fields)
                        .filter(|(_, field)| field.list_name == Some(list_name))
                        .map(|(column, _)| column.codes()),
                );
                (0..chunk[0].row_count()).for_each(|row| {
                    side.push(&Vec::from_iter(
                        columns.iter().map(|codes| codes[row]).filter(|&code| code != ColumnChunk::NULL),
                    ))
                });
            }
        }
        let find_texts = |name: &str| {
            fields.iter().skip(1).find_map(|field| match &field.data_type {
                DataType::Text(texts) if field.name == name => Some(&texts.names),
                _ => None,
            })
        };
        Ok(Self {
            adjustment: find_texts(ADJUSTMENT_COLUMN).map(parse_adjustment).unwrap_or_default(),
            lhs_where: find_texts(LHS_WHERE_COLUMN).map_or(Ok(Vec::new()), parse_lhs_conditions)?,
            is_itemsets,
            groups: groups.map(Arc::new),
            ..Self::new(&vocabulary.names, vocabulary.is_integer, sides, measure_values)
        })
    }

    /// Reads rules from a file or a frame with columns `lhs1` … and `rhs`, or with mlxtend's `antecedents`
    /// and `consequents`, or itemsets with columns `item1` … or `itemsets`.
    pub fn read(input: impl Into<Input>) -> Result<Self> {
        let input = input.into();
        let format = if let Input::Path(path) = &input {
            Format::from_path(Path::new(path)).ok()
        } else {
            Some(Format::Parquet)
        };
        let is_delimited = !matches!(format, Some(Format::Parquet | Format::Workbook | Format::JsonLines));
        let mut file =
            OpenInput::open(input, &OpenOptions { sheet: Some("1".to_owned()), ..OpenOptions::default() })?;
        let sample = &file.sample;
        let (column_names, first_line) = match (&sample.header, sample.rows.first()) {
            (Some(names), _) => (names.clone(), 0),
            (None, Some(names)) => (names.clone(), sample.line_numbers[0] + 1),
            (None, None) => (Vec::new(), 0),
        };
        let itemset_roles = to_itemset_roles(&column_names);
        let (is_itemsets, names) =
            (itemset_roles.is_some(), itemset_roles.unwrap_or_else(|| column_names.clone()));
        let side_count = if is_itemsets { 1 } else { 2 };
        let is_empty_file = format == Some(Format::JsonLines) && names.is_empty();
        if let Some(missing_side) = (0..side_count).find(|&side_index| {
            !is_empty_file && !names.iter().any(|name| parse_side(name) == Some(side_index))
        }) {
            let (missing_column, column_names) =
                (["lhs1", "rhs"][missing_side], truncate_text(&names.join(", ")));
            return Err(Error::data(format!(
                "the input does not contain saved rules: there is no column '{missing_column}' among {column_names}"
            ))
            .with_context(&file.name));
        }
        let is_semicolon_separated = sample.delimiter == Some(b';');
        let (list_columns, integer_columns) = (sample.list_columns.clone(), sample.integer_columns.clone());
        let group_index = find_group_column(&names);
        // JSON yields a list cell as text, but an Arrow or Parquet list column can only be unpivoted.
        let is_json = sample.format.contains("JSON");
        let is_unpivoted = |column_index: &usize| !is_json && list_columns.contains(column_index);
        let columns =
            Vec::from_iter((0..names.len()).filter(|index| !is_unpivoted(index)).filter(|&column_index| {
                parse_side(names[column_index].trim_end_matches("_label")).is_some()
                    || is_value_column(&names[column_index])
                    || Some(column_index) == group_index
            }));
        let projection = Projection { first_line, column_names, columns, ..Projection::default() };
        let data = file.read(&projection)?;
        data.origins.check_row_widths(&[])?;

        let (mut dictionary, mut side_columns, mut measure_values) =
            (Dictionary::default(), [Vec::new(), Vec::new()], Vec::new());
        let (mut label_columns, mut other_columns, mut is_integer) = (Vec::new(), Vec::new(), true);
        for column_index in list_columns.iter().copied().filter(is_unpivoted) {
            let name = &names[column_index];
            let Some(side_index) = parse_side(name) else { continue };
            let unpivot = Some(UnpivotSpec::Cells(vec![column_index]));
            let list_data = file.read(&Projection { columns: Vec::new(), unpivot, ..projection.clone() })?;
            is_integer &= integer_columns.contains(&column_index);
            side_columns[side_index].extend(list_data.item_lists.iter().map(|lists| {
                let intern_items = |codes: &[u32]| {
                    let names = codes
                        .iter()
                        .map(|&code| &lists.values[code as usize])
                        .filter(|name| !name.is_empty());
                    Vec::from_iter(names.map(|name| dictionary.intern_text(name)))
                };
                ItemColumn { name, lists: lists.rows.iter().map(intern_items).collect(), codes: None }
            }));
        }
        let (unescape_cell, mut groups) = (|cell| strip_formula_escape(cell, is_delimited), None);
        for (&column_index, column) in projection.columns.iter().zip(&data.columns) {
            let name = &names[column_index];
            if let Some(item_column_name) = name.strip_suffix("_label")
                && let Some(side_index) = parse_side(item_column_name)
            {
                label_columns.push((side_index, item_column_name, column));
                continue;
            }
            if Some(column_index) == group_index {
                if name == RESET_INDEX_NAME && column.values.len() >= data.row_count {
                    continue;
                }
                let names = Arc::new(column.values.iter().map(unescape_cell).collect());
                groups = Some(Arc::new(Labels {
                    title: unescape_cell(name).to_owned(),
                    names,
                    codes: column.codes.to_vec(),
                }));
                continue;
            }
            if let Some(measure) = parse_measure(name) {
                measure_values.push((
                    measure,
                    parse_measure_column(name, column, &data.origins, is_semicolon_separated)?,
                ));
                continue;
            }
            let Some(side_index) = parse_side(name) else {
                let numbers = find_number_kind(name).and_then(|_| {
                    parse_measure_column(name, column, &data.origins, is_semicolon_separated).ok()
                });
                let (names, cells) = match numbers {
                    Some(numbers) => (Names::default(), ColumnChunk::Numbers(numbers)),
                    None => {
                        let names: Names = column.values.iter().map(unescape_cell).collect();
                        let cells = ColumnChunk::from_text_codes(&names, &column.codes);
                        (names, cells)
                    }
                };
                let index = measure_values.len() + other_columns.len();
                other_columns.push(StoredColumn { name: name.clone(), index, names, cells });
                continue;
            };
            let is_repr = parse_mlxtend_side(name).is_some() && !list_columns.contains(&column_index);
            let mut invalid_cell = None;
            is_integer &= is_repr || integer_columns.contains(&column_index);
            let parse_items = |cell| {
                let mut items = Vec::new();
                if list_columns.contains(&column_index) {
                    split_cell(cell, ",", true, |item| items.push(dictionary.intern_text(item)));
                } else if is_repr && let Some(elements) = parse_collection(cell) {
                    is_integer &= elements.iter().all(|element| element.is_integer);
                    items.extend(elements.iter().map(|element| dictionary.intern_text(&element.text)));
                } else if is_repr && str::starts_with(cell, "frozenset(") {
                    invalid_cell.get_or_insert(cell);
                } else if !str::is_empty(cell) {
                    is_integer &= !is_repr;
                    items.push(dictionary.intern_text(unescape_cell(cell)));
                }
                items
            };
            let lists = column.values.iter().map(parse_items).collect();
            side_columns[side_index].push(ItemColumn { name, lists, codes: Some(&*column.codes) });
            if let Some(cell) = invalid_cell {
                return Err(Error::data(format!(
                    "invalid value '{}' in the column '{name}': expected a frozenset of strings or numbers",
                    truncate_text(cell)
                ))
                .with_context(&file.name));
            }
        }
        let mut labels = HashMap::default();
        for (side_index, item_column_name, column) in label_columns {
            let Some((items, position)) = find_item_column(&side_columns[side_index], item_column_name)
            else {
                continue;
            };
            labels.extend((0..data.row_count).filter_map(|row| {
                let item = *items.get_items(row).get(position)?;
                Some((&dictionary.names()[item as usize], unescape_cell(column.cell(row))))
            }));
        }
        let collect_items = |side_columns: &[ItemColumn], row: usize| {
            Vec::from_iter(side_columns.iter().flat_map(|column| column.get_items(row)).copied())
        };
        let sides: [CsrArray; 2] = side_columns
            .map(|side_columns| (0..data.row_count).map(|row| collect_items(&side_columns, row)).collect());
        if let Some(row) =
            (0..data.row_count).find(|&row| sides[..side_count].iter().any(|side| side[row].is_empty()))
        {
            return Err(data.origins.error_at_row(
                row,
                "the rule has an empty side: lhs and rhs each require at least one item",
            ));
        }
        if is_empty_file {
            measure_values = vec![(Measure::Confidence, Vec::new()), (Measure::Lift, Vec::new())];
        }
        let mut rules = Self::new(dictionary.names(), is_integer, sides, measure_values);
        if names.iter().any(|name| parse_mlxtend_side(name).is_some()) {
            // The order of a frozenset differs between Python processes.
            let sort_items = |items: &[Item]| Vec::from_iter(BTreeSet::from_iter(items.iter().copied()));
            rules.sides = rules.sides.each_ref().map(|side| side.iter().map(sort_items).collect()).into();
        }
        let find_texts =
            |name: &str| other_columns.iter().find(|column| column.name == name).map(|column| &column.names);
        Ok(Self {
            groups,
            adjustment: find_texts(ADJUSTMENT_COLUMN).map(parse_adjustment).unwrap_or_default(),
            lhs_where: find_texts(LHS_WHERE_COLUMN).map_or(Ok(Vec::new()), parse_lhs_conditions)?,
            is_itemsets,
            other_columns: other_columns.into(),
            path: file.path,
            ..rules
        }
        .with_labels(&labels))
    }

    /// Returns the rules at `rule_indices`.
    pub fn select_rules(&self, rule_indices: &[u32]) -> Self {
        let iter_indices = || rule_indices.iter().map(|&rule_index| rule_index as usize);
        let sides =
            self.sides.each_ref().map(|side| iter_indices().map(|rule_index| &side[rule_index]).collect());
        let measure_values = self.measure_values.iter().map(|(measure, values)| {
            (*measure, iter_indices().map(|rule_index| values[rule_index]).collect())
        });
        Self {
            adjustment: self.adjustment.clone(),
            lhs_where: self.lhs_where.clone(),
            is_itemsets: self.is_itemsets,
            ..Self::new(self.items.names(), self.items.has_integer_names, sides, measure_values.collect())
        }
    }

    /// The number of rules.
    pub fn len(&self) -> usize {
        self.sides[0].len()
    }

    /// Whether there are no rules.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Converts the rules to lists of item names.
    pub fn to_named_rules(&self) -> Vec<NamedRule> {
        let get_names = |items: &[Item]| items.iter().map(|&item| self.items.name(item).to_owned()).collect();
        self.sides[0]
            .iter()
            .zip(self.sides[1].iter())
            .map(|(lhs, rhs)| NamedRule { lhs: get_names(lhs), rhs: get_names(rhs) })
            .collect()
    }

    /// Returns the values of `measure`, if it was saved.
    pub fn get_measure_values(&self, measure: Measure) -> Option<&[f64]> {
        self.measure_values.iter().find(|entry| entry.0 == measure).map(|entry| &entry.1[..])
    }
}

/// Parses the distinct `texts` of the adjustment column. Rules with several adjustments are comparable with none.
fn parse_adjustment(texts: &Names) -> AdjustmentSpec {
    AdjustmentSpec::from_text(match texts.len() {
        0 => "",
        1 => &texts[0],
        _ => "several adjustments",
    })
}

/// A column of a rule's side, with any number of items in each cell.
struct ItemColumn<'a> {
    name: &'a str,
    lists: CsrArray,
    /// The index in `lists` of each row, unless there is one list per row.
    codes: Option<&'a [u32]>,
}

impl ItemColumn<'_> {
    fn get_items(&self, row: usize) -> &[Item] {
        &self.lists[self.codes.map_or(row, |codes| codes[row] as usize)]
    }
}

/// Finds the items that a name such as `lhs2` refers to: the column with that name, or else that position in
/// the list column `lhs`. Returns the column and the position within its cells.
fn find_item_column<'a>(side_columns: &'a [ItemColumn], name: &str) -> Option<(&'a ItemColumn<'a>, usize)> {
    let find_column = |name: &str| side_columns.iter().find(|column| column.name == name);
    find_column(name).map(|column| (column, 0)).or_else(|| {
        let (stem, number) = name.split_at(name.find(|character: char| character.is_ascii_digit())?);
        find_column(stem).zip(number.parse::<usize>().ok()?.checked_sub(1))
    })
}

/// Strips the apostrophe that the delimited writer prepends to formula-like text.
fn strip_formula_escape(cell: &str, is_delimited: bool) -> &str {
    cell.strip_prefix('\'').filter(|_| is_delimited && needs_apostrophe(cell)).unwrap_or(cell)
}

/// Parses a measure column. Booleans become 0 or 1, and blank cells NaN.
fn parse_measure_column(
    name: &str,
    column: &Column,
    origins: &RowOrigins,
    is_semicolon_separated: bool,
) -> Result<Vec<f64>> {
    let column = column.clone().map_values(|_, cell| match cell.trim().to_ascii_lowercase().as_str() {
        "true" => "1".to_owned(),
        "false" => "0".to_owned(),
        "inf" | "infinity" | "1e999" | "1e+999" => f64::MAX.to_string(),
        "-inf" | "-infinity" | "-1e999" | "-1e+999" => f64::MIN.to_string(),
        _ => cell.to_owned(),
    });
    let distinct_values =
        ColumnParser { name, column: &column, origins, is_semicolon_delimited: is_semicolon_separated }
            .parse_numbers()?;
    // JSON has no infinity, so `f64::MAX` represents it.
    let restore_infinity =
        |number: f64| if number.abs() == f64::MAX { number * f64::INFINITY } else { number };
    Ok(column
        .codes
        .iter()
        .map(|&code| distinct_values[code as usize].map_or(f64::NAN, restore_infinity))
        .collect())
}
