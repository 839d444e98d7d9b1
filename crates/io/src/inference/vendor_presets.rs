//! Presets for vendors' export files: the column names that identify each, and the read options it implies.

use super::sample_table::Header;
use crate::columns::lists::QUANTITY_SEPARATOR;
use crate::{ColumnChoice, Condition, Layout, ReadOptions};

/// Column names or conditions. Of alternative names for a role, the first one in the file is used.
type StringList = &'static [&'static str];

#[derive(Debug)]
pub struct VendorPreset {
    pub name: &'static str,
    /// Columns that, together with `basket` and `item`, identify this export.
    signature_columns: StringList,
    basket: StringList,
    item: StringList,
    layout: Layout,
    list_separator: Option<&'static str>,
    quantity: StringList,
    /// A line is excluded if this column's magnitude equals its quantity.
    refunded_quantity: StringList,
    customer: StringList,
    time: StringList,
    /// The item name that stands for a missing one.
    pub missing_item: Option<&'static str>,
    /// An order is excluded if any of its lines satisfies one of these conditions.
    order_exclusions: StringList,
    /// A line is excluded if it satisfies one of these conditions.
    line_exclusions: StringList,
    /// If order-level columns are filled only on an order's first line, the prefix of the other columns' names.
    pub line_column_prefix: Option<&'static str>,
}

const DEFAULT_PRESET: VendorPreset = VendorPreset {
    name: "",
    signature_columns: &[],
    basket: &[],
    item: &[],
    layout: Layout::Long,
    list_separator: None,
    quantity: &[],
    refunded_quantity: &[],
    customer: &[],
    time: &[],
    missing_item: None,
    order_exclusions: &[],
    line_exclusions: &[],
    line_column_prefix: None,
};

static VENDOR_PRESETS: [VendorPreset; 11] = [
    VendorPreset {
        name: "Shopify orders",
        signature_columns: &["Lineitem quantity"],
        basket: &["Name"],
        item: &["Lineitem name"],
        quantity: &["Lineitem quantity"],
        customer: &["Email"],
        order_exclusions: &[
            "Cancelled at!=",
            "Financial Status=voided",
            "Financial Status=refunded",
            "Financial Status=expired",
        ],
        time: &["Created at"],
        line_column_prefix: Some("Lineitem"),
        ..DEFAULT_PRESET
    },
    VendorPreset {
        name: "WooCommerce order lines",
        signature_columns: &["Order Status", "Item Cost"],
        basket: &["Order Number", "Order ID"],
        item: &["Item Name"],
        quantity: &["Quantity (- Refund)", "Quantity"],
        customer: &["Email (Billing)"],
        order_exclusions: &["Order Status=cancelled", "Order Status=failed", "Order Status=refunded"],
        ..DEFAULT_PRESET
    },
    VendorPreset {
        name: "WooCommerce order lines",
        signature_columns: &["status", "item_quantity"],
        basket: &["order_id"],
        item: &["item_name"],
        quantity: &["item_quantity"],
        refunded_quantity: &["item_refunded_qty"],
        customer: &["billing_email"],
        order_exclusions: &["status=cancelled", "status=failed", "status=refunded"],
        ..DEFAULT_PRESET
    },
    VendorPreset {
        name: "WooCommerce orders",
        signature_columns: &["status", "shipping_items"],
        basket: &["order_id"],
        item: &["line_items"],
        layout: Layout::List,
        customer: &["billing_email"],
        order_exclusions: &["status=cancelled", "status=failed", "status=refunded"],
        ..DEFAULT_PRESET
    },
    VendorPreset {
        name: "WooCommerce Analytics orders",
        signature_columns: &["Items sold"],
        basket: &["Order #"],
        item: &["Product(s)"],
        layout: Layout::List,
        list_separator: Some(QUANTITY_SEPARATOR),
        customer: &["Customer"],
        line_exclusions: &["Status=cancelled", "Status=failed", "Status=refunded", "Net Sales<0"],
        ..DEFAULT_PRESET
    },
    VendorPreset {
        name: "Square items",
        signature_columns: &["Price Point Name"],
        basket: &["Transaction ID"],
        item: &["Item"],
        quantity: &["Qty"],
        customer: &["Customer ID"],
        line_exclusions: &["Event Type=Refund"],
        ..DEFAULT_PRESET
    },
    VendorPreset {
        name: "Toast items",
        signature_columns: &["Void?"],
        basket: &["Order Id", "Check Id"],
        item: &["Menu Item"],
        quantity: &["Qty"],
        line_exclusions: &["Void?=true"],
        ..DEFAULT_PRESET
    },
    VendorPreset {
        name: "Etsy order items",
        signature_columns: &["Listing ID"],
        basket: &["Order ID"],
        item: &["Item Name"],
        quantity: &["Quantity"],
        customer: &["Buyer"],
        ..DEFAULT_PRESET
    },
    VendorPreset {
        name: "Amazon orders",
        signature_columns: &["purchase-date"],
        basket: &["amazon-order-id", "order-id"],
        item: &["product-name"],
        quantity: &["quantity-purchased", "quantity"],
        customer: &["buyer-email"],
        time: &["purchase-date"],
        order_exclusions: &["order-status=Cancelled"],
        line_exclusions: &["item-status=Cancelled"],
        ..DEFAULT_PRESET
    },
    VendorPreset {
        name: "Amazon order history",
        signature_columns: &["ASIN", "Website"],
        basket: &["Order ID"],
        item: &["Product Name"],
        quantity: &["Quantity", "Original Quantity"],
        line_exclusions: &["Order Status=Cancelled"],
        ..DEFAULT_PRESET
    },
    VendorPreset {
        name: "Google Analytics 4 events",
        signature_columns: &["event_name", "user_pseudo_id"],
        item: &["items.item_name"],
        basket: &["ecommerce.transaction_id", "user_pseudo_id"],
        layout: Layout::List,
        customer: &["user_pseudo_id"],
        time: &["event_timestamp"],
        missing_item: Some("(not set)"),
        line_exclusions: &["event_name!=purchase"],
        ..DEFAULT_PRESET
    },
];

/// Returns the first of `names` that matches exactly one column of `header`.
pub fn find_first_column_name(header: &Header, names: StringList) -> Option<String> {
    names.iter().find(|name| header.find_columns_by_name(name).len() == 1).map(|&name| name.to_owned())
}

fn find_first_column(header: &Header, names: StringList) -> Option<usize> {
    header.resolve_column(&find_first_column_name(header, names)?).ok()
}

impl VendorPreset {
    /// Returns the preset that matches `header`, unless `options` specify a different layout.
    pub fn detect_preset(header: &Header, options: &ReadOptions) -> Option<&'static Self> {
        let is_match = |preset: &&Self| {
            preset.signature_columns.iter().all(|name| header.find_columns_by_name(name).len() == 1)
                && [preset.basket, preset.item]
                    .iter()
                    .all(|names| find_first_column_name(header, names).is_some())
        };
        let matching_preset = VENDOR_PRESETS.iter().filter(|_| header.has_header).find(is_match);
        matching_preset.filter(|preset| options.layout.is_none_or(|layout| layout == preset.layout))
    }

    /// Returns `explicit_options` with the unset options filled in from this preset.
    pub fn apply_defaults(&self, header: &Header, explicit_options: &ReadOptions) -> ReadOptions {
        ReadOptions {
            layout: Some(self.layout),
            basket: if explicit_options.basket.is_empty() {
                Vec::from_iter(find_first_column_name(header, self.basket))
            } else {
                explicit_options.basket.clone()
            },
            item: explicit_options.item.clone().or_else(|| find_first_column_name(header, self.item)),
            list_separator: explicit_options
                .list_separator
                .clone()
                .or(self.list_separator.map(str::to_owned)),
            quantity: explicit_options
                .quantity
                .clone()
                .or_else(|| find_first_column_name(header, self.quantity).map(ColumnChoice::Column)),
            ..explicit_options.clone()
        }
    }

    pub fn find_customer_column(&self, header: &Header) -> Option<usize> {
        find_first_column(header, self.customer)
    }

    pub fn find_time_column(&self, header: &Header) -> Option<usize> {
        find_first_column(header, self.time)
    }

    pub fn find_refunded_quantity_column(&self, header: &Header) -> Option<usize> {
        find_first_column(header, self.refunded_quantity)
    }

    /// Resolves the order and line exclusions to column indices. An explicit condition overrides those on its
    /// column.
    pub fn resolve_exclusions(
        &self,
        header: &Header,
        explicit_options: &ReadOptions,
    ) -> [Vec<(usize, Condition)>; 2] {
        let has_explicit_condition = |column_index: usize| {
            explicit_options.conditions.iter().any(|condition| {
                header
                    .resolve_column(&condition.column)
                    .is_ok_and(|resolved_index| resolved_index == column_index)
            })
        };
        [self.order_exclusions, self.line_exclusions].map(|expressions| {
            let conditions = expressions.iter().flat_map(|expression| expression.parse::<Condition>());
            conditions
                .filter_map(|condition| {
                    Some((
                        header
                            .resolve_column(&condition.column)
                            .ok()
                            .filter(|&column_index| !has_explicit_condition(column_index))?,
                        condition,
                    ))
                })
                .collect()
        })
    }
}
