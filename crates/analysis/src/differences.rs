//! The sentences that say which items differ between groups.

use basketry::{Difference, ItemContrast, ItemContrasts, Items, Labels};
use basketry_io::{Diagnostic, Message, diagnostic, message};

use crate::groups::list_group_codes;
use crate::summary::describe_adjustment;

const MAX_SENTENCES: usize = 6;
const MAX_ITEMS_PER_SENTENCE: usize = 5;
/// If few items are clearly higher, those below this p-value are named as hints.
const MAX_HINT_P_VALUE: f64 = 0.002;

/// Names the clearest differences of each group, and then counts the items and groups that could be judged.
pub fn describe_item_differences(
    items: &Items,
    item_count: usize,
    groups: &Labels,
    contrasts: &ItemContrasts,
    alpha: f64,
) -> Vec<Diagnostic> {
    let group_count = list_group_codes(groups).len();
    // With two groups, what is lower in one is higher in the other. With more, a blank is only a missing value.
    let is_named = |contrast: &&ItemContrast| match group_count {
        2 => contrast.ratio[0] > 1.,
        _ => !groups.names[contrast.group as usize].is_empty(),
    };
    let is_hint = |contrast: &ItemContrast| {
        contrast.difference == Difference::Same
            && contrast.ratio[0] > 1.
            && contrast.p_value < MAX_HINT_P_VALUE
    };
    let differences =
        contrasts.entries.iter().filter(|contrast| contrast.difference.is_significant() || is_hint(contrast));
    let mut differences = Vec::from_iter(differences.filter(is_named));
    let get_key = |contrast: &ItemContrast| (contrast.difference as u8, contrast.group);
    differences.sort_by(|a, b| get_key(a).cmp(&get_key(b)).then(a.p_value.total_cmp(&b.p_value)));
    let mut lists = Vec::from_iter(differences.chunk_by(|a, b| get_key(a) == get_key(b)));
    let higher_count =
        differences.iter().filter(|contrast| contrast.difference == Difference::Higher).count();
    lists.retain(|list| !is_hint(list[0]) || higher_count < MAX_ITEMS_PER_SENTENCE);
    lists.sort_by(|a, b| get_key(a[0]).0.cmp(&get_key(b[0]).0).then(a[0].p_value.total_cmp(&b[0].p_value)));
    lists.truncate(MAX_SENTENCES);
    lists.sort_by_key(|list| get_key(list[0]));
    let describe_item = |contrast: &&ItemContrast| -> Message {
        let [percent, other_percent] = contrast.rates.map(|rate| 100. * rate);
        let template = if percent.max(other_percent) < 1. {
            "{item} ({percent:.2}% against {other_percent:.2}%)"
        } else {
            "{item} ({percent:.1}% against {other_percent:.1}%)"
        };
        message!(template, item = items.display_name(contrast.item), percent, other_percent)
    };
    let mut findings = Vec::from_iter(lists.iter().map(|list| {
        let (label, other_count) =
            (&groups.names[list[0].group as usize], list.len().saturating_sub(MAX_ITEMS_PER_SENTENCE));
        diagnostic!(
            "item_differences",
            match list[0].difference {
Difference::Higher => "Higher where {column} is {group}: {items}{other_clause}",
Difference::Lower => "Lower where {column} is {group}: {items}{other_clause}",
_ => "Perhaps higher where {column} is {group}, though it could be chance: {items}{other_clause}",
},
            change = list[0].difference.keyword(),
            column = &groups.title,
            group = if label.is_empty() { "blank" } else { label },
            items = Vec::from_iter(list.iter().take(MAX_ITEMS_PER_SENTENCE).map(describe_item)),
            other_clause = (other_count > 0).then(|| message!(", and {other_count} more", other_count))
        )
    }));
    let count_distinct = |is_counted: fn(Difference) -> bool, get_id: fn(&ItemContrast) -> u32| {
        foldhash::HashSet::from_iter(
            contrasts.entries.iter().filter(|entry| is_counted(entry.difference)).map(get_id),
        )
        .len()
    };
    let is_judged = |difference| difference != Difference::TooFew;
    findings.push(diagnostic!(
        "items_compared",
        "Found a clear difference in {changed_count:item}. There were enough {basket}s to judge {judged_count} of {item_count:item}, in {judged_group_count} of {group_count:group} of {column} (alpha {alpha} for all together, {adjustment_clause})",
        changed_count = count_distinct(Difference::is_significant, |entry| entry.item),
        judged_count = count_distinct(is_judged, |entry| entry.item),
        item_count,
        judged_group_count = count_distinct(is_judged, |entry| entry.group),
        group_count,
        column = &groups.title,
        alpha,
        adjustment_clause = describe_adjustment(&contrasts.adjusted_for)
    ));
    findings
}
