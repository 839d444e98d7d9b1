//! Result metadata: the load report, the effective options and the findings.

use std::path::PathBuf;

use basketry::options::{OptionSpec, Options};
use basketry_io::{Diagnostic, LoadReport, Message, message};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::option_syntax::{OptionSyntax, to_cli_args, to_keyword_value};
use crate::options::render_message;

/// The metadata of a result. Its messages are rendered by each frontend, in its own option syntax.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ResultMetadata {
    pub(crate) load_report: LoadReport,
    /// `(basket_count, item_count)`, or `None` if no baskets were read.
    pub(crate) dataset_size: Option<(u32, usize)>,
    /// One phrase for each effective option.
    pub(crate) settings: Vec<Message>,
    pub(crate) findings: Vec<Diagnostic>,
    /// The plan of a top-k search, in the first group.
    pub(crate) plan: Option<String>,
    /// Whether the result uses rule statistics, and so depends on the `customer` and `adjust_for` options.
    pub(crate) uses_statistics: bool,
    /// Whether the result orders the baskets by the `time` option.
    pub(crate) uses_time: bool,
}

/// The rendered messages of a [`ResultMetadata`].
pub(crate) struct SummaryText {
    /// The notes of the load report, followed by the dataset size.
    pub notes: Vec<String>,
    pub settings: Vec<String>,
    pub findings: Vec<String>,
}

impl ResultMetadata {
    /// Iterates over the load report's notes and then the findings.
    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.load_report.notes.iter().chain(&self.findings)
    }

    /// Renders every message. `basket_noun` is the noun for one transaction.
    pub(crate) fn render_messages(&self, syntax: OptionSyntax, basket_noun: &str) -> SummaryText {
        let render = |message: &Message| render_message(&message.render(basket_noun), syntax);
        let size_message = self.dataset_size.map(|(basket_count, item_count)| {
            message!("{basket_count:basket}, {item_count:item}", basket_count, item_count)
        });
        SummaryText {
            notes: self
                .load_report
                .notes
                .iter()
                .map(|note| &note.message)
                .chain(&size_message)
                .map(render)
                .collect(),
            settings: self.settings.iter().map(render).collect(),
            findings: self.findings.iter().map(|finding| render(&finding.message)).collect(),
        }
    }

    /// Renders the notes, settings and findings, one per line.
    pub fn render_summary(&self, syntax: OptionSyntax) -> Vec<String> {
        let SummaryText { notes, settings, findings } = self.render_messages(syntax, "basket");
        let settings_line = (!settings.is_empty()).then(|| format!("Settings: {}", settings.join("; ")));
        notes.into_iter().chain(settings_line).chain(findings).collect()
    }

    /// The input files, which outputs must not overwrite.
    pub(crate) fn input_paths(&self) -> &[PathBuf] {
        &self.load_report.paths
    }

    /// Serializes the metadata as JSON for a result with `row_count` rows.
    pub(crate) fn to_json(&self, row_count: Option<u128>) -> Value {
        // Omit options that require statistics if none were computed, because the CLI would reject them.
        let mut read_options = self.load_report.options.list_explicit_options();
        read_options.retain(|(option, _)| {
            self.uses_statistics
                || self.uses_time && option.name == "time"
                || !option.preconditions.contains(&basketry::internal::REQUIRES_STATISTICS)
        });
        let to_keyword_entry = |(option, args): &(&OptionSpec, Vec<_>)| {
            (OptionSyntax::Keywords.format_name(option), to_keyword_value(option, args))
        };
        let SummaryText { mut notes, settings, findings } =
            self.render_messages(OptionSyntax::Flags, "basket");
        notes.truncate(self.load_report.notes.len());
        let to_diagnostic_object = |(diagnostic, text): (&Diagnostic, &String)| {
            let identity = [("code", &diagnostic.code), ("message", text)];
            let entries = identity.into_iter().map(|(key, value)| (key.to_owned(), value.as_str().into()));
            Map::from_iter(entries.chain(diagnostic.message.values_to_json()))
        };
        json!({
            "version": env!("CARGO_PKG_VERSION"),
            "source": self.load_report.source,
            "baskets": self.dataset_size.map(|size| size.0),
            "items": self.dataset_size.map(|size| size.1),
            "flags": Vec::from_iter(read_options.iter().flat_map(|(option, args)| to_cli_args(option, args))),
            "keywords": Map::from_iter(read_options.iter().map(to_keyword_entry)),
            "notes": notes,
            "settings": settings,
            "plan": self.plan,
            "findings": findings,
            "diagnostics": Vec::from_iter(self.diagnostics().zip(notes.iter().chain(&findings)).map(to_diagnostic_object)),
            "rows": row_count,
        })
    }
}
