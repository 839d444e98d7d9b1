//! Selects the top findings, and clusters the rules that have similar items.

use basketry::internal::{RuleColumn, select_across_scopes};
use basketry::{Item, Measure};

use crate::selection::{Row, Selection};
use crate::variants::VariantPairs;

const MAX_FINDINGS: usize = 8;
/// The findings are chosen from this many clusters, so that some can be across families and categories.
const MAX_CANDIDATES: usize = 64;
/// If any rule is significant, non-significant rules are added only up to this many findings.
const MIN_FINDINGS: usize = 6;
/// Per-group limit, so that the largest group does not supply every finding.
const MAX_FINDINGS_PER_GROUP: usize = 5;

/// Rows with identical or nearly identical items.
pub struct RuleCluster {
    /// Indices into `Selection::rows`. The first is the cluster's representative.
    pub row_indices: Vec<usize>,
}

/// Whether findings are positive or negative associations.
#[derive(Clone, Copy, PartialEq)]
pub enum Association {
    Positive,
    Negative,
    Both,
}

/// Returns the top clusters, ranked by significance and then by score.
pub fn cluster_rules(selection: &Selection, association: Association) -> Vec<RuleCluster> {
    let rows = &selection.rows;
    let mut ranked_rows = Vec::from_iter(
        rows.iter()
            .enumerate()
            .map(|(row_index, row)| (row_index, row, compute_score(row, association)))
            .filter(|row| row.2 > 0.),
    );
    let get_confidence = |row: &Row| row.get(Measure::Confidence);
    ranked_rows.sort_by(|(_, a, a_score), (_, b, b_score)| {
        (b.is_significant.cmp(&a.is_significant))
            .then(b_score.total_cmp(a_score))
            .then(get_confidence(b).total_cmp(&get_confidence(a)))
            .then((a.lhs.len(), &a.lhs).cmp(&(b.lhs.len(), &b.lhs)))
    });
    let has_significant = ranked_rows.first().is_some_and(|top_row| top_row.1.is_significant);
    let variants = VariantPairs::new(selection);

    let (categories, mut representatives) = (selection.find_categories(), Vec::<(usize, &Row)>::new());
    for &(row_index, row, _) in &ranked_rows {
        let limit = if has_significant && !row.is_significant { MIN_FINDINGS } else { MAX_CANDIDATES };
        let group_finding_count =
            representatives.iter().filter(|entry| entry.1.group_index == row.group_index).count();
        let is_within_limits = representatives.len() < limit
            && (selection.groups.len() == 1 || group_finding_count < MAX_FINDINGS_PER_GROUP);
        if is_within_limits && !representatives.iter().any(|entry| are_similar(entry.1, row, &variants)) {
            representatives.push((row_index, row));
        }
    }
    let get_category = |item: Item| Some(categories.as_ref()?[item as usize]);
    let scopes = representatives
        .iter()
        .map(|(_, row)| (variants.families.find_scope(&row.lhs, &row.rhs, get_category), row.is_significant));
    let positions = select_across_scopes(&Vec::from_iter(scopes), MAX_FINDINGS);
    let (mut clusters, representatives): (Vec<_>, Vec<_>) = positions
        .iter()
        .map(|&position| {
            (RuleCluster { row_indices: vec![representatives[position].0] }, representatives[position].1)
        })
        .unzip();
    for (row_index, row, _) in ranked_rows {
        let cluster_index =
            representatives.iter().position(|representative| are_similar(representative, row, &variants));
        if let Some(cluster_index) =
            cluster_index.filter(|&cluster_index| clusters[cluster_index].row_indices[0] != row_index)
        {
            clusters[cluster_index].row_indices.push(row_index);
        }
    }
    // A rule and its converse have almost equal scores, so use the one with higher confidence as the
    // representative.
    for RuleCluster { row_indices } in &mut clusters {
        let representative = &rows[row_indices[0]];
        let is_more_confident_converse = |row: &Row| {
            (&row.lhs, &row.rhs, row.group_index, row.is_significant)
                == (
                    &representative.rhs,
                    &representative.lhs,
                    representative.group_index,
                    representative.is_significant,
                )
                && get_confidence(row) > get_confidence(representative)
        };
        if let Some(converse_index) =
            row_indices.iter().position(|&row_index| is_more_confident_converse(&rows[row_index]))
        {
            row_indices.swap(0, converse_index);
        }
    }
    clusters
}

/// Returns the ranking score of `row`; a score of 0 or less excludes it. Lift alone favors rare coincidences
/// and count alone favors frequent items, so a positive association scores `count * ln(count / expected)`.
pub fn compute_score(row: &Row, association: Association) -> f64 {
    // Saved rules may have no count, and the support ranks them in the same way.
    let count = row.get_or(RuleColumn::Measure(Measure::Count), Measure::Support);
    // Basket size confounds associations in both directions, so prefer the adjusted measures.
    match association {
        // The measures of a fallback companion are those of its category.
        _ if row.fallback.is_some() => 0.,
        _ if row.rhs.is_empty() => count * f64::from(row.lhs.len() > 1),
        Association::Positive => {
            count * row.get_or(RuleColumn::Measure(Measure::AdjustedLift), Measure::Lift).ln()
        }
        // The Poisson deviance is on one scale for both signs.
        Association::Both => {
            let expected_count =
                row.get(Measure::LhsCount) * row.get_or(RuleColumn::ExpectedRate, Measure::BaseRate);
            let count = row.get(Measure::LhsCount) * row.get(Measure::Confidence);
            expected_count - count + if count > 0. { count * (count / expected_count).ln() } else { 0. }
        }
        Association::Negative => {
            let expected_rate = row.get_or(RuleColumn::ExpectedRate, Measure::BaseRate);
            row.get(Measure::LhsCount) * (expected_rate - row.get(Measure::Confidence))
        }
    }
}

/// Returns the weight of the link from each antecedent item of `row`, without the effect of the other items.
pub fn compute_link_weights(row: &Row, association: Association) -> Vec<f64> {
    let compute_weight = |position: usize| match association {
        Association::Positive
            if row.lhs.len() > 1 && !row.rhs.is_empty() && !row.get(Measure::ItemLift(position)).is_nan() =>
        {
            let count = row.get_or(RuleColumn::ItemCount(position), Measure::Count);
            (if count.is_nan() { row.get(Measure::Support) } else { count })
                * row.get(Measure::ItemLift(position)).ln()
        }
        _ => compute_score(row, association),
    };
    (0..row.lhs.len()).map(compute_weight).collect()
}

/// Whether each row shares at least two items, and at least half of its items, with the other. Variants count
/// as shared.
fn are_similar(left: &Row, right: &Row, variants: &VariantPairs) -> bool {
    let is_covered = |row: &Row, other_row: &Row| {
        let shared_count = row
            .items()
            .filter(|&item| other_row.items().any(|other_item| variants.is_same_or_variant(other_item, item)))
            .count();
        shared_count >= 2 && 2 * shared_count >= row.items().count()
    };
    is_covered(left, right) && is_covered(right, left)
}

#[cfg(test)]
mod tests {
    use basketry::{Baskets, ItemsetOptions, MinSupport, Pairs, RuleOptions, Rules};

    use super::*;
    use crate::selection::fixtures::{select_itemsets, select_rules};

    fn build_baskets(basket_specs: &[(&str, usize)]) -> Baskets {
        let lists = basket_specs
            .iter()
            .flat_map(|&(items, repeat_count)| vec![Vec::from_iter(items.split(' ')); repeat_count]);
        Baskets::from_lists(lists).unwrap()
    }

    fn mine_rules(basket_specs: &[(&str, usize)]) -> Rules {
        build_baskets(basket_specs).rules(&RuleOptions::new(MinSupport::Count(1))).unwrap()
    }

    /// Returns each cluster's representative rule and size.
    fn summarize_clusters(selection: &Selection, association: Association) -> Vec<(String, usize)> {
        let join_names =
            |items: &[Item]| Vec::from_iter(items.iter().map(|&item| selection.item_name(item))).join(" ");
        let describe_cluster = |cluster: &RuleCluster| {
            let representative = &selection.rows[cluster.row_indices[0]];
            (
                format!("{} > {}", join_names(&representative.lhs), join_names(&representative.rhs)),
                cluster.row_indices.len(),
            )
        };
        cluster_rules(selection, association).iter().map(describe_cluster).collect()
    }

    fn compute_findings(rules: &Rules) -> Vec<(String, usize)> {
        summarize_clusters(&select_rules(&[("", rules)]), Association::Positive)
    }

    #[test]
    fn higher_confidence_direction_represents_pair() {
        let rules = mine_rules(&[("gin tonic", 10), ("gin", 10), ("milk", 20)]);
        assert_eq!(compute_findings(&rules), [("tonic > gin".into(), 2)]);
    }

    #[test]
    fn product_variants_form_one_cluster() {
        let rules = mine_rules(&[("basil mint sage thyme", 10), ("gin tonic", 5), ("milk", 100)]);
        assert_eq!(compute_findings(&rules), [("basil > mint".into(), 28), ("gin > tonic".into(), 2)]);
    }

    #[test]
    fn shared_item_does_not_merge_clusters() {
        let basket_specs =
            [("cup saucer", 20), ("cup post", 15), ("bag post", 15), ("bag tote", 19), ("milk", 900)];
        let representatives = Vec::from_iter(
            compute_findings(&mine_rules(&basket_specs))
                .into_iter()
                .map(|(representative, _)| representative),
        );
        assert_eq!(representatives, ["saucer > cup", "tote > bag"]);
    }

    #[test]
    fn variant_itemsets_form_one_cluster() {
        let baskets = build_baskets(&[("basil mint sage thyme", 10), ("milk", 100)]);
        let itemsets = baskets.itemsets(&ItemsetOptions::new(MinSupport::Count(1))).unwrap();
        let selection = select_itemsets(&itemsets);
        assert_eq!(summarize_clusters(&selection, Association::Positive), [("basil mint > ".into(), 11)]);
    }

    #[test]
    fn distinct_antecedents_form_separate_clusters() {
        let rules =
            mine_rules(&[("ice fall", 9), ("ladder fall", 6), ("ice", 9), ("ladder", 6), ("desk", 20)]);
        assert_eq!(compute_findings(&rules), [("fall > ice".into(), 2), ("ladder > fall".into(), 2)]);
    }

    #[test]
    fn independent_items_produce_no_findings() {
        assert_eq!(compute_findings(&mine_rules(&[("a b", 5), ("a", 5), ("b", 5), ("c", 5)])), []);
    }

    #[test]
    fn significant_rules_rank_first() {
        let rules = mine_rules(&[("a b", 20), ("c d", 5), ("e", 30)]);
        let mut selection = select_rules(&[("", &rules)]);
        selection.rows.iter_mut().for_each(|row| row.is_significant = row.get(Measure::Count) == 5.);
        assert_eq!(
            summarize_clusters(&selection, Association::Positive),
            [("c > d".into(), 2), ("a > b".into(), 2)]
        );
    }

    #[test]
    fn findings_per_group_are_limited() {
        let pairs = ["a b", "c d", "e f", "g h", "i j", "k l", "m n", "o p"];
        let (large, small) = (mine_rules(&pairs.map(|pair| (pair, 50))), mine_rules(&[("x y", 2), ("z", 2)]));
        let selection = select_rules(&[("large", &large), ("small", &small)]);
        assert_eq!(
            summarize_clusters(&selection, Association::Positive)[MAX_FINDINGS_PER_GROUP..],
            [("x > y".into(), 2)]
        );
    }

    #[test]
    fn substitutes_rank_by_expected_minus_observed() {
        let baskets = build_baskets(&[("tea", 40), ("coffee", 30), ("cocoa", 5)]);
        let pairs = baskets.pairs(Pairs::All, &RuleOptions::default()).unwrap();
        let selection = select_rules(&[("", &pairs)]);
        assert_eq!(summarize_clusters(&selection, Association::Negative)[0], ("coffee > tea".into(), 2));
    }
}
