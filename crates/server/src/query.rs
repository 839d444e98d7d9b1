//! A query from the page: a command, and the files and options of the command line that it stands for.

use std::collections::BTreeMap;
use std::ffi::OsString;

use basketry::Result;
use basketry::options::{Arguments, Availability, Command, OptionValue, ValueType};
use basketry_analysis::frontend::{Request, format_command, format_python, iter_option_specs};
use basketry_analysis::{Input, ReadOptions};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::HttpError;
use crate::files::{FileEntry, FileRegistry};

/// No result has more rows, so that the cached results fit in memory.
const MAX_RESULTS: &str = "1000000";
/// The options that only the server sets.
const RESERVED_OPTIONS: [&str; 3] = ["threads", "max_results", "count"];
/// The name under which the shown commands save the rules that a re-check measures.
const SAVED_FILE_NAME: &str = "saved.csv";

type OptionValues = BTreeMap<String, Vec<String>>;

/// A query as the page sends it. A file is given by its id, also as the value of an option.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QueryMessage {
    files: Vec<String>,
    command: String,
    /// The options of all views, of which those that have no effect on `command` are ignored.
    #[serde(default)]
    shared: OptionValues,
    #[serde(default)]
    options: OptionValues,
    /// The query whose result is the value of the option `rules`.
    saved: Option<Box<Self>>,
}

/// A query whose options and files are known to be allowed.
pub struct Query {
    pub message: QueryMessage,
    pub files: Vec<FileEntry>,
    pub saved: Option<Box<Self>>,
    command: Command,
    /// The shared and the own arguments, with the name of each file.
    arguments: [Arguments; 2],
    /// The files of each option that takes files.
    option_files: BTreeMap<&'static str, Vec<Input>>,
}

impl QueryMessage {
    pub fn file_ids(&self) -> &[String] {
        &self.files
    }
}

impl Query {
    pub fn new(message: QueryMessage, registry: &FileRegistry) -> Result<Self, HttpError> {
        let command = message
            .command
            .parse()
            .map_err(|_| HttpError::bad_request("command is not one of basketry's"))?;
        let find_entries =
            |ids: &[String]| ids.iter().map(|id| registry.find_entry(id)).collect::<Result<Vec<_>, _>>();
        let mut option_files = BTreeMap::new();
        let mut resolve_option = |(name, values): (&String, &Vec<String>)| {
            let option = iter_option_specs()
                .find(|option| {
                    option.name == name
                        && option.availability > Availability::CliOnly
                        && !RESERVED_OPTIONS.contains(&option.name)
                })
                .ok_or_else(|| HttpError::bad_request(format!("the app has no option '{name}'")))?;
            if !matches!(option.value_type, ValueType::Path | ValueType::Table) {
                return Ok((option.name, values.iter().map(OsString::from).collect()));
            }
            let (names, inputs) = find_entries(values)?
                .into_iter()
                .map(|entry| (OsString::from(entry.name), entry.input))
                .unzip();
            option_files.insert(option.name, inputs);
            Ok::<(_, Vec<_>), HttpError>((option.name, names))
        };
        let [shared, own] = [&message.shared, &message.options]
            .map(|options| options.iter().map(&mut resolve_option).collect::<Result<Arguments, _>>());
        let (shared, mut own) = (shared?, own?);
        let saved =
            message.saved.clone().map(|saved| Self::new(*saved, registry).map(Box::new)).transpose()?;
        own.extend(saved.iter().map(|_| ("rules", vec![SAVED_FILE_NAME.into()])));
        Ok(Self {
            files: find_entries(&message.files)?,
            message,
            saved,
            command,
            arguments: [shared, own],
            option_files,
        })
    }

    /// Whether the files are the history of a recommender, and not baskets to recommend for.
    pub fn is_history_query(&self) -> bool {
        self.command == Command::Recommend && self.message.options.contains_key("with")
    }

    fn merge_arguments(&self) -> Result<Arguments> {
        let mut own_arguments = self.arguments[1].clone();
        if self.is_history_query() {
            own_arguments
                .push(("from", self.files.iter().take(1).map(|file| file.name.clone().into()).collect()));
        }
        Request::merge_arguments(self.command, &self.arguments[0], &own_arguments)
    }

    pub fn build_request(&self) -> Result<Request> {
        let mut arguments = self.merge_arguments()?;
        // A file's name is only a label, so no option may keep it as a path.
        for (name, values) in &mut arguments {
            self.option_files.get(name).inspect(|inputs| *values = inputs.to_args());
        }
        let has_limit = iter_option_specs()
            .any(|option| option.name == "max_results" && option.commands.contains(&self.command));
        arguments.extend(has_limit.then(|| ("max_results", vec![MAX_RESULTS.into()])));
        let mut request = Request::new(self.command, &arguments, &ReadOptions::default())?;
        request.options.read_options.join = self.option_files.get("join").cloned().unwrap_or_default();
        Ok(request)
    }

    /// Formats the shell commands and the Python statements that give the same result. The last has it as its value.
    fn format_statements(&self) -> Result<[String; 2]> {
        let (arguments, files) =
            (self.merge_arguments()?, Vec::from_iter(self.files.iter().map(|file| file.name.clone())));
        let command =
            format_command(self.command, if self.is_history_query() { &[] } else { &files }, &arguments);
        let python_arguments = Vec::from_iter(arguments.into_iter().filter(|argument| argument.0 != "from"));
        let python = format_python(self.command, &files, &python_arguments);
        let Some([saved_command, saved_python]) =
            self.saved.as_deref().map(Self::format_statements).transpose()?
        else {
            return Ok([command, python]);
        };
        Ok([
            format!("{saved_command} -o {SAVED_FILE_NAME}\n{command}"),
            format!("{saved_python}.write({SAVED_FILE_NAME:?})\n{python}"),
        ])
    }

    pub fn format_code(&self) -> Result<Value> {
        let [command, python] = self.format_statements()?;
        Ok(json!({ "command": command, "python": format!("import basketry\n\n{python}") }))
    }
}
