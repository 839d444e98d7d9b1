//! Finds the customer accounts that would dominate the design effect, and classifies each by its baskets.

use basketry::{Baskets, Design, Labels, Result, SamplingUnits, UnitKind};

use crate::values::personal::is_email;
use crate::{Diagnostic, diagnostic, message};

/// An account is dominant if its squared number of item pairs is this fraction of the sum over all smaller accounts,
/// since it then raises a typical rule's clustering by that fraction.
const MIN_SQUARE_FRACTION: f64 = 0.25;
/// It also has at least this multiple of their mean number of pairs, and this many baskets.
const MIN_MEAN_MULTIPLE: f64 = 5.;
const MIN_BASKETS: f64 = 3.;
/// With fewer accounts, none can be told from the others.
const MIN_ACCOUNTS: usize = 10;
/// An account that resembles everyone but has fewer baskets than this is a regular customer.
const MIN_PLACEHOLDER_BASKETS: usize = 50;
/// At most this many accounts are dominant, and at most one in this many.
const MAX_ACCOUNTS: usize = 20;
/// A placeholder's baskets have at most this multiple of the others' mean number of pairs, and its mix of items has
/// at least this cosine similarity with theirs.
const MAX_PLACEHOLDER_PAIR_MULTIPLE: f64 = 3.;
const MIN_PLACEHOLDER_SIMILARITY: f64 = 0.9;

#[derive(Clone, Copy, Default)]
struct AccountSize {
    basket_count: f64,
    pair_count: f64,
}

/// Returns the codes of the dominant accounts, largest first.
fn find_dominant_accounts(sizes: &[AccountSize], customers: &Labels) -> Vec<usize> {
    let is_account = |&code: &usize| sizes[code].basket_count > 0. && !customers.names[code].is_empty();
    let mut codes = Vec::from_iter((0..sizes.len()).filter(is_account));
    let (account_count, max_count) = (codes.len(), (codes.len() / MAX_ACCOUNTS).clamp(1, MAX_ACCOUNTS));
    if account_count < MIN_ACCOUNTS {
        return Vec::new();
    }
    let compare_sizes =
        |a: &usize, b: &usize| sizes[*b].pair_count.total_cmp(&sizes[*a].pair_count).then(a.cmp(b));
    codes.select_nth_unstable_by(max_count, compare_sizes).0.sort_by(compare_sizes);
    let (mut pair_sum, mut square_sum) = (0., 0.);
    for (index, &code) in codes.iter().enumerate().rev() {
        let pair_count = sizes[code].pair_count;
        if index < max_count
            && pair_count * pair_count > MIN_SQUARE_FRACTION * square_sum
            && pair_count * (account_count - index - 1) as f64 > MIN_MEAN_MULTIPLE * pair_sum
        {
            return codes[..=index]
                .iter()
                .copied()
                .filter(|&code| sizes[code].basket_count >= MIN_BASKETS)
                .collect();
        }
        (pair_sum, square_sum) = (pair_sum + pair_count, square_sum + pair_count * pair_count);
    }
    Vec::new()
}

/// The cosine similarity of two items' distributions, without the bias from sampling `counts` and `other_counts`.
fn compute_similarity(counts: &[f64], other_counts: &[f64]) -> f64 {
    let count_matches = |counts: &[f64]| counts.iter().map(|count| count * (count - 1.)).sum::<f64>();
    let cross_matches: f64 =
        counts.iter().zip(other_counts).map(|(count, other_count)| count * other_count).sum();
    cross_matches / (count_matches(counts) * count_matches(other_counts)).sqrt()
}

/// Sets the customers of `baskets`. A dominant account whose baskets resemble everyone else's is a placeholder, so
/// they become anonymous. Any other is a bulk account.
pub fn add_customers(baskets: Baskets, customers: &Labels, notes: &mut Vec<Diagnostic>) -> Result<Baskets> {
    let get_weight = |row: usize| baskets.weights().map_or(1., |weights| weights[row].into());
    let mut sizes = vec![AccountSize::default(); customers.names.len()];
    for (row, &code) in customers.codes.iter().enumerate() {
        let (size, account) = (baskets.basket_size(row) as f64, &mut sizes[code as usize]);
        account.basket_count += get_weight(row);
        account.pair_count += get_weight(row) * size * (size - 1.);
    }
    let dominant_codes = find_dominant_accounts(&sizes, customers);
    let mut kinds = Vec::from_iter(
        customers
            .names
            .iter()
            .map(|name| if name.is_empty() { UnitKind::Anonymous } else { UnitKind::Identified }),
    );
    if !dominant_codes.is_empty() {
        let find_slot = |code: usize| {
            dominant_codes.iter().position(|&other| other == code).unwrap_or(dominant_codes.len())
        };
        let mut item_counts = vec![vec![0.; baskets.items().len()]; dominant_codes.len() + 1];
        let mut others = AccountSize::default();
        for (row, items) in baskets.rows().iter().enumerate() {
            let counts = &mut item_counts[find_slot(customers.codes[row] as usize)];
            items.iter().for_each(|&item| counts[item as usize] += get_weight(row));
        }
        for code in (0..sizes.len()).filter(|code| !dominant_codes.contains(code)) {
            others.basket_count += sizes[code].basket_count;
            others.pair_count += sizes[code].pair_count;
        }
        let is_study = baskets.design().table.is_some() || baskets.design().is_survey();
        for (&code, counts) in dominant_codes.iter().zip(&item_counts) {
            let AccountSize { basket_count, pair_count } = sizes[code];
            let resembles_others = pair_count / basket_count
                <= MAX_PLACEHOLDER_PAIR_MULTIPLE * others.pair_count / others.basket_count
                && compute_similarity(counts, &item_counts[dominant_codes.len()])
                    >= MIN_PLACEHOLDER_SIMILARITY;
            let id = Some(&customers.names[code]).filter(|id| !is_study && !is_email(id));
            let account = id.map_or(message!("one id"), |id| message!("'{id}'", id));
            let (basket_count, column) = (basket_count as usize, &customers.title);
            if resembles_others && basket_count >= MIN_PLACEHOLDER_BASKETS {
                kinds[code] = UnitKind::Anonymous;
                notes.push(diagnostic!("placeholder_customer", "Took {account} in '{column}' for a placeholder: its {basket_count:basket} resemble everyone's, and are anonymous", account, column, basket_count));
            } else if !resembles_others && !is_study {
                kinds[code] = UnitKind::Bulk;
                notes.push(diagnostic!("bulk_account", "Took {account} in '{column}' for a bulk account: its {basket_count:basket} are counted, but are not evidence in the test", account, column, basket_count));
            }
        }
    }
    let get_kind = |row: usize| kinds[customers.codes[row] as usize];
    let keys =
        customers.codes.iter().map(|&code| (kinds[code as usize] != UnitKind::Anonymous).then_some(code));
    let design = Design {
        customers: Some(SamplingUnits::new(&customers.title, keys).with_kinds(get_kind)),
        ..baskets.design().clone()
    };
    baskets.with_design(design)
}
