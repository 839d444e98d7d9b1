//! Tests the parsing of thresholds and their conversion to minimum counts.

use basketry::{Decimal, MinSupport};
use proptest::prelude::*;

use crate::naive::build_config;

proptest! {
    #![proptest_config(build_config(5000))]

    #[test]
    fn fractional_support_rounds_up_to_min_count(millionths in 1..=1_000_000u64, basket_count in prop_oneof![1..2000u32, 1..i32::MAX as u32]) {
        let expected = (millionths * u64::from(basket_count)).div_ceil(1_000_000) as u32;
        let literals = [format!("{}.{:06}", millionths / 1_000_000, millionths % 1_000_000), format!("{millionths}e-6"), format!("{millionths}e-4%")];
        for literal in literals {
            prop_assert_eq!(literal.parse::<MinSupport>().unwrap().to_min_count(basket_count).unwrap(), expected);
        }
    }

    #[test]
    fn decimal_parse_rejects_or_matches_f64(text in "[0-9]{0,22}[.,]?[0-9]{0,22}([eE][-+]?[0-9]{0,11})?|[-+0-9.eE% é]{0,9}") {
        let _ = text.parse::<MinSupport>().and_then(|support| support.to_min_count(1000));
        if let Ok(decimal) = text.parse::<Decimal>() {
            let scale = if text.contains('%') { 0.01 } else { 1. };
            let expected = text.replace('%', "").trim().parse::<f64>().unwrap() * scale;
            prop_assert!((decimal.to_f64() - expected).abs() <= expected * 1e-14);
            prop_assert_eq!(decimal.to_string().parse::<Decimal>().unwrap(), decimal);
        }
    }
}
