//! Converts Python keyword arguments to the arguments that the CLI also produces, and exports the option
//! table.

use std::ffi::OsString;
use std::path::PathBuf;

use basketry::internal::format_name_hint;
use basketry::options::{
    Arguments, Arity, Availability, Command, OptionSpec, OptionValue, Options, ValueType,
};
use basketry_analysis::frontend::{OptionSyntax, iter_option_specs, render_help};
use basketry_analysis::{Input, ReadOptions};
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use serde_json::json;

use crate::frames::to_input;
use crate::run::to_exception;

/// The explicit keyword arguments. `None` values and disabled switches are omitted, so their defaults apply.
#[derive(Clone, Default)]
pub struct Keywords {
    pub arguments: Arguments,
    /// The value of the option that takes tables. `arguments` has only their names.
    pub tables: Option<Vec<Input>>,
}

fn iter_python_options() -> impl Iterator<Item = &'static OptionSpec> + Clone {
    iter_option_specs().filter(|option| option.availability >= Availability::Python)
}

/// Whether `read` accepts `option`, which every command on the dataset then inherits.
fn is_read_option(option: &OptionSpec) -> bool {
    option.name == "threads" || ReadOptions::SPECS.iter().any(|spec| spec.name == option.name)
}

impl<'py> FromPyObject<'_, 'py> for Keywords {
    type Error = PyErr;

    fn extract(keywords: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (mut arguments, mut tables) = (Vec::new(), None::<Vec<Input>>);
        for (name, value) in keywords.cast::<PyDict>()?.iter() {
            let name: String = name.extract()?;
            let option = iter_python_options()
                .find(|option| option.name == name.trim_end_matches('_'))
                .ok_or_else(|| {
                    let suggestion = format_name_hint(&name, iter_python_options().map(|option| option.name))
                        .replace('\'', "");
                    PyTypeError::new_err(format!("unexpected keyword argument '{name}'{suggestion}"))
                })?;
            let values = match option.value_type {
                _ if value.is_none() => Vec::new(),
                ValueType::Table => {
                    let inputs =
                        value.try_iter()?.map(|source| to_input(source?)).collect::<PyResult<_>>()?;
                    tables.insert(inputs).to_args()
                }
                _ => to_arg_values(option, &value)?,
            };
            if !(values.is_empty() || option.arity == Arity::Switch && values == ["false"]) {
                arguments.push((option.name, values));
            }
        }
        Ok(Self { arguments, tables })
    }
}

fn to_arg_values(option: &OptionSpec, value: &Bound<PyAny>) -> PyResult<Vec<OsString>> {
    match value.try_iter() {
        Ok(values) if option.arity == Arity::Multiple && !value.is_instance_of::<PyString>() => {
            values.map(|value| to_arg_value(option, &value?)).collect()
        }
        _ => Ok(vec![to_arg_value(option, value)?]),
    }
}

fn to_arg_value(option: &OptionSpec, value: &Bound<PyAny>) -> PyResult<OsString> {
    let arg_value = match option.value_type {
        ValueType::Bool => value.extract::<bool>().map(|flag| flag.to_string().into()),
        ValueType::Count => value.extract::<u64>().map(|count| count.to_string().into()),
        ValueType::Real => value.extract::<f64>().map(|number| number.to_string().into()),
        ValueType::Path => value.extract::<PathBuf>().map(PathBuf::into_os_string),
        ValueType::Threshold if let Ok(float) = value.cast::<pyo3::types::PyFloat>() => {
            let float = float.value();
            Ok(format!("{float:?}{}", if float.is_finite() && float > 0. { "f" } else { "" }).into())
        }
        _ => value.str()?.extract(),
    };
    arg_value.map_err(|error| {
        let message = format!("{} cannot be {value:?}", option.name);
        if error.is_instance_of::<PyOverflowError>(value.py()) {
            PyValueError::new_err(message)
        } else {
            PyTypeError::new_err(message)
        }
    })
}

impl Keywords {
    /// Builds a `T` from the keywords that it declares, ignoring the others.
    pub fn to_options<T: Options + Default>(&self) -> PyResult<T> {
        let mut options = T::default();
        for (name, values) in &self.arguments {
            let option = T::SPECS.iter().find(|option| option.name == *name);
            option.map(|option| options.set(option, values)).transpose().map_err(to_exception)?;
        }
        Ok(options)
    }

    /// Rejects the first keyword whose option fails `is_supported`, with `reason` in the message.
    fn check_supported(&self, is_supported: impl Fn(&OptionSpec) -> bool, reason: &str) -> PyResult<()> {
        let rejected_argument = self.arguments.iter().find(|(name, values)| {
            *values != ["false"]
                && !iter_python_options().any(|option| option.name == *name && is_supported(option))
        });
        rejected_argument.map_or(Ok(()), |(name, _)| Err(PyValueError::new_err(format!("{name} {reason}"))))
    }

    pub fn check_read_options(&self) -> PyResult<()> {
        self.check_supported(
            is_read_option,
            "has no effect on read: pass it to an analysis method such as rules()",
        )
    }

    /// Rule options are validated by the core crate, which knows their default values.
    pub fn check_cluster_options(&self) -> PyResult<()> {
        let is_rule_option =
            |option: &OptionSpec| basketry::RuleOptions::SPECS.iter().any(|spec| spec.name == option.name);
        self.check_supported(
            |option| option.availability == Availability::Cluster || is_rule_option(option),
            "is not available across a cluster",
        )
    }
}

/// The specification of every option that is available in Python, as JSON.
#[pyfunction]
pub fn option_table_json() -> String {
    let describe_option = |option: &OptionSpec| {
        let (type_name, choices) = match option.value_type {
            ValueType::Choice(choices) => ("Choice".to_owned(), choices),
            ValueType::List(choices) => ("Name".to_owned(), choices),
            value_type => (format!("{value_type:?}"), &[][..]),
        };
        let read_command =
            (is_read_option(option) && option.commands.contains(&Command::Rules)).then_some("read");
        let spark_command = (option.availability == Availability::Cluster).then_some("spark");
        json!({
            "keyword": OptionSyntax::Keywords.format_name(option),
            "flag": OptionSyntax::Flags.format_name(option),
            "help": render_help(option.help, OptionSyntax::Keywords),
            "type": type_name,
            "choices": choices,
            "many": option.arity == Arity::Multiple,
            "commands": Vec::from_iter(option.commands.iter().copied().map(Command::keyword).chain(read_command).chain(spark_command)),
        })
    };
    serde_json::Value::from_iter(iter_python_options().map(describe_option)).to_string()
}
