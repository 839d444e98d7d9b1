//! SPMF files: baskets of numeric item ids, optionally preceded by definitions such as `@ITEM=1=bread`.

use basketry::{Error, Result};
use foldhash::HashMap;

use super::blocks::BlockReader;

/// Consumes the item definitions. Rejects SPMF's utility and sequence formats, which would be parsed
/// incorrectly.
pub fn read_item_names(blocks: &mut BlockReader) -> Result<HashMap<String, String>> {
    let mut names = HashMap::default();
    if ["@CONVERTED_FROM", "@ITEM="].iter().any(|prefix| blocks.peek_lines().starts_with(prefix)) {
        blocks.consume_lines_while(|line| {
            let definition = line.strip_prefix("@ITEM=").and_then(|definition| definition.split_once('='));
            names.extend(definition.map(|(item_id, name)| (item_id.to_owned(), name.to_owned())));
            line.is_empty() || line.starts_with(['@', '#', '%'])
        })?;
    }
    let lines = Vec::from_iter(
        blocks
            .peek_lines()
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with(['@', '#', '%']))
            .take(20),
    );
    let is_numeric = |text: &str| text.bytes().all(|byte| b"0123456789 -.".contains(&byte));
    let has_utilities = |line: &&str| match Vec::from_iter(line.split(':'))[..] {
        [items, total_utility, item_utilities, ..] => {
            line.split(':').all(is_numeric)
                && !total_utility.contains(' ')
                && items.split_whitespace().count() == item_utilities.split_whitespace().count()
        }
        _ => false,
    };
    let message = match () {
        () if !lines.iter().any(|line| line.contains(' ')) => return Ok(names),
        () if lines.iter().all(has_utilities) => {
            "SPMF's utility format. Keep only the text before the first colon of each line, for example with `cut -d: -f1`"
        }
        () if lines.iter().all(|line| is_numeric(line) && line.ends_with("-1 -2")) => {
            "SPMF's sequence format. Put each itemset on a separate line, without -1 and -2"
        }
        () => return Ok(names),
    };
    Err(Error::data(format!("unsupported format: the input is in {message}")))
}
