//! The `items` command: statistics of each item, and their differences between groups.

use std::sync::Arc;

use basketry::internal::{check_limit, validate_top};
use basketry::{
    DEFAULT_MAX_RESULTS, DatasetFeatures, Difference, Error, Item, ItemContrast, ItemStatistics, Items,
    Labels, MeasureKind, Result,
};
use basketry_io::output::{ColumnChunk, DataType, Field, Table};
use basketry_io::{Diagnostic, MessageValue, diagnostic, message};
use basketry_report::TableDescription;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::columns::{build_group_field, build_item_field, build_keyword_field};
use crate::differences::describe_item_differences;
use crate::groups::list_group_codes;
use crate::options::{ItemMeasure, ItemOptions};
use crate::view::View;
use crate::{Outcome, TabularResult};

/// The findings name this many items, of the `MAX_HIGHLIGHT_RANK` most frequent, since a rare one leads by chance.
const HIGHLIGHT_COUNT: usize = 3;
const MAX_HIGHLIGHT_RANK: usize = 50;

impl ItemMeasure {
    fn get_value(self, statistics: &ItemStatistics) -> f64 {
        match self {
            Self::Count => statistics.count.into(),
            Self::Support => statistics.support,
            Self::MeanBasketSize => statistics.mean_basket_size,
            Self::Customers => statistics.customer_count.into(),
            Self::RepeatRate => statistics.repeat_rate,
            Self::MedianDays => statistics.median_interval,
            Self::Value => statistics.value,
            Self::AttachedValue => statistics.attached_value,
        }
    }

    fn to_field(self) -> Field {
        let kind = match self {
            Self::Count | Self::Customers => MeasureKind::Integer,
            Self::Support => MeasureKind::Fraction,
            Self::RepeatRate => MeasureKind::Rate,
            _ => MeasureKind::Real,
        };
        Field::new(self.keyword(), DataType::Number(kind))
    }

    /// Describes the column that the measure requires, if the data lacks it.
    fn find_missing_column(self, features: DatasetFeatures, has_times: bool) -> Option<&'static str> {
        match self {
            Self::Customers | Self::RepeatRate | Self::MedianDays if !features.has_customers => {
                Some("a customer column: set ⟦customer⟧")
            }
            Self::MedianDays if !has_times => Some("a time column: set ⟦time⟧"),
            Self::Value | Self::AttachedValue if !features.has_values => {
                Some("a money column: set ⟦value⟧ or ⟦price⟧")
            }
            _ => None,
        }
    }
}

/// One row of an [`ItemTable`].
#[derive(Clone, Copy, Debug)]
pub struct ItemRow<'a> {
    /// The group's label, which is empty if there are no groups.
    pub group: &'a str,
    /// The item's name.
    pub item: &'a str,
    /// The item's statistics in the group.
    pub statistics: ItemStatistics,
    /// The comparison with the other groups, if it can be estimated.
    pub contrast: Option<&'a ItemContrast>,
}

/// The sparse figures from which any row is computed.
#[derive(Serialize, Deserialize)]
struct ItemFigures {
    /// For each group code, the items that it has, ascending.
    statistics: Vec<Vec<ItemStatistics>>,
    contrasts: Vec<ItemContrast>,
}

impl ItemFigures {
    fn get_statistics(&self, (item, group): (Item, u32)) -> ItemStatistics {
        let statistics = &self.statistics[group as usize];
        statistics
            .binary_search_by_key(&item, |entry| entry.item)
            .map_or_else(|_| ItemStatistics::new(item), |index| statistics[index])
    }

    fn find_contrast(&self, key: (Item, u32)) -> Option<&ItemContrast> {
        self.contrasts
            .binary_search_by_key(&key, |entry| (entry.item, entry.group))
            .ok()
            .map(|index| &self.contrasts[index])
    }
}

/// One row for each item, or for each group and item.
#[derive(Clone, Serialize, Deserialize)]
pub struct ItemTable {
    items: Arc<Items>,
    /// The group names, with their codes in display order.
    groups: Option<Labels>,
    figures: Arc<ItemFigures>,
    /// The item and the group code of each row.
    keys: Arc<Vec<(Item, u32)>>,
    measures: Vec<ItemMeasure>,
    sort: Option<ItemMeasure>,
}

impl View {
    /// Describes each item, and compares the groups' rates of it if there are groups.
    pub fn items(&self, options: &ItemOptions) -> Result<Outcome<ItemTable>> {
        let (baskets, groups) = (self.baskets(), self.dataset.groups.as_ref());
        let (features, has_times) = (baskets.features(), self.dataset.times.is_some());
        options.top.map_or(Ok(()), validate_top)?;
        basketry::RuleOptions { alpha: options.alpha, ..Default::default() }.validate()?;
        if let Some((sort, column)) =
            options.sort.and_then(|sort| Some((sort, sort.find_missing_column(features, has_times)?)))
        {
            return Err(Error::usage(format!("⟦sort={sort}⟧ requires {column}")));
        }
        let min_count = options.min_support.map_or(Ok(1), |support| support.to_min_count(baskets.total()))?;
        let (item_counts, group_codes) = (baskets.item_counts(), groups.map_or(vec![0], list_group_codes));
        let listed_items =
            options.only.iter().map(|name| baskets.items().find(name)).collect::<Result<Vec<_>>>()?;
        let is_listed = |item: &Item| {
            item_counts[*item as usize] >= min_count
                && (listed_items.is_empty() || listed_items.contains(item))
        };
        let ascending_items = Vec::from_iter((0..item_counts.len() as Item).filter(is_listed));
        let mut items = ascending_items.clone();
        items.sort_by_key(|&item| !item_counts[item as usize]);
        let max_results = options.max_results.max(options.top.map_or(0, |_| DEFAULT_MAX_RESULTS));
        check_limit(
            "rows (⟦max_results⟧): set ⟦min_support⟧ or ⟦level⟧",
            items.len() * group_codes.len(),
            max_results as usize,
        )?;

        let (statistics, contrasts) = rayon::join(
            || {
                let visits =
                    (features.has_customers && has_times).then(|| self.group_visits("items")).transpose()?;
                baskets.describe_items(groups, visits.as_ref())
            },
            || {
                groups
                    .map(|groups| baskets.compare_items(&ascending_items, groups, options.alpha, true))
                    .transpose()
            },
        );
        let (statistics, contrasts) = (statistics?, contrasts?);
        let mut findings =
            vec![diagnostic!("results_found", "Found {item_count:item}", item_count = items.len())];
        if let Some((groups, contrasts)) = groups.zip(contrasts.as_ref()) {
            findings =
                describe_item_differences(baskets.items(), items.len(), groups, contrasts, options.alpha);
        }
        let figures = ItemFigures {
            statistics,
            contrasts: contrasts.map(|contrasts| contrasts.entries).unwrap_or_default(),
        };
        let mut keys = order_rows(&figures, &items, &group_codes, options.sort)?;
        keys.truncate(options.top.unwrap_or(usize::MAX));
        let table = ItemTable {
            items: baskets.items().clone(),
            groups: groups.map(|groups| Labels { codes: group_codes, ..groups.select_rows(&[]) }),
            figures: figures.into(),
            keys: keys.into(),
            measures: ItemMeasure::ALL
                .iter()
                .copied()
                .filter(|measure| measure.find_missing_column(features, has_times).is_none())
                .collect(),
            sort: options.sort,
        };
        if groups.is_none() && listed_items.is_empty() {
            findings.extend(table.describe_highlights(&items));
        }
        let settings = [
            options.min_support.map(|_| message!("minimum support {min_count:basket}", min_count)),
            options.sort.map(|sort| message!("sorted by {sort}", sort = sort.keyword())),
            options.top.map(|top| message!("the top {top}", top)),
        ];
        let mut outcome = self.build_outcome(settings.into_iter().flatten().collect(), findings, table);
        outcome.metadata.uses_statistics = true;
        Ok(outcome)
    }
}

/// Returns each pair of `items` and `group_codes`: in the order of `sort`, or else first those that were judged: the
/// higher, the lower and the others, each by p-value.
fn order_rows(
    figures: &ItemFigures,
    items: &[Item],
    group_codes: &[u32],
    sort: Option<ItemMeasure>,
) -> Result<Vec<(Item, u32)>> {
    let mut leading_rows = Vec::from_iter(
        figures.contrasts.iter().filter(|entry| sort.is_none() && entry.difference != Difference::TooFew),
    );
    let leading_keys =
        foldhash::HashSet::from_iter(leading_rows.iter().map(|entry| (entry.item, entry.group)));
    leading_rows.sort_by(|a, b| {
        (a.difference as u8).cmp(&(b.difference as u8)).then(a.p_value.total_cmp(&b.p_value))
    });
    let mut keys = Vec::new();
    keys.try_reserve_exact(items.len() * group_codes.len())?;
    keys.extend(leading_rows.iter().map(|entry| (entry.item, entry.group)));
    let all_keys = items.iter().flat_map(|&item| group_codes.iter().map(move |&group| (item, group)));
    keys.extend(all_keys.filter(|key| !leading_keys.contains(key)));
    if let Some(sort) = sort {
        let get_value = |&key: &(Item, u32)| sort.get_value(&figures.get_statistics(key)).max(f64::MIN);
        let mut entries: Vec<_> = keys.par_iter().map(|key| (get_value(key), *key)).collect();
        entries.par_sort_by(|a, b| b.0.total_cmp(&a.0));
        keys = entries.into_iter().map(|entry| entry.1).collect();
    }
    Ok(keys)
}

impl ItemTable {
    /// Iterates over the rows.
    pub fn iter(&self) -> impl Iterator<Item = ItemRow<'_>> {
        self.keys.iter().map(|&key @ (item, group)| ItemRow {
            group: self.groups.as_ref().map_or("", |groups| &groups.names[group as usize]),
            item: self.items.name(item),
            statistics: self.figures.get_statistics(key),
            contrast: self.figures.find_contrast(key),
        })
    }

    /// Names the leaders in a few measures, among the first of `frequent_items`.
    fn describe_highlights(&self, frequent_items: &[Item]) -> impl Iterator<Item = Diagnostic> {
        let products =
            frequent_items.iter().filter(|&&item| !self.items.is_non_product(item)).take(MAX_HIGHLIGHT_RANK);
        let statistics = Vec::from_iter(products.map(|&item| self.figures.get_statistics((item, 0))));
        let highlights = [
            (ItemMeasure::Support, "Most frequent", "{item} ({value:.1}% of {basket}s)", 100.),
            (
                ItemMeasure::MeanBasketSize,
                "Of the best sellers, in the largest {basket}s",
                "{item} ({value:.1} items)",
                1.,
            ),
            (
                ItemMeasure::RepeatRate,
                "Of the best sellers, most often bought again",
                "{item} (by {value:.0}% of its customers)",
                100.,
            ),
            (
                ItemMeasure::AttachedValue,
                "Of the best sellers, with the most value in other lines",
                "{item} ({value})",
                1.,
            ),
        ];
        let highlights = highlights.into_iter().filter(|highlight| self.measures.contains(&highlight.0));
        highlights.filter_map(move |(measure, lead, template, scale)| {
            let mut leaders = Vec::from_iter(statistics.iter().filter(|entry| measure.get_value(entry) > 0.));
            leaders.sort_by(|a, b| measure.get_value(b).total_cmp(&measure.get_value(a)));
            let describe_item = |entry: &&ItemStatistics| {
                let value = scale * measure.get_value(entry);
                let value = if measure == ItemMeasure::AttachedValue {
                    MessageValue::Integer(value.round() as u64)
                } else {
                    value.into()
                };
                message!(template, item = self.items.display_name(entry.item), value)
            };
            let items = Vec::from_iter(leaders.iter().take(HIGHLIGHT_COUNT).map(describe_item));
            (!items.is_empty()).then(|| {
                diagnostic!(
                    "item_leaders",
                    "{lead}: {items}",
                    lead = message!(lead),
                    items,
                    measure = measure.keyword()
                )
            })
        })
    }

    fn compute_columns(&self, keys: &[(Item, u32)]) -> Vec<ColumnChunk> {
        let statistics = Vec::from_iter(keys.iter().map(|&key| self.figures.get_statistics(key)));
        let mut columns = vec![ColumnChunk::Codes(keys.iter().map(|key| key.0).collect())];
        columns.extend(self.measures.iter().map(|measure| {
            ColumnChunk::Numbers(statistics.iter().map(|entry| measure.get_value(entry)).collect())
        }));
        let Some(groups) = &self.groups else { return columns };
        columns.insert(
            0,
            ColumnChunk::from_text_codes(&groups.names, &Vec::from_iter(keys.iter().map(|key| key.1))),
        );
        let contrasts = Vec::from_iter(keys.iter().map(|&key| self.figures.find_contrast(key)));
        columns.extend((0..4).map(|index| {
            let get_number =
                |contrast: &ItemContrast| contrast.ratio.get(index).copied().unwrap_or(contrast.p_value);
            ColumnChunk::Numbers(
                contrasts.iter().map(|contrast| contrast.map_or(f64::NAN, get_number)).collect(),
            )
        }));
        let get_code = |contrast: &Option<&ItemContrast>| {
            contrast.map_or(Difference::TooFew, |contrast| contrast.difference) as u32
        };
        columns.push(ColumnChunk::Codes(contrasts.iter().map(get_code).collect()));
        columns
    }
}

impl TabularResult for ItemTable {
    fn row_count(&self) -> usize {
        self.keys.len()
    }

    fn title(&self) -> &'static str {
        "items"
    }

    fn to_table(&self) -> Table {
        let mut fields = vec![build_item_field("item", &self.items)];
        fields.extend(self.measures.iter().map(|measure| measure.to_field()));
        if let Some(groups) = &self.groups {
            fields.extend(
                ["ratio", "ratio_low", "ratio_high"]
                    .map(|name| Field::new(name, DataType::Number(MeasureKind::Real))),
            );
            fields.push(Field::new("p_value", DataType::Number(MeasureKind::Probability)));
            fields.push(build_keyword_field("change", Difference::ALL));
            fields.insert(0, build_group_field(groups, &fields));
        }
        let table = self.clone();
        Table::from_ranges(fields, self.keys.len(), move |rows| table.compute_columns(&table.keys[rows]))
    }

    fn list_preview_columns(&self) -> Option<Vec<String>> {
        self.groups.as_ref()?;
        let sort = self
            .sort
            .filter(|sort| !matches!(sort, ItemMeasure::Count | ItemMeasure::Support))
            .map(ItemMeasure::keyword);
        let names = ["count", "support"].into_iter().chain(sort).chain([
            "ratio",
            "ratio_low",
            "ratio_high",
            "p_value",
            "change",
        ]);
        Some(names.map(str::to_owned).collect())
    }

    fn count_key_columns(&self) -> Option<usize> {
        Some(1 + usize::from(self.groups.is_some()))
    }

    fn describe_table(&self) -> TableDescription {
        match &self.groups {
            Some(groups) => TableDescription::new(
                format!("What sells more by {}", groups.title),
                "The ratio is the item's rate in the group over its rate in the other groups, among baskets of like size: 1 is no \
                difference. A row is higher or lower only if chance would rarely give it, among all that were tried.",
            ),
            None => TableDescription::new(
                "Items",
                "A basket's size is its number of distinct items. Attached value is the sum of all other lines in the item's baskets.",
            ),
        }
    }
}
