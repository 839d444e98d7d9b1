//! Switching: the products that a product's buyers take in its place on other visits.
//!
//! A switch is a change of product between a customer's successive visits with exactly one product of a category. Most
//! products have few, so a substitute's share also draws on what else its buyers bought in the category, and is
//! shrunk towards the market shares of the category and of the products with the same catalogue attributes.

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::options::Command;
use crate::util::select::retain_top;
use crate::{Baskets, CsrArray, Error, Item, Items, MISSING_LABEL, Result, Visits, declare_options, job};

/// The weight of the market shares, in switches.
const PRIOR_WEIGHT: f64 = 80.;
/// The part of that weight which goes to products that share an attribute, such as the brand.
const ATTRIBUTE_FRACTION: f64 = 0.3;
/// The weight, in switches, of the other products that one buyer bought in the category.
const REPERTOIRE_WEIGHT: f64 = 2.;
/// A customer who bought more products of a category shows no preference, and would take quadratic time.
const MAX_REPERTOIRE_SIZE: usize = 256;
/// This many best sellers of each segment, beyond `top`, are candidates without any evidence.
const EXTRA_CANDIDATES: usize = 4;
const NO_CATEGORY: u32 = u32::MAX;

declare_options! {
    /// Options for [`Baskets::switching`](crate::Baskets::switching).
    #[common(commands(&[Command::Switching]))]
    pub struct SwitchingOptions {
        /// The attribute, such as the category, whose products are alternatives to each other
        #[option(value_name("COL").is_required(true))]
        pub within: Option<String>,
        /// Maximum number of substitutes per product
        #[option(value_name("K"))]
        pub top: usize = 5,
        /// List only the substitutes of this product
        #[option(value_name("ITEM"))]
        pub lhs: Vec<String>,
        /// Keep the lines that are not products, such as postage
        #[option(heading("Options"))]
        pub keep_non_products: bool,
    }
}

/// One entry in a product's list of substitutes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Substitution {
    /// The product.
    pub item: Item,
    /// The product that is taken in its place.
    pub substitute: Item,
    /// The rank in the product's list, starting at 1.
    pub rank: u32,
    /// The estimated fraction of the product's switches that are with `substitute`.
    pub share: f64,
    /// The number of switches between the two, in either direction.
    pub switch_count: u32,
    /// The number of customers who made them.
    pub customer_count: u32,
    /// `share` over the substitute's fraction of the category's purchases.
    pub affinity: f64,
    /// The fraction of the product's purchases by customers who bought nothing else in the category.
    pub exclusive_share: f64,
}

/// The substitutes of all products.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Switching {
    /// Ordered by the product's descending count, and then by rank.
    pub entries: Vec<Substitution>,
    /// The number of switches in all categories.
    pub switch_count: usize,
}

/// What each customer bought in each category.
#[derive(Default)]
struct Repertoires {
    /// The distinct products of one customer in one category. `visit_counts` has the visits with each.
    items: CsrArray,
    visit_counts: Vec<u32>,
    /// `(lower item, higher item, count)` of one customer's switches between two products.
    switches: Vec<(Item, Item, u32)>,
}

impl Repertoires {
    fn new(visits: &Visits, categories: &[u32]) -> Result<Self> {
        job::begin_phase("finding switches", visits.histories.len());
        let scan_histories = |histories: &[std::ops::Range<usize>]| {
            let (mut result, mut purchases, mut items, mut switches) =
                (Self::default(), Vec::new(), Vec::new(), Vec::new());
            for history in histories {
                purchases.clear();
                for visit in history.clone() {
                    let entries = visits.items[visit]
                        .iter()
                        .map(|&item| (categories[item as usize], visit as u32, item));
                    purchases.extend(entries.filter(|entry| entry.0 != NO_CATEGORY));
                }
                purchases.sort_unstable_by_key(|entry| u64::from(entry.0) << 32 | u64::from(entry.1));
                for purchases in purchases.chunk_by(|a, b| a.0 == b.0) {
                    let mut last_item = None;
                    for &[(.., item)] in purchases.chunk_by(|a, b| a.1 == b.1).filter_map(<[_]>::as_array) {
                        let previous_item =
                            last_item.replace(item).filter(|&previous_item| previous_item != item);
                        switches.extend(
                            previous_item.map(|previous_item: Item| {
                                (item.min(previous_item), item.max(previous_item))
                            }),
                        );
                    }
                    items.clear();
                    items.extend(purchases.iter().map(|entry| entry.2));
                    items.sort_unstable();
                    result.visit_counts.extend(items.chunk_by(Item::eq).map(|run| run.len() as u32));
                    items.dedup();
                    result.items.push(&items);
                }
                switches.sort_unstable();
                result.switches.extend(
                    switches.chunk_by(|a, b| a == b).map(|run| (run[0].0, run[0].1, run.len() as u32)),
                );
                switches.clear();
            }
            job::advance_progress(histories.len()).map(|()| result)
        };
        let mut result = Self::default();
        for part in visits.histories.par_chunks(128).map(scan_histories).collect::<Result<Vec<_>>>()? {
            result.items.append(&part.items)?;
            result.visit_counts.extend(part.visit_counts);
            result.switches.extend(part.switches);
        }
        Ok(result)
    }
}

/// A partition of the products: into categories, or into the values of another attribute within each.
struct Segments {
    /// The segment of each item, or `NO_CATEGORY`.
    codes: Vec<u32>,
    /// The products of each segment, by descending popularity.
    members: CsrArray,
    popularities: Vec<f64>,
}

impl Segments {
    fn new(keys: impl Iterator<Item = Option<(u32, u32)>>, ranking: &[Item], popularities: &[f64]) -> Self {
        let mut ids = HashMap::default();
        let codes = Vec::from_iter(keys.map(|key| {
            let next_id = ids.len() as u32;
            key.map_or(NO_CATEGORY, |key| *ids.entry(key).or_insert(next_id))
        }));
        let pairs =
            ranking.iter().map(|&item| (codes[item as usize], item)).filter(|pair| pair.0 != NO_CATEGORY);
        let members = CsrArray::from_pairs(ids.len(), pairs);
        let popularities =
            members.iter().map(|items| items.iter().map(|&item| popularities[item as usize]).sum()).collect();
        Self { codes, members, popularities }
    }

    fn list_members(&self, item: Item) -> &[Item] {
        Some(self.codes[item as usize])
            .filter(|&code| code != NO_CATEGORY)
            .map_or(&[], |code| &self.members[code as usize])
    }
}

/// Returns each product's code in the attribute at `attribute_index`, or `NO_CATEGORY` if it has no value.
fn list_attribute_codes(items: &Items, attribute_index: usize) -> Vec<u32> {
    let attribute = &items.attributes[attribute_index];
    let missing_code = attribute.names.iter().position(|name| name == MISSING_LABEL).map(|code| code as u32);
    attribute.codes.iter().map(|&code| if Some(code) == missing_code { NO_CATEGORY } else { code }).collect()
}

#[derive(Clone, Copy, Default)]
struct Evidence {
    weight: f64,
    switch_count: u32,
    customer_count: u32,
    is_candidate: bool,
}

impl Baskets {
    /// Estimates each product's top substitutes among the products with its value of `options.within`.
    pub fn switching(&self, visits: &Visits, options: &SwitchingOptions) -> Result<Switching> {
        crate::itemsets::validate_top(options.top)?;
        visits.check_repeat_visits(self)?;
        let (items, item_counts) = (self.items(), self.item_counts());
        let within_index = items.find_attribute(
            options.within.as_ref().ok_or_else(|| Error::usage("switching requires ⟦within⟧"))?,
        )?;
        let listed_items = options.lhs.iter().map(|name| items.find(name)).collect::<Result<Vec<_>>>()?;
        let mut categories = list_attribute_codes(items, within_index);
        categories[items.product_count()..].fill(NO_CATEGORY);
        if !options.keep_non_products && !listed_items.iter().any(|&item| items.is_non_product(item)) {
            items.non_products.iter().for_each(|&item| categories[item as usize] = NO_CATEGORY);
        }
        let repertoires = Repertoires::new(visits, &categories)?;
        let purchases = repertoires.items.iter_pairs().zip(0..).map(|((_, item), index)| (item, index));
        let purchases_by_item = CsrArray::from_pairs(items.len(), purchases);
        let repertoire_indices = Vec::from_iter(repertoires.items.iter_pairs().map(|pair| pair.0));
        // The square root keeps one customer's habit from outweighing many customers.
        let purchase_weights =
            Vec::from_iter(repertoires.visit_counts.iter().map(|&count| f64::from(count).sqrt()));
        let switch_ends = repertoires
            .switches
            .iter()
            .zip(0..)
            .flat_map(|(switch, index)| [(switch.0, index), (switch.1, index)]);
        let switches_by_item = CsrArray::from_pairs(items.len(), switch_ends);

        // A product that many customers buy attracts more switches than one that a few buy as often.
        let compute_popularity =
            |(&count, purchases): (&u32, &[u32])| (f64::from(count) * purchases.len().max(1) as f64).sqrt();
        let popularities =
            Vec::from_iter(item_counts.iter().zip(purchases_by_item.iter()).map(compute_popularity));
        let mut ranking =
            Vec::from_iter((0..items.len() as Item).filter(|&item| categories[item as usize] != NO_CATEGORY));
        ranking.sort_by(|&a, &b| popularities[b as usize].total_cmp(&popularities[a as usize]));
        let build_segments = |attribute_index: usize| {
            let keys = categories.iter().copied().zip(list_attribute_codes(items, attribute_index));
            Segments::new(
                keys.map(|key| (key.0 != NO_CATEGORY && key.1 != NO_CATEGORY).then_some(key)),
                &ranking,
                &popularities,
            )
        };
        let segmentations: Vec<Segments> =
            (0..items.attributes.len()).into_par_iter().map(build_segments).collect();
        let whole_categories = &segmentations[within_index];
        let count_purchases =
            |items: &[Item]| items.iter().map(|&item| f64::from(item_counts[item as usize])).sum::<f64>();
        let category_counts = Vec::from_iter(whole_categories.members.iter().map(count_purchases));

        let list_substitutes = |evidence: &mut Vec<Evidence>, &item: &Item| {
            let (mut candidates, mut total_weight) = (Vec::new(), PRIOR_WEIGHT);
            let mut add_evidence = |other_item: Item, weight: f64, switch_count: u32| {
                if other_item != item {
                    let entry = &mut evidence[other_item as usize];
                    candidates
                        .extend((!std::mem::replace(&mut entry.is_candidate, true)).then_some(other_item));
                    entry.weight += weight;
                    entry.switch_count += switch_count;
                    entry.customer_count += u32::from(switch_count > 0);
                    total_weight += weight;
                }
            };
            for &index in &switches_by_item[item as usize] {
                let (lower_item, higher_item, count) = repertoires.switches[index as usize];
                add_evidence(lower_item ^ higher_item ^ item, f64::from(count).sqrt(), count);
            }
            let (mut visit_count, mut exclusive_count) = (0, 0);
            for purchase in purchases_by_item[item as usize].iter().map(|&index| index as usize) {
                let span = repertoires.items.span(repertoire_indices[purchase] as usize);
                visit_count += repertoires.visit_counts[purchase];
                exclusive_count += repertoires.visit_counts[purchase] * u32::from(span.len() == 1);
                if span.len() <= MAX_REPERTOIRE_SIZE {
                    let scale = REPERTOIRE_WEIGHT * purchase_weights[purchase]
                        / purchase_weights[span.clone()].iter().sum::<f64>();
                    span.for_each(|index| {
                        add_evidence(repertoires.items.values()[index], scale * purchase_weights[index], 0)
                    });
                }
            }
            // An attribute is informative if it sets some other products of the category apart.
            let category_size = whole_categories.list_members(item).len();
            let informative = segmentations
                .iter()
                .filter(|segments| (2..category_size).contains(&segments.list_members(item).len()));
            let mut priors = Vec::from_iter(informative.map(|segments| (segments, 0.)));
            let attribute_count = priors.len() as f64;
            priors.iter_mut().for_each(|prior| prior.1 = ATTRIBUTE_FRACTION / attribute_count);
            priors.push((whole_categories, if priors.is_empty() { 1. } else { 1. - ATTRIBUTE_FRACTION }));
            for (segments, scale) in &mut priors {
                *scale *= PRIOR_WEIGHT
                    / (segments.popularities[segments.codes[item as usize] as usize]
                        - popularities[item as usize]);
                let best_sellers =
                    segments.list_members(item).iter().take(options.top.saturating_add(EXTRA_CANDIDATES));
                best_sellers.for_each(|&other_item| add_evidence(other_item, 0., 0));
            }
            let mut scored_candidates = Vec::from_iter(candidates.into_iter().map(|other_item| {
                let evidence = std::mem::take(&mut evidence[other_item as usize]);
                let shared_priors = priors
                    .iter()
                    .filter(|prior| prior.0.codes[other_item as usize] == prior.0.codes[item as usize]);
                let prior_weight =
                    popularities[other_item as usize] * shared_priors.map(|prior| prior.1).sum::<f64>();
                (((evidence.weight + prior_weight) / total_weight).min(1.), other_item, evidence)
            }));
            retain_top(&mut scored_candidates, options.top);
            let category_count = category_counts[whole_categories.codes[item as usize] as usize];
            let entries =
                scored_candidates.into_iter().zip(1..).map(|((share, substitute, evidence), rank)| {
                    Substitution {
                        item,
                        substitute,
                        rank,
                        share,
                        switch_count: evidence.switch_count,
                        customer_count: evidence.customer_count,
                        affinity: share * category_count / f64::from(item_counts[substitute as usize]),
                        exclusive_share: f64::from(exclusive_count) / f64::from(visit_count),
                    }
                });
            job::advance_progress(1).map(|()| Vec::from_iter(entries))
        };
        let mut products = Vec::from_iter(
            ranking.iter().copied().filter(|item| listed_items.is_empty() || listed_items.contains(item)),
        );
        products.sort_unstable_by_key(|&item| (!item_counts[item as usize], item));
        let row_counts =
            products.iter().map(|&item| options.top.min(whole_categories.list_members(item).len() - 1));
        crate::check_limit("substitutes (⟦top⟧)", row_counts.sum(), crate::DEFAULT_MAX_RESULTS as usize)?;
        job::begin_phase("ranking substitutes", products.len());
        let create_scratch = || vec![Evidence::default(); items.len()];
        let lists =
            products.par_iter().with_min_len(products.len() / 64).map_init(create_scratch, list_substitutes);
        Ok(Switching {
            entries: lists.collect::<Result<Vec<_>>>()?.concat(),
            switch_count: repertoires.switches.iter().map(|switch| switch.2 as usize).sum(),
        })
    }
}
