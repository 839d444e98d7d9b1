//! The in-memory transaction database.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::data::encoding::encode_rows;
use crate::data::tid_lists::TidLists;
use crate::{Adjustment, CsrArray, DatasetFeatures, Design, Error, Item, Items, Names, Result};

/// Maximum number of baskets, weights included. The product of two counts then fits in an `i64`.
pub const MAX_BASKETS: usize = i32::MAX as usize;
/// Maximum number of lines (item occurrences summed over all baskets).
pub const MAX_LINES: usize = 4_000_000_000;
/// Maximum number of distinct items.
pub const MAX_ITEMS: usize = 1_000_000_000;

/// A transaction database: the input of every search.
///
/// ```
/// let baskets = basketry::Baskets::from_lists([vec!["tea", "milk", "tea"], vec!["tea"]])?;
/// assert_eq!(baskets.total(), 2);
/// assert_eq!(baskets.item_counts()[baskets.items().find("tea")? as usize], 2);
/// # Ok::<(), basketry::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Baskets {
    items: Arc<Items>,
    rows: CsrArray,
    item_counts: Vec<u32>,
    basket_count: u32,
    weights: Option<Vec<u32>>,
    values: Option<Vec<f64>>,
    ids: Option<Arc<Names>>,
    adjustment: Adjustment,
    design: Design,
    /// Vertical index from each item to its row ids, built on first use.
    #[serde(skip)]
    tid_lists: OnceLock<TidLists>,
}

impl Baskets {
    /// Builds baskets from lists of item names, without normalizing the names.
    pub fn from_lists<S: AsRef<str>>(
        lists: impl IntoIterator<Item = impl IntoIterator<Item = S>>,
    ) -> Result<Self> {
        let (mut names, mut codes) = (Names::default(), HashMap::<String, u32>::default());
        let mut intern_name = |name: S| {
            codes.get(name.as_ref()).copied().unwrap_or_else(|| {
                names.push(name.as_ref());
                *codes.entry(name.as_ref().to_owned()).or_insert(names.len() as u32 - 1)
            })
        };
        let rows = lists
            .into_iter()
            .map(|list| list.into_iter().map(&mut intern_name).collect::<Vec<_>>())
            .collect();
        let (mut items, code_to_item) = Items::from_names(&names);
        items.has_exact_names = true;
        Self::from_codes(items, &code_to_item, rows, None)
    }

    /// Builds baskets from `rows` of codes, where `code_to_item` maps each code to an item id.
    ///
    /// Codes that map to an id outside `items` are dropped. Duplicate items in a row are merged, and their
    /// `values`, if any, are summed.
    ///
    /// # Panics
    /// If a code is out of bounds for `code_to_item`, or `values` is shorter than `rows.values()`.
    pub fn from_codes(
        items: Items,
        code_to_item: &[Item],
        rows: CsrArray,
        mut values: Option<Vec<f64>>,
    ) -> Result<Self> {
        check_limit("baskets", rows.len(), MAX_BASKETS)?;
        check_limit("lines", rows.values().len(), MAX_LINES)?;
        check_limit("distinct items", items.len(), MAX_ITEMS)?;
        let (rows, item_counts) = encode_rows(rows, values.as_mut(), code_to_item, items.len());
        Ok(Self {
            items: Arc::new(items),
            item_counts,
            basket_count: rows.len() as u32,
            rows,
            weights: None,
            values,
            ids: None,
            adjustment: Adjustment::default(),
            design: Design::default(),
            tid_lists: OnceLock::new(),
        })
    }

    /// Sets frequency weights: row `i` counts as `weights[i]` identical baskets.
    pub fn with_weights(mut self, weights: Vec<u32>) -> Result<Self> {
        self.check_row_count("weights", weights.len())?;
        let basket_count = weights.iter().map(|&weight| weight as usize).sum();
        check_limit("baskets", basket_count, MAX_BASKETS)?;
        self.item_counts.fill(0);
        self.rows
            .iter_pairs()
            .for_each(|(row, item)| self.item_counts[item as usize] += weights[row as usize]);
        Ok(Self { basket_count: basket_count as u32, weights: Some(weights), ..self })
    }

    /// Sets the id of each row. The default ids are the 1-based row numbers.
    pub fn with_ids(self, ids: impl Into<Arc<Names>>) -> Result<Self> {
        let ids = ids.into();
        self.check_row_count("ids", ids.len())?;
        Ok(Self { ids: Some(ids), ..self })
    }

    /// Sets the covariates that the significance test adjusts for.
    pub fn with_adjustment(self, adjustment: Adjustment) -> Result<Self> {
        let label_codes = adjustment.labels.iter().map(|labels| &labels.codes);
        let mut all_codes =
            label_codes.chain(adjustment.confounders.iter().map(|confounder| &confounder.codes));
        all_codes.try_for_each(|codes| self.check_row_count("labels", codes.len()))?;
        Ok(Self { adjustment, ..self })
    }

    /// The covariates that the significance test adjusts for.
    pub fn adjustment(&self) -> &Adjustment {
        &self.adjustment
    }

    /// Sets the sampling design.
    pub fn with_design(self, design: Design) -> Result<Self> {
        design
            .row_counts()
            .try_for_each(|length| self.check_row_count("customers, weights or cases", length))?;
        if let Some(weight) =
            design.weights.iter().flatten().find(|weight| !(weight.is_finite() && **weight >= 0.))
        {
            return Err(Error::data(format!(
                "a survey weight must be a finite number of 0 or more, got {weight}"
            )));
        }
        if let Some(table) =
            design.table.as_ref().filter(|table| table.item_columns.len() != self.items.len())
        {
            return Err(Error::usage(format!(
                "item_columns must have one entry per item: expected {}, got {}",
                self.items.len(),
                table.item_columns.len()
            )));
        }
        Ok(Self { design, ..self })
    }

    /// The sampling design.
    pub fn design(&self) -> &Design {
        &self.design
    }

    /// Flags for the optional data that these baskets have.
    pub fn features(&self) -> DatasetFeatures {
        DatasetFeatures {
            has_values: self.values.is_some(),
            has_customers: self.design.customers.is_some(),
            is_table: self.design.table.is_some(),
            has_missing_values: self.design.has_missing_values(),
            is_weighted: self.design.weights.is_some(),
            is_adjusted: !self.adjustment.labels.is_empty(),
        }
    }

    pub(crate) fn check_row_count(&self, subject: &str, length: usize) -> Result<()> {
        if length == self.rows.len() {
            return Ok(());
        }
        Err(Error::usage(format!("expected {} {subject} (one per basket), got {length}", self.rows.len())))
    }

    /// Returns the baskets at the indices `rows`, with the item dictionary reduced to the items they contain.
    pub fn select_rows(&self, rows: &[u32]) -> Result<Self> {
        let (row_indices, rows) = (rows, rows.iter().map(|&row| row as usize));
        let mut item_to_code = HashMap::<Item, u32>::default();
        let mut used_items = Vec::new();
        let (mut row_items, mut offsets) = (Vec::new(), vec![0]);
        for row in rows.clone() {
            row_items.extend(self.rows[row].iter().map(|&item| {
                *item_to_code.entry(item).or_insert_with(|| {
                    used_items.push(item);
                    used_items.len() as u32 - 1
                })
            }));
            offsets.push(row_items.len());
        }
        let items = &self.items;
        if items.has_antecedent_copies() {
            let originals = Vec::from_iter(used_items.iter().map(|&item| items.to_original_item(item)));
            used_items.extend(originals.iter().map(|&item| items.to_antecedent_item(item)));
        }
        used_items.sort_unstable();
        used_items.dedup();
        let mut code_to_item = vec![0; item_to_code.len()];
        for (old_item, new_item) in used_items.iter().zip(0..) {
            item_to_code.get(old_item).inspect(|&&code| code_to_item[code as usize] = new_item);
        }
        let values = self.values.as_ref().map(|all_values| {
            rows.clone().flat_map(|row| &all_values[self.rows.span(row)]).copied().collect()
        });
        let subset = Self::from_codes(
            self.items.select_items(&used_items),
            &code_to_item,
            CsrArray::from_parts(row_items, offsets),
            values,
        )?
        .with_ids(Names::from_iter(rows.clone().map(|row| self.id(row))))?
        .with_design(self.design.select_rows(row_indices, &used_items))?
        .with_adjustment(self.adjustment.select_rows(row_indices))?;
        match &self.weights {
            Some(weights) => subset.with_weights(rows.map(|row| weights[row]).collect()),
            None => Ok(subset),
        }
    }

    /// Returns a copy with one extra item per `(attribute index, value code)` in `categories`. A basket
    /// contains a category item if it contains any member product; the item's value is the sum of the
    /// members' values.
    pub fn with_categories(&self, categories: &[(usize, u32)]) -> Result<Self> {
        let (product_count, mut memberships) = (self.items.product_count(), Vec::new());
        let category_items = HashMap::from_iter(categories.iter().copied().zip(self.items.len() as Item..));
        for (attribute_index, attribute) in self.items.attributes.iter().enumerate() {
            memberships.extend(
                attribute.codes[..product_count]
                    .iter()
                    .zip(0..)
                    .filter_map(|(&code, item)| Some((item, *category_items.get(&(attribute_index, code))?))),
            );
        }
        let item_categories = CsrArray::from_pairs(self.items.len(), memberships.iter().copied());
        let (rows, values) = append_category_codes(&self.rows, self.values(), &item_categories);
        self.replace_lines(self.items.with_categories(categories), rows, values)
    }

    /// Returns a copy whose rules count an antecedent item only where it is in `antecedent_lines`, which must have the same
    /// rows and items, and a subset of the lines.
    pub fn with_antecedent_lines(&self, antecedent_lines: &Self) -> Result<Self> {
        self.check_row_count("antecedent rows", antecedent_lines.rows.len())?;
        let (items, mut rows, mut values) =
            (self.items.with_antecedent_copies(), CsrArray::default(), Vec::new());
        for (row, (own_items, antecedent_items)) in
            self.rows.iter().zip(antecedent_lines.rows.iter()).enumerate()
        {
            rows.push(&Vec::from_iter(
                own_items
                    .iter()
                    .copied()
                    .chain(antecedent_items.iter().map(|&item| items.to_antecedent_item(item))),
            ));
            for baskets in [self, antecedent_lines] {
                values.extend(baskets.values().map_or(&[][..], |values| &values[baskets.rows.span(row)]));
            }
        }
        self.replace_lines(items, rows, self.values.is_some().then_some(values))
    }

    /// Returns these baskets with other `items`, of which `rows` has the ids.
    fn replace_lines(&self, items: Items, rows: CsrArray, values: Option<Vec<f64>>) -> Result<Self> {
        let (identity_map, mut design) = (Vec::from_iter(0..items.len() as Item), self.design.clone());
        design.table.iter_mut().for_each(|table| table.item_columns.resize(items.len(), u32::MAX));
        let baskets = Self::from_codes(items, &identity_map, rows, values)?;
        let baskets = Self { ids: self.ids.clone(), adjustment: self.adjustment.clone(), design, ..baskets };
        if let Some(weights) = self.weights.clone() { baskets.with_weights(weights) } else { Ok(baskets) }
    }

    /// The number of products in `row`, excluding the category items and antecedent copies at its end.
    #[inline]
    pub fn basket_size(&self, row: usize) -> usize {
        let (items, product_count) = (&self.rows[row], self.items.product_count());
        items.len() - items.iter().rev().take_while(|&&item| item as usize >= product_count).count()
    }

    /// Returns every `step`-th row, with the same item dictionary. Of the per-row data, only `weights` is
    /// retained.
    pub(crate) fn sample_rows(&self, step: usize) -> Result<Self> {
        let rows: CsrArray = self.rows.iter().step_by(step).collect();
        let weights = (0..self.rows.len() as u32).step_by(step).map(|row| self.weight(row));
        let mut item_counts = vec![0; self.item_counts.len()];
        rows.values().iter().for_each(|&item| item_counts[item as usize] += 1);
        let sample = Self {
            items: self.items.clone(),
            basket_count: rows.len() as u32,
            rows,
            item_counts,
            weights: None,
            values: None,
            ids: None,
            adjustment: Adjustment::default(),
            design: Design::default(),
            tid_lists: OnceLock::new(),
        };
        if self.weights.is_some() { sample.with_weights(weights.collect()) } else { Ok(sample) }
    }

    /// The item dictionary.
    pub fn items(&self) -> &Arc<Items> {
        &self.items
    }

    /// The distinct items of each basket, in input order.
    pub fn rows(&self) -> &CsrArray {
        &self.rows
    }

    /// The number of baskets N, weights included.
    pub fn total(&self) -> u32 {
        self.basket_count
    }

    /// The support count of each item, indexed by item id.
    pub fn item_counts(&self) -> &[u32] {
        &self.item_counts
    }

    /// The frequency weight of each row, or `None` if all weights are 1.
    pub fn weights(&self) -> Option<&[u32]> {
        self.weights.as_deref()
    }

    #[inline]
    pub(crate) fn weight(&self, row: u32) -> u32 {
        self.weights.as_ref().map_or(1, |weights| weights[row as usize])
    }

    /// The frequency weight of `row` times its survey weight, if any.
    #[inline]
    pub(crate) fn effective_weight(&self, row: u32) -> f64 {
        f64::from(self.weight(row)) * self.design.weights.as_ref().map_or(1., |weights| weights[row as usize])
    }

    /// Sums the effective weights (frequency × survey) of the rows that contain all of `items`.
    pub fn compute_weighted_count(&self, items: &[Item]) -> f64 {
        self.rows_containing(items).iter().map(|&row| self.effective_weight(row)).sum()
    }

    /// The monetary value of each element of [`Baskets::rows`], if values were supplied.
    pub fn values(&self) -> Option<&[f64]> {
        self.values.as_deref()
    }

    /// The id of `row`, or its 1-based number if no ids were set.
    pub fn id(&self, row: usize) -> Cow<'_, str> {
        self.ids.as_ref().map_or_else(|| (row + 1).to_string().into(), |ids| ids[row].into())
    }

    pub(crate) fn tid_lists(&self) -> &TidLists {
        self.tid_lists.get_or_init(|| TidLists::new(self.items.len(), &self.rows))
    }

    pub(crate) fn tid_list(&self, item: Item) -> &[u32] {
        self.tid_lists().get(item)
    }

    /// The ascending indices of the rows that contain all of `items`.
    pub fn rows_containing(&self, items: &[Item]) -> Cow<'_, [u32]> {
        self.tid_lists().intersect_all(items)
    }

    /// Returns the number of baskets that contain all of `items`, weights included.
    pub fn count_support(&self, items: &[Item]) -> u32 {
        self.rows_containing(items).iter().map(|&row| self.weight(row)).sum()
    }
}

/// Appends to each of `rows` the `categories` of each of its codes, with that code's element of `values`.
pub fn append_category_codes(
    rows: &CsrArray,
    values: Option<&[f64]>,
    categories: &CsrArray,
) -> (CsrArray, Option<Vec<f64>>) {
    let (mut new_rows, mut new_values, mut new_codes) = (CsrArray::default(), Vec::new(), Vec::new());
    for (row, codes) in rows.iter().enumerate() {
        let iter_categories = || {
            codes.iter().enumerate().flat_map(|(position, &code)| {
                categories[code as usize].iter().map(move |&category| (position, category))
            })
        };
        new_codes.clear();
        new_codes.extend(codes.iter().copied().chain(iter_categories().map(|membership| membership.1)));
        new_rows.push(&new_codes);
        if let Some(row_values) = values.map(|values| &values[rows.span(row)]) {
            new_values.extend(
                row_values
                    .iter()
                    .copied()
                    .chain(iter_categories().map(|membership| row_values[membership.0])),
            );
        }
    }
    (new_rows, values.map(|_| new_values))
}

/// Returns a limit error that names `subject` if `count` exceeds `limit`.
pub fn check_limit(subject: &str, count: usize, limit: usize) -> Result<()> {
    if count <= limit {
        return Ok(());
    }
    Err(Error::limit(format!(
        "too many {subject}: {} exceeds the limit of {}",
        crate::format_thousands(count as u128),
        crate::format_thousands(limit as u128)
    )))
}
