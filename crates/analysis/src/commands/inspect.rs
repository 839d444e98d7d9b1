//! The `inspect` command: descriptive statistics of the baskets.

use basketry::internal::format_thousands;
use basketry_io::{diagnostic, message};

use crate::metadata::ResultMetadata;
use crate::view::View;

const TOP_ITEM_COUNT: usize = 10;

impl View {
    /// Describes the basket size distribution and the most frequent items.
    pub fn inspect(&self) -> ResultMetadata {
        let (baskets, mut lines) = (self.baskets(), Vec::new());
        let mut sizes: Vec<(usize, usize)> = baskets.rows().iter().map(<[u32]>::len).zip(0..).collect();
        sizes.sort_unstable();
        let get_percentile = |percent: usize| sizes[((sizes.len() * percent).div_ceil(100)).max(1) - 1];
        let (mean_size, (max_size, row_index)) =
            (baskets.rows().values().len() as f64 / sizes.len() as f64, get_percentile(100));
        let [min_size, median_size, p90_size, p99_size] =
            [0, 50, 90, 99].map(|percent| get_percentile(percent).0 as f64);
        lines.push(diagnostic!("basket_sizes", "Basket sizes: smallest {min_size}, median {median_size}, mean {mean_size:.1}, 90% up to {p90_size}, 99% up to {p99_size}, largest {max_size} (basket {basket_id})", min_size, median_size, mean_size, p90_size, p99_size, max_size = max_size as f64, basket_id = &*baskets.id(row_index)));
        lines.push(diagnostic!(
            "single_item_baskets",
            "With fewer than two items, and so in no rule: {basket_count:basket}",
            basket_count = sizes.partition_point(|size| size.0 < 2)
        ));
        lines.extend(self.dataset.groups.iter().map(|groups| {
            diagnostic!(
                "groups",
                "{group_count:group} of {column}",
                group_count = groups.names.len(),
                column = &groups.title
            )
        }));
        let adjustment = &self.dataset.load_report.adjustment;
        lines.extend((!adjustment.is_empty()).then(|| {
            diagnostic!("adjustment", "Tests adjust for {adjustment}", adjustment = adjustment.to_string())
        }));
        lines.extend(baskets.values().map(|values| {
            diagnostic!("total_value", "Total value: {value:.2}", value = values.iter().sum::<f64>())
        }));
        lines.push(diagnostic!("frequent_items", "Commonest items:"));
        let mut items: Vec<(u32, u32)> = baskets.item_counts().iter().copied().zip(0..).collect();
        items.sort_by_key(|&(count, _)| !count);
        lines.extend(items.iter().take(TOP_ITEM_COUNT).map(|&(count, item)| {
            let percent = 100. * f64::from(count) / f64::from(baskets.total());
            let [count_padding, percent_padding] =
                [(12usize, format_thousands(count.into())), (5, format!("{percent:.1}"))]
                    .map(|(width, text)| message!(&" ".repeat(width.saturating_sub(text.len()))));
            diagnostic!(
                "frequent_item",
                "{count_padding}{count} {percent_padding}{percent:.1}%  {item}",
                count_padding,
                count,
                percent_padding,
                percent,
                item = baskets.items().display_name(item)
            )
        }));
        self.build_metadata(Vec::new(), lines)
    }
}
