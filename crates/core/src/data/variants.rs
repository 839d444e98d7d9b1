//! Recognizes variants of one product, such as two colours of one bag, from the words of their names.

use foldhash::HashMap;

use super::name_matching::to_normalized_key;
use crate::{CsrArray, Item};

/// Words that join the parts of a name, and so say nothing about the product.
const STOP_WORDS: &str = "a an and de der des du el en et for in la le mit of on the und w with";
/// Words that distinguish the variants of a product: colours, sizes and units.
const MODIFIERS: &str = "beige big black blue brown cl cm ct fl g gold gray green grey ivory kg l large lb lbs lg \
    m medium mini ml mm navy oz pack pink pk purple red s set silver sm small white xl xs xxl yellow";
/// A word that most names have, such as `item`, is ignored if there are at least this many names.
const MIN_NAMES_FOR_COMMON_WORDS: usize = 12;

/// Among at least this many names, a word that starts or ends at most this fraction of them names a range or a kind.
const MIN_NAMES_FOR_RARE_WORDS: usize = 200;
const MAX_RARE_WORD_FRACTION: f64 = 0.03;

/// The words of each item's name.
#[derive(Clone, Debug, Default)]
pub struct VariantIndex {
    /// The distinct words that identify the product, in the order of the name.
    words: CsrArray,
    modifiers: CsrArray,
    /// Whether each word is in few of many names.
    is_rare: Vec<bool>,
}

/// Splits a normalized name into runs of letters. Each ideograph is a word, as such scripts have no spaces.
fn split_words(name: &str) -> impl Iterator<Item = &str> {
    let is_ideograph = |character: char| ('\u{3400}'..='\u{9fff}').contains(&character);
    // A token with digits is a size, a count or a code.
    let tokens = name.split(|character: char| !character.is_alphanumeric() && character != '\'');
    tokens
        .filter(move |token| token.contains(is_ideograph) || !token.contains(char::is_numeric))
        .flat_map(move |token| token.split_inclusive(is_ideograph))
        .filter(|word| !word.is_empty())
}

impl VariantIndex {
    /// Indexes `names`, whose positions are the item ids. A name of the form `column=value` has no words.
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let keys = Vec::from_iter(
            names.into_iter().map(|name| to_normalized_key(if name.contains('=') { "" } else { name })),
        );
        let mut word_ids = HashMap::from_iter(STOP_WORDS.split(' ').zip(0u32..));
        let stop_word_end = word_ids.len() as u32;
        word_ids.extend(MODIFIERS.split(' ').zip(stop_word_end..));
        let modifier_ids = stop_word_end..word_ids.len() as u32;
        let mut names = CsrArray::default();
        for key in &keys {
            let mut words = Vec::new();
            for word in split_words(key) {
                let next_id = word_ids.len() as u32;
                let id = *word_ids.entry(word).or_insert(next_id);
                words.extend((!words.contains(&id)).then_some(id));
            }
            names.push(&words);
        }
        let mut name_counts = vec![0; word_ids.len()];
        names.values().iter().for_each(|&word| name_counts[word as usize] += 1);
        let max_name_count =
            if keys.len() < MIN_NAMES_FOR_COMMON_WORDS { keys.len() } else { keys.len() / 2 };
        let select_words = |is_selected: &dyn Fn(u32) -> bool| {
            names
                .iter()
                .map(|words| Vec::from_iter(words.iter().copied().filter(|&word| is_selected(word))))
                .collect()
        };
        Self {
            words: select_words(&|word| {
                word >= modifier_ids.end && name_counts[word as usize] <= max_name_count
            }),
            modifiers: select_words(&|word| modifier_ids.contains(&word)),
            is_rare: (name_counts.iter())
                .map(|&count| {
                    keys.len() >= MIN_NAMES_FOR_RARE_WORDS
                        && count as f64 <= MAX_RARE_WORD_FRACTION * keys.len() as f64
                })
                .collect(),
        }
    }

    /// Whether no name has a word, as when the items are codes.
    pub fn is_empty(&self) -> bool {
        self.words.values().is_empty()
    }

    /// Whether the names share at least half of the words of the shorter. One shared word counts only if it ends both
    /// names, as `red wine` and `rosé wine` are variants but `coffee beans` and `coffee filters` are not. A rare word that starts
    /// or ends both counts twice.
    pub fn are_variants(&self, item: Item, other_item: Item) -> bool {
        let get_overlap = |lists: &CsrArray| {
            let [list, other_list] = [item, other_item].map(|item| &lists[item as usize]);
            (list.iter().filter(|word| other_list.contains(word)).count(), [list.len(), other_list.len()])
        };
        let (shared_count, lengths @ [length, other_length]) = get_overlap(&self.words);
        if shared_count == 0 {
            return false;
        }
        let (shared_modifier_count, modifier_lengths) = get_overlap(&self.modifiers);
        let [words, other_words] = [item, other_item].map(|item| &self.words[item as usize]);
        let has_same_head = words.last() == other_words.last();
        let is_rare = |word: u32| self.is_rare[word as usize];
        let has_rare_end = has_same_head && is_rare(words[length - 1])
            || words[0] == other_words[0] && is_rare(words[0]) && length.min(other_length) > 2;
        let shared_count = shared_count + usize::from(has_rare_end);
        let full_length = (lengths[0] + modifier_lengths[0]).min(lengths[1] + modifier_lengths[1]);
        (shared_count > 1 || has_same_head) && 2 * shared_count >= length.min(other_length)
            || shared_count + shared_modifier_count > 1
                && 2 * (shared_count + shared_modifier_count) >= full_length
    }
}

/// How far apart the two sides of a rule are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RuleScope {
    /// An antecedent item and the consequent are in one family of variants.
    Family,
    /// They are in one category.
    Category,
    /// Neither.
    Across,
}

/// Returns the ascending indices of the first `limit` of `rules`, but with the first few across families and across
/// categories. Each rule has its scope, and whether it is significant: none displaces a rule that is unless it is too.
pub fn select_across_scopes(rules: &[(RuleScope, bool)], limit: usize) -> Vec<usize> {
    let is_significance_required = rules.get(limit.saturating_sub(1)).is_some_and(|rule| rule.1);
    let mut indices = std::collections::BTreeSet::new();
    for (min_scope, count) in
        [(RuleScope::Across, limit / 4), (RuleScope::Category, limit / 2), (RuleScope::Family, limit)]
    {
        let is_eligible = |&index: &usize| {
            rules[index].0 >= min_scope
                && (rules[index].1 || !is_significance_required || min_scope == RuleScope::Family)
        };
        for index in (0..rules.len()).filter(is_eligible) {
            if indices.len() >= count {
                break;
            }
            indices.insert(index);
        }
    }
    indices.into_iter().collect()
}

/// The connected components of the variant pairs that some rules or itemsets contain.
#[derive(Debug, Default)]
pub struct VariantFamilies(HashMap<Item, Item>);

impl VariantFamilies {
    /// Joins the families of any two variants within each of `itemsets`.
    pub fn new(index: &VariantIndex, itemsets: impl IntoIterator<Item = impl AsRef<[Item]>>) -> Self {
        let mut families = Self::default();
        for itemset in itemsets {
            let items = itemset.as_ref();
            for (position, &item) in items.iter().enumerate() {
                for &other_item in &items[..position] {
                    let [root, other_root] = [item, other_item].map(|item| families.find_family(item));
                    if root != other_root && index.are_variants(item, other_item) {
                        families.0.extend([root, other_root].map(|item| (item, root.min(other_root))));
                    }
                }
            }
        }
        families
    }

    /// Returns the lowest item of the family of `item`.
    pub fn find_family(&self, item: Item) -> Item {
        std::iter::successors(Some(item), |item| self.0.get(item).copied().filter(|parent| parent != item))
            .last()
            .unwrap_or(item)
    }

    /// Whether the family of `item` has another item.
    pub fn has_variants(&self, item: Item) -> bool {
        self.0.contains_key(&item)
    }

    /// Returns the scope of the rule `lhs → rhs`.
    pub fn find_scope<'a>(
        &self,
        lhs: &[Item],
        rhs: &[Item],
        get_category: impl Fn(Item) -> Option<&'a str>,
    ) -> RuleScope {
        let get_scope = |lhs_item: Item, rhs_item: Item| match get_category(lhs_item) {
            _ if self.find_family(lhs_item) == self.find_family(rhs_item) => RuleScope::Family,
            category @ Some(_) if category == get_category(rhs_item) => RuleScope::Category,
            _ => RuleScope::Across,
        };
        let scopes = lhs.iter().flat_map(|&lhs_item| rhs.iter().map(move |&rhs_item| (lhs_item, rhs_item)));
        scopes.map(|(lhs_item, rhs_item)| get_scope(lhs_item, rhs_item)).min().unwrap_or(RuleScope::Across)
    }

    /// Returns the ascending, distinct families of `items`.
    pub fn list_families(&self, items: &[Item]) -> Vec<Item> {
        let mut families = Vec::from_iter(items.iter().map(|&item| self.find_family(item)));
        families.sort_unstable();
        families.dedup();
        families
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variants_share_the_words_that_identify_the_product() {
        for (first_name, second_name, expected) in [
            ("Canvas tote bag, red", "CANVAS TOTE BAG BLUE", true),
            ("Mug red", "Mug blue", true),
            ("Rye bread", "Seeded bread", true),
            ("Cola 330ml", "Cola 2 l", true),
            ("红色购物袋", "蓝色购物袋", true),
            ("Coffee beans", "Coffee filters", false),
            ("Hot dogs", "Hot dog buns", false),
            ("Red wine", "Red apples", false),
            ("Large red teapot", "Large red umbrella", false),
            ("Set of 3 cake tins", "Set of 3 garden forks", false),
            ("1001", "1002", false),
        ] {
            let index = VariantIndex::new([first_name, second_name]);
            assert_eq!([index.are_variants(0, 1), index.are_variants(1, 0)], [expected; 2], "{first_name}");
        }
    }

    #[test]
    fn word_in_most_names_is_ignored() {
        let names = Vec::from_iter((0..20).map(|number| format!("item {number}")));
        assert!(VariantIndex::new(names.iter().map(String::as_str)).is_empty());
    }

    #[test]
    fn families_join_only_variants_that_share_an_itemset() {
        let index = VariantIndex::new(["red mug", "blue mug", "green mug", "pink mug", "tea"]);
        let families = VariantFamilies::new(&index, [[2, 1], [1, 0], [3, 4]]);
        assert_eq!(families.list_families(&[4, 3, 2, 1, 0]), [0, 3, 4]);
    }
}
