//! Rule-based recommendation: ranks the consequents of the rules whose antecedents a basket contains.

use std::ops::Range;

use crate::util::sort_key::to_descending_key;
use crate::{CsrArray, Item};

/// An input rule for [`Recommender`].
#[derive(Clone, Copy, Debug)]
pub struct Advice<'a> {
    /// The antecedent: the items that a basket must contain.
    pub lhs: &'a [Item],
    /// The consequent: the items to recommend.
    pub rhs: &'a [Item],
    /// The primary ranking key.
    pub confidence: f64,
    /// Breaks ties in confidence.
    pub lift: f64,
}

/// A recommended item and the highest-ranked rule that recommends it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recommendation {
    /// The recommended item.
    pub item: Item,
    /// The index of the rule in the slice passed to [`Recommender::new`].
    pub rule_index: u32,
}

/// A prefix tree node: an antecedent or a prefix of one.
#[derive(Debug, Default)]
struct Node {
    /// The index range of the child nodes, which are sorted by their last item.
    children: Range<u32>,
    entry_range: Range<u32>,
}

/// A prefix tree of rule antecedents, so that a query visits only the rules that apply to its basket.
///
/// ```
/// use basketry::{Advice, Recommender};
///
/// let make_rule = |lhs, rhs, confidence| Advice { lhs, rhs, confidence, lift: 2. };
/// let recommender = Recommender::new(4, &[make_rule(&[0], &[1], 0.5), make_rule(&[0, 2], &[3], 0.9)]);
/// let mut scratch = recommender.shopper();
/// assert_eq!(Vec::from_iter(scratch.recommend(&[2, 0], 5).map(|result| result.item)), [3, 1]);
/// ```
#[derive(Debug)]
pub struct Recommender {
    nodes: Vec<Node>,
    last_items: Vec<Item>,
    /// The root's child node for each item, or 0 if there is none.
    root_children: Vec<u32>,
    /// Each node's `(item, rank)` pairs by ascending rank, where `rank` indexes `ranked_recommendations`.
    entries: Vec<(Item, u32)>,
    ranked_recommendations: Vec<Recommendation>,
}

/// Lists each consequent item of each of `rules`, in the order in which a basket is offered them.
pub fn rank_recommendations(rules: &[Advice]) -> Vec<Recommendation> {
    let mut recommendations: Vec<Recommendation> = (rules.iter().zip(0..))
        .flat_map(|(rule, rule_index)| rule.rhs.iter().map(move |&item| Recommendation { item, rule_index }))
        .collect();
    recommendations.sort_by_key(|recommendation| {
        let Advice { lhs, confidence, lift, .. } = rules[recommendation.rule_index as usize];
        (to_descending_key(confidence), to_descending_key(lift), recommendation.item, lhs.len(), lhs)
    });
    recommendations
}

impl Recommender {
    /// Indexes `rules`, whose item ids must be less than `item_count`. Ties in confidence and lift are broken
    /// by item id, then by antecedent length, then by antecedent items.
    pub fn new(item_count: usize, rules: &[Advice]) -> Self {
        let ranked_recommendations = rank_recommendations(rules);
        let sort_antecedent = |rule: &Advice| {
            let mut lhs = rule.lhs.to_vec();
            lhs.sort_unstable();
            lhs
        };
        let antecedents: CsrArray = rules.iter().map(sort_antecedent).collect();
        let get_lhs = |rank: u32| &antecedents[ranked_recommendations[rank as usize].rule_index as usize];
        let mut ranks: Vec<u32> = (0..ranked_recommendations.len() as u32).collect();
        ranks.sort_by_key(|&rank| get_lhs(rank));

        // Build breadth first, so that each node's children are contiguous.
        let (mut nodes, mut last_items, mut entries) = (Vec::new(), vec![0], Vec::new());
        let mut queue = vec![(&ranks[..], 0)];
        while let Some(&(ranks, depth)) = queue.get(nodes.len()) {
            let (node_ranks, descendant_ranks) =
                ranks.split_at(ranks.partition_point(|&rank| get_lhs(rank).len() == depth));
            let starts = (queue.len() as u32, entries.len() as u32);
            entries.extend(node_ranks.iter().map(|&rank| (ranked_recommendations[rank as usize].item, rank)));
            for child_ranks in descendant_ranks.chunk_by(|&a, &b| get_lhs(a)[depth] == get_lhs(b)[depth]) {
                last_items.push(get_lhs(child_ranks[0])[depth]);
                queue.push((child_ranks, depth + 1));
            }
            nodes.push(Node {
                children: starts.0..queue.len() as u32,
                entry_range: starts.1..entries.len() as u32,
            });
        }
        let mut root_children = vec![0; item_count];
        nodes[0].children.clone().for_each(|node| root_children[last_items[node as usize] as usize] = node);
        Self { nodes, last_items, root_children, entries, ranked_recommendations }
    }

    /// Allocates the scratch state for one thread's queries.
    pub fn shopper(&self) -> RecommenderScratch<'_> {
        RecommenderScratch {
            recommender: self,
            excluded_items: Vec::new(),
            is_in_basket: vec![false; self.root_children.len()],
            node_stack: Vec::new(),
            top_entries: Vec::new(),
        }
    }
}

/// Per-thread scratch state, reused across [`recommend`](Self::recommend) calls.
#[derive(Debug)]
pub struct RecommenderScratch<'a> {
    recommender: &'a Recommender,
    excluded_items: Vec<Item>,
    is_in_basket: Vec<bool>,
    node_stack: Vec<u32>,
    top_entries: Vec<(Item, u32)>,
}

impl RecommenderScratch<'_> {
    /// Excludes `items` from the recommendations. They still match antecedents.
    pub fn with_excluded_items(self, items: &[Item]) -> Self {
        Self { excluded_items: items.to_vec(), ..self }
    }

    /// Returns the `top` highest-ranked items that are not in `basket`.
    pub fn recommend(&mut self, basket: &[Item], top: usize) -> impl Iterator<Item = Recommendation> {
        let recommender = self.recommender;
        self.top_entries.clear();
        basket.iter().for_each(|&item| self.is_in_basket[item as usize] = true);
        self.node_stack.extend(
            basket.iter().map(|&item| recommender.root_children[item as usize]).filter(|&node| node != 0),
        );
        while let Some(node) = self.node_stack.pop() {
            let Node { children, entry_range } = &recommender.nodes[node as usize];
            for &(item, rank) in &recommender.entries[entry_range.start as usize..entry_range.end as usize] {
                if self.top_entries.len() == top
                    && self.top_entries.last().is_none_or(|last_entry| last_entry.1 < rank)
                {
                    break;
                }
                if !self.is_in_basket[item as usize]
                    && !self.excluded_items.contains(&item)
                    && !self.top_entries.iter().any(|entry| entry.0 == item && entry.1 <= rank)
                {
                    self.top_entries.retain(|entry| entry.0 != item);
                    self.top_entries
                        .insert(self.top_entries.partition_point(|entry| entry.1 < rank), (item, rank));
                    self.top_entries.truncate(top);
                }
            }
            let child_items = &recommender.last_items[children.start as usize..children.end as usize];
            if child_items.len() <= 8 * basket.len() {
                self.node_stack.extend(
                    children
                        .clone()
                        .zip(child_items)
                        .filter(|(_, item)| self.is_in_basket[**item as usize])
                        .map(|(child, _)| child),
                );
            } else {
                self.node_stack.extend(
                    basket.iter().filter_map(|item| {
                        Some(children.start + child_items.binary_search(item).ok()? as u32)
                    }),
                );
            }
        }
        basket.iter().for_each(|&item| self.is_in_basket[item as usize] = false);
        self.top_entries.iter().map(move |&(_, rank)| recommender.ranked_recommendations[rank as usize])
    }
}
