//! Chooses among schemas that score alike by loading each, and builds the ambiguity error that lists them.

use std::sync::Arc;

use basketry::internal::{pluralize, truncate_text};
use basketry::options::Options;
use basketry::{Baskets, Disambiguation, Error, Result};

use super::store::ColumnStore;
use crate::ReadOptions;
use crate::dataset::Dataset;
use crate::formats::InputFile;
use crate::inference::{Alternative, Schema};

const MAX_CHOICES: usize = 5;
/// The example is the first of this many baskets that has several items.
const MAX_EXAMPLE_ROWS: usize = 100;

/// What loading an alternative gave.
struct Preview {
    alternative: Alternative,
    schema: Option<Arc<Schema>>,
    baskets: Result<Arc<Baskets>>,
}

fn have_equal_items(a: &Baskets, b: &Baskets) -> bool {
    a.total() == b.total()
        && a.items().names().iter().eq(b.items().names().iter())
        && a.rows().iter().eq(b.rows().iter())
}

fn has_no_pairs(baskets: &Baskets) -> bool {
    baskets.rows().iter().all(|items| items.len() < 2)
}

fn describe_baskets(baskets: &Baskets) -> String {
    let rows = baskets.rows().iter().take(MAX_EXAMPLE_ROWS);
    let example = rows
        .clone()
        .find(|items| items.len() > 1)
        .or(rows.max_by_key(|items| items.len()))
        .unwrap_or_default();
    let names = Vec::from_iter(example.iter().take(20).map(|&item| &baskets.items().names()[item as usize]));
    let noun = if baskets.design().table.is_some() { "case" } else { "basket" };
    format!("{}, such as {}", pluralize(baskets.total() as usize, noun), truncate_text(&names.join(" + ")))
}

impl Preview {
    fn to_choice(&self, explicit_options: &ReadOptions, file_name: &str) -> Disambiguation {
        let (options, explicit_options) =
            (&self.alternative.options, explicit_options.list_explicit_options());
        // Selecting a column by name implies that there is a header.
        let is_header_implied = options.item.as_ref().is_some_and(|item| item.parse::<usize>().is_err());
        let is_needed = |name: &str| {
            explicit_options.iter().all(|entry| entry.0.name != name)
                && !(name == "header" && is_header_implied)
        };
        let arguments =
            options.list_explicit_options().into_iter().map(|(option, values)| (option.name, values));
        Disambiguation {
            arguments: arguments.filter(|argument| is_needed(argument.0)).collect(),
            description: match &self.baskets {
                Ok(baskets) => describe_baskets(baskets),
                Err(error) => {
                    format!("but {}", error.message_template().trim_prefix(file_name).trim_prefix(": "))
                }
            },
        }
    }
}

/// Returns the schema of the first alternative if every other contender fails to load or gives the same baskets.
pub fn resolve_ambiguity(
    alternatives: Vec<Alternative>,
    is_plausible: bool,
    explicit_options: &ReadOptions,
    store: &ColumnStore,
    load_alternative: impl Fn(&ReadOptions) -> Result<(Arc<Schema>, Result<Dataset>)>,
) -> Result<Arc<Schema>> {
    let (mut previews, has_pipe) = (Vec::<Preview>::new(), store.iter_files().any(InputFile::is_pipe));
    for alternative in alternatives.into_iter().take(2 * MAX_CHOICES) {
        let is_decided = is_plausible && previews.len() == 1 && !alternative.is_contender;
        if is_decided || previews.len() == MAX_CHOICES {
            break;
        }
        let (schema, dataset) = match load_alternative(&alternative.options) {
            Ok((schema, dataset)) => (Some(schema), dataset),
            Err(error) => (None, Err(error)),
        };
        let baskets = dataset.map(|dataset| dataset.baskets);
        let is_excluded = match &baskets {
            Err(error) if error.kind() == basketry::ErrorKind::Interrupted => return Err(error.clone()),
            // An error in the likeliest schema is a fault of the file or the options, not a reason to take another.
            Err(error) => {
                !(previews.is_empty() || !error.disambiguations().is_empty() || has_pipe && schema.is_none())
            }
            Ok(baskets) => {
                let is_senseless = !previews.is_empty() && !alternative.is_contender && has_no_pairs(baskets);
                is_senseless
                    || previews
                        .iter()
                        .flat_map(|preview| &preview.baskets)
                        .any(|other| have_equal_items(baskets, other))
            }
        };
        previews.extend((!is_excluded).then_some(Preview { alternative, schema, baskets }));
    }
    let message = match &previews[..] {
        [Preview { schema: Some(schema), .. }] if is_plausible => return Ok(schema.clone()),
        [Preview { baskets: Err(error), .. }] if !has_pipe => return Err(error.clone()),
        [_] => "the input schema cannot be inferred with confidence",
        _ => "the input matches more than one schema",
    };
    previews.sort_by_key(|preview| preview.baskets.as_deref().is_ok_and(has_no_pairs));
    let choices = previews.iter().map(|preview| preview.to_choice(explicit_options, store.name())).collect();
    Err(Error::ambiguous(message, choices).with_context(store.name()))
}
