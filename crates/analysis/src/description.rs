//! What a data set is like, for a frontend that lets the user choose how to read and query it.

use basketry::{DatasetFeatures, Item, Result, RuleOptions};
use basketry_io::{InputDescription, ReadOptions, Requirements, ViewSpec};
use serde::Serialize;

use crate::Analysis;
use crate::view::View;

/// The number of items of a sample basket that are listed.
const MAX_SAMPLE_ITEMS: usize = 40;

/// The columns of a data set, and the analyses that they allow.
#[derive(Serialize)]
pub struct DataDescription {
    #[serde(flatten)]
    input: InputDescription,
    features: DatasetFeatures,
    time: Option<TimeDescription>,
}

#[derive(Serialize)]
struct TimeDescription {
    column: String,
    /// For dates, the earliest, the median and the latest, in days since 1970.
    days: Option<[f64; 3]>,
}

/// Some baskets of a view.
#[derive(Serialize)]
pub struct BasketSample {
    /// The number of baskets that they were taken from.
    total_count: usize,
    baskets: Vec<SampleBasket>,
}

#[derive(Serialize)]
struct SampleBasket {
    id: String,
    size: usize,
    /// Display names, each with whether the rule has that item. Those come first.
    items: Vec<(String, bool)>,
}

impl Analysis {
    /// Whether views with `options` can use the loaded columns, without reading the input again.
    #[doc(hidden)]
    pub fn has_same_decoding(&self, options: &ReadOptions) -> bool {
        self.cache.table.has_same_decoding(options)
    }

    /// Describes the loaded data as `options` read it.
    #[doc(hidden)]
    pub fn describe_data(&self, options: &ReadOptions) -> Result<DataDescription> {
        let spec = ViewSpec { options: options.clone(), requirements: Requirements::default() };
        let features = self.prepare_view(spec.clone())?.baskets().features();
        // A time column that cannot be parsed only rules out the analyses that need it.
        let timed_spec = ViewSpec { requirements: Requirements::default().with_time(), ..spec.clone() };
        let is_time_declined = options.time == Some(basketry_io::ColumnChoice::NoColumn);
        let timed_view = (!is_time_declined).then(|| self.prepare_view(timed_spec).ok()).flatten();
        let time = timed_view.as_ref().and_then(|view| view.dataset.times.as_ref()).map(|times| {
            let mut days = Vec::from_iter(times.values.iter().copied().filter(|time| !time.is_nan()));
            days.sort_unstable_by(f64::total_cmp);
            let days = (times.has_dates && !days.is_empty())
                .then(|| [0, days.len() / 2, days.len() - 1].map(|index| days[index]));
            TimeDescription { column: times.title.clone(), days }
        });
        Ok(DataDescription { input: self.cache.table.describe_input(&spec)?, features, time })
    }
}

impl View {
    /// Lists the first `limit` baskets that contain the rule `lhs → rhs`, or of all if it is empty.
    pub(crate) fn sample_baskets(
        &self,
        lhs: &[String],
        rhs: &[String],
        limit: usize,
    ) -> Result<BasketSample> {
        let (baskets, items) = (self.baskets(), self.baskets().items());
        let rules =
            (!lhs.is_empty()).then(|| baskets.measure(lhs, rhs, &RuleOptions::default())).transpose()?;
        let rule_items = rules.map_or(Vec::new(), |rules| [rules.get(0).lhs(), rules.get(0).rhs()].concat());
        let is_in_rule =
            |item: Item| rule_items.iter().any(|&rule_item| items.to_original_item(rule_item) == item);
        let describe_basket = |&row: &u32| {
            let mut products = baskets.rows()[row as usize][..baskets.basket_size(row as usize)].to_vec();
            products.sort_by_key(|&item| !is_in_rule(item));
            SampleBasket {
                id: baskets.id(row as usize).into_owned(),
                size: products.len(),
                items: products
                    .iter()
                    .take(MAX_SAMPLE_ITEMS)
                    .map(|&item| (items.display_name(item), is_in_rule(item)))
                    .collect(),
            }
        };
        let rows = baskets.rows_containing(&rule_items);
        Ok(BasketSample {
            total_count: rows.len(),
            baskets: rows.iter().take(limit).map(describe_basket).collect(),
        })
    }
}
