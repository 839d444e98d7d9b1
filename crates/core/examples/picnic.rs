//! Mines association rules from six baskets: `cargo run --example picnic`.

use basketry::{Baskets, Measure, RuleOptions};

fn main() -> basketry::Result<()> {
    let baskets = Baskets::from_lists([
        vec!["bread", "cheese", "grapes"],
        vec!["bread", "cheese", "wine"],
        vec!["bread", "jam"],
        vec!["cheese", "grapes", "wine"],
        vec!["bread", "cheese", "grapes", "wine"],
        vec!["jam", "scones"],
    ])?;
    let options = RuleOptions {
        min_confidence: Some("75%".parse()?),
        prune: Some(true),
        ..RuleOptions::new("3".parse()?)
    };
    for rule in baskets.rules(&options)?.iter() {
        let (confidence, lift) = (rule.get(Measure::Confidence), rule.get(Measure::Lift));
        println!("{rule}: confidence {confidence:.2}, lift {lift:.2}");
    }
    Ok(())
}
