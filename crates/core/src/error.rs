//! The error type that all crates share.

use std::collections::TryReserveError;
use std::fmt;
use std::sync::Arc;

use crate::format::render_options;

/// The category of an [`Error`], which determines the exit status and the Python exception type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The options are invalid for any input.
    Usage,
    /// The data is malformed or incompatible with the options.
    Data,
    /// The computation or its result exceeds a documented limit.
    Limit,
    /// The result does not fit in memory.
    Memory,
    /// A file could not be read or written.
    Io(std::io::ErrorKind),
    /// The [`Job`](crate::Job) was cancelled.
    Interrupted,
}

/// An error with a user-facing message.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    disambiguations: Vec<Disambiguation>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// One candidate interpretation of an ambiguous input, with the options that select it.
#[derive(Clone, Debug)]
pub struct Disambiguation {
    /// The options to add, as `(name, values)` pairs.
    pub arguments: Vec<(&'static str, Vec<std::ffi::OsString>)>,
    /// A description of the baskets that `arguments` would produce.
    pub description: String,
}

/// A `Result` whose error type defaults to [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Creates an error of the given `kind`.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), disambiguations: Vec::new(), source: None }
    }

    /// Creates a data error that any one of `disambiguations` would resolve.
    pub fn ambiguous(message: impl Into<String>, disambiguations: Vec<Disambiguation>) -> Self {
        Self { disambiguations, ..Self::data(message) }
    }

    /// The candidate interpretations of an ambiguous input, most likely first. Empty for other errors.
    pub fn disambiguations(&self) -> &[Disambiguation] {
        &self.disambiguations
    }

    /// Creates an [`ErrorKind::Usage`] error.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    /// Creates an [`ErrorKind::Data`] error.
    pub fn data(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Data, message)
    }

    /// Creates an [`ErrorKind::Limit`] error.
    pub fn limit(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    /// The error for a result that does not fit in memory.
    pub fn out_of_memory() -> Self {
        let remedy = "raise ⟦min_support⟧, or set ⟦max_length⟧ or ⟦top⟧";
        Self::new(ErrorKind::Memory, format!("not enough memory for the result: {remedy}"))
    }

    /// The error for a count that does not fit in 128 bits.
    pub fn overflow() -> Self {
        Self::limit("the count overflowed 128 bits: it is above 3.4 × 10^38")
    }

    pub(crate) fn interrupted() -> Self {
        Self::new(ErrorKind::Interrupted, "interrupted")
    }

    /// The error category.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Records the lower-level error that caused this one, for [`source`](std::error::Error::source).
    pub fn with_source(self, source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self { source: Some(source.into().into()), ..self }
    }

    /// Prefixes the message with `context`, such as a file path or line number.
    pub fn with_context(self, context: impl fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// Prefixes the message with `option_name`, unless the message already contains it.
    pub(crate) fn with_option(self, option_name: &str) -> Self {
        if self.message.contains(&format!("⟦{option_name}")) {
            self
        } else {
            self.with_context(format_args!("⟦{option_name}⟧"))
        }
    }

    /// The unrendered message, in which each option is a `⟦name⟧` or `⟦name=value⟧` placeholder.
    #[doc(hidden)]
    pub fn message_template(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format_field = |name: &str, value: Option<&str>| {
            Some(value.map_or(format!("`{name}`"), |value| format!("`{name}: {value}`")))
        };
        f.write_str(&render_options(&self.message, format_field))?;
        self.disambiguations.iter().try_for_each(|disambiguation| {
            write!(f, "\n  {:?}   {}", disambiguation.arguments, disambiguation.description)
        })
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(ErrorKind::Io(error.kind()), error.to_string()).with_source(error)
    }
}

impl From<TryReserveError> for Error {
    fn from(error: TryReserveError) -> Self {
        Self::out_of_memory().with_source(error)
    }
}
