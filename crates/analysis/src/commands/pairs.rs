//! The `pairs` command: ordered pairs of items, as rules.

use basketry::{Pairs, Result, RuleOptions, Rules};

use crate::view::View;
use crate::{Outcome, RuleTable};

impl View {
    /// Lists the ordered item pairs that match `pair_selection`, as rules.
    pub fn pairs(&self, pair_selection: Pairs, options: &RuleOptions) -> Result<Outcome<RuleTable>> {
        let options = &self.resolve_options(options);
        let rules = self.mine_groups(
            options,
            |baskets, options| Ok(baskets.pairs(pair_selection, options)?.with_overall_base_rates(baskets)),
            Rules::len,
        )?;
        self.summarise_rules(rules, &pair_selection.resolve_options(options)?, Some(pair_selection))
    }
}
