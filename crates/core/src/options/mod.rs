//! Option metadata. Each option is declared once, on the field that stores it.
//!
//! [`declare_options!`](crate::declare_options) generates a struct and a table of [`OptionSpec`]s from one
//! list. The CLI flags, help, completions and manual page, the Python keywords and their types, and the check
//! for options that Spark does not support all derive from those tables. A frontend passes user input as
//! [`Arguments`].

mod macros;

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use crate::{Error, Result};

crate::keywords! {
    /// An analysis: a CLI subcommand or a Python method.
    pub enum Command {
        /// Association rules: all that meet `min_support`, or the shortlist if it is not set
        Rules "rules",
        /// Every ordered pair of items, as rules
        Pairs "pairs",
        /// Frequent itemsets
        Itemsets "itemsets",
        /// Sets of items to sell together, with no item in two
        Bundles "bundles",
        /// Each item's baskets, repeat rate and money, and with `by` the groups that buy it more or less
        Items "items",
        /// Each product's top companions: positively associated items, supported by enough distinct customers
        Companions "companions",
        /// What each product's buyers take in its place on other visits
        Switching "switching",
        /// Recommend items for each basket, from a basket history or saved rules, or for each customer's next visit
        Recommend "recommend",
        /// Sequential rules from one visit to the same customer's next, tested against that customer's
        /// baseline rate
        Next "next",
        /// The top rules in each group of `by`, and where they differ from the other groups
        Compare "compare",
        /// Measure one rule at any support, or saved rules, bundles or itemsets on this data
        Measure "measure",
        /// Show how a file is read and cleaned, its basket sizes and its most frequent items
        Inspect "inspect",
    }
}

/// The number of values that an option takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    /// No value: the option is enabled if present.
    Switch,
    /// `true` or `false`, written `--name` and `--no-name` in the CLI.
    Toggle,
    /// Exactly one value.
    Single,
    /// Any number of values.
    Multiple,
}

/// The type of an option's values, which frontends use for validation and type hints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    /// `true` or `false`.
    Bool,
    /// An item name, column name or other string, which may be numeric.
    Name,
    /// A file path.
    Path,
    /// A file path or, in Python, a data frame.
    Table,
    /// A non-negative integer.
    Count,
    /// A floating-point number.
    Real,
    /// An exact decimal, such as `0.2` or `20%`.
    Threshold,
    /// One of the listed keywords.
    Choice(&'static [&'static str]),
    /// A comma-separated list. The listed keywords are shown in the help, and the parser may accept others.
    List(&'static [&'static str]),
}

/// A condition that must be met for an option to have an effect. The text completes "it requires …" in
/// errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Precondition(pub &'static str);

/// The frontends that accept an option. Each variant includes the previous ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Availability {
    /// The CLI only.
    CliOnly,
    /// The CLI and Python.
    Python,
    /// The CLI, Python and Spark.
    Cluster,
}

/// The metadata of one option.
#[derive(Clone, Copy, Debug)]
pub struct OptionSpec {
    /// The option's keyword. The CLI flag replaces underscores with hyphens.
    pub name: &'static str,
    /// The name of the struct field that stores the value.
    pub field: &'static str,
    /// The help text, with other options' names in backticks.
    pub help: &'static str,
    /// The help text of a toggle's `--no-` flag.
    pub negation_help: &'static str,
    /// The help section that lists the option.
    pub heading: &'static str,
    /// The placeholder for the value in the help.
    pub value_name: &'static str,
    /// The single-letter flag, if any.
    pub short_flag: Option<char>,
    /// The number of values that the option takes.
    pub arity: Arity,
    /// The type of each value.
    pub value_type: ValueType,
    /// Returns the default value as arguments.
    pub default: fn() -> Vec<OsString>,
    /// The commands that accept the option.
    pub commands: &'static [Command],
    /// The option has an effect only if all of these are met.
    pub preconditions: &'static [Precondition],
    /// The names of options that cannot be combined with this one.
    pub conflicts_with: &'static [&'static str],
    /// The frontends that accept the option.
    pub availability: Availability,
    /// Whether `commands` fail if the option is absent.
    pub is_required: bool,
}

macro_rules! define_setters {
    ($($field:ident: $field_type:ty,)*) => {$(
        #[doc = concat!("Sets [`OptionSpec::", stringify!($field), "`].")]
        pub const fn $field(self, $field: $field_type) -> Self {
            Self { $field, ..self }
        }
    )*};
}

impl OptionSpec {
    /// Creates the spec for a field of type `T`, accepted by all commands.
    pub const fn new<T: OptionValue>(
        field: &'static str,
        help: &'static str,
        default: fn() -> Vec<OsString>,
    ) -> Self {
        Self {
            name: field,
            field,
            help: help.trim_ascii(),
            negation_help: "",
            heading: "Options",
            value_name: "",
            short_flag: None,
            arity: T::ARITY,
            value_type: T::VALUE_TYPE,
            default,
            commands: Command::ALL,
            preconditions: &[],
            conflicts_with: &[],
            availability: Availability::Python,
            is_required: false,
        }
    }

    define_setters! {
        name: &'static str,
        negation_help: &'static str,
        heading: &'static str,
        value_name: &'static str,
        short_flag: Option<char>,
        commands: &'static [Command],
        preconditions: &'static [Precondition],
        conflicts_with: &'static [&'static str],
        availability: Availability,
        is_required: bool,
    }

    /// Converts the option to a switch that sets the field to the keyword `name`.
    pub const fn as_switch(self, name: &'static str, help: &'static str) -> Self {
        Self { name, help, arity: Arity::Switch, value_type: ValueType::Bool, ..self }
    }

    /// Returns a usage error if any of the option's preconditions is in `unmet_preconditions`.
    pub fn check_preconditions(&self, unmet_preconditions: &[Precondition]) -> Result<()> {
        let first_unmet =
            self.preconditions.iter().find(|precondition| unmet_preconditions.contains(precondition));
        first_unmet.map_or(Ok(()), |Precondition(description)| {
            Err(Error::usage(format!("⟦{}⟧ has no effect here: it requires {description}", self.name)))
        })
    }
}

/// User-supplied options, as `(name, values)` pairs. A switch needs no values.
pub type Arguments = Vec<(&'static str, Vec<OsString>)>;

/// Implemented by each struct that [`declare_options!`](crate::declare_options) generates.
pub trait Options {
    /// The specs of the struct's options.
    const SPECS: &'static [OptionSpec];

    /// Parses `args` and assigns the value to `field`.
    fn set_field(&mut self, field: &str, args: &[OsString]) -> Result<()>;

    /// Formats the value of `field` as arguments.
    fn get_field_args(&self, field: &str) -> Vec<OsString>;

    /// Parses `args` and assigns the value to the field of `option`.
    fn set(&mut self, option: &OptionSpec, args: &[OsString]) -> Result<()> {
        let name_as_args = [option.name.into()];
        let args = if option.arity == Arity::Switch { &name_as_args } else { args };
        self.set_field(option.field, args).map_err(|error| error.with_option(option.name))
    }

    /// Lists the options whose values differ from their defaults, with those values as arguments.
    fn list_explicit_options(&self) -> Vec<(&'static OptionSpec, Vec<OsString>)> {
        let get_explicit_args =
            |option: &'static OptionSpec| match (self.get_field_args(option.field), option.arity) {
                (args, _) if args == (option.default)() => None,
                (args, Arity::Switch) => {
                    (option.name == option.field || args == [option.name]).then(|| (option, Vec::new()))
                }
                (args, _) => Some((option, args)),
            };
        let mut explicit_options = Vec::from_iter(Self::SPECS.iter().filter_map(get_explicit_args));
        // A name can be declared more than once, for different commands.
        explicit_options.dedup_by_key(|(option, _)| option.name);
        explicit_options
    }
}

/// A value that is parsed from a single argument.
pub trait ArgValue: Sized {
    /// The type of the argument.
    const TYPE: ValueType;
    /// Parses `arg`.
    fn from_arg(arg: &OsStr) -> Result<Self>;
    /// Formats the value as an argument that `from_arg` accepts.
    fn to_arg(&self) -> OsString;
}

/// The type of a struct field that stores an option.
pub trait OptionValue: Sized {
    /// The number of arguments.
    const ARITY: Arity;
    /// The type of each argument.
    const VALUE_TYPE: ValueType;
    /// Parses `args`.
    fn from_args(args: &[OsString]) -> Result<Self>;
    /// Formats the value as arguments that `from_args` accepts.
    fn to_args(&self) -> Vec<OsString>;
}

impl<T: ArgValue> OptionValue for T {
    const ARITY: Arity = Arity::Single;
    const VALUE_TYPE: ValueType = T::TYPE;
    fn from_args(args: &[OsString]) -> Result<Self> {
        match args {
            [arg] => T::from_arg(arg),
            _ => Err(Error::usage(format!("expected one value, got {}", args.len()))),
        }
    }
    fn to_args(&self) -> Vec<OsString> {
        vec![self.to_arg()]
    }
}

impl<T: OptionValue> OptionValue for Option<T> {
    const ARITY: Arity = if matches!(T::ARITY, Arity::Switch) { Arity::Toggle } else { T::ARITY };
    const VALUE_TYPE: ValueType = T::VALUE_TYPE;
    fn from_args(args: &[OsString]) -> Result<Self> {
        T::from_args(args).map(Some)
    }
    fn to_args(&self) -> Vec<OsString> {
        self.iter().flat_map(T::to_args).collect()
    }
}

impl<T: ArgValue> OptionValue for Vec<T> {
    const ARITY: Arity = Arity::Multiple;
    const VALUE_TYPE: ValueType = T::TYPE;
    fn from_args(args: &[OsString]) -> Result<Self> {
        if !matches!(T::TYPE, ValueType::List(_)) {
            return args.iter().map(|arg| T::from_arg(arg)).collect();
        }
        let joined_args = Vec::<String>::from_args(args)?.join(",");
        joined_args.split(',').map(|arg| T::from_arg(arg.as_ref())).collect()
    }
    fn to_args(&self) -> Vec<OsString> {
        self.iter().map(T::to_arg).collect()
    }
}

impl OptionValue for bool {
    const ARITY: Arity = Arity::Switch;
    const VALUE_TYPE: ValueType = ValueType::Bool;
    fn from_args(args: &[OsString]) -> Result<Self> {
        Ok(args != ["false"])
    }
    fn to_args(&self) -> Vec<OsString> {
        vec![self.to_string().into()]
    }
}

impl ArgValue for PathBuf {
    const TYPE: ValueType = ValueType::Path;
    fn from_arg(arg: &OsStr) -> Result<Self> {
        Ok(arg.into())
    }
    fn to_arg(&self) -> OsString {
        self.into()
    }
}

macro_rules! impl_primitive_arg_values {
    ($($rust_type:ty: $value_type:ident $description:literal,)*) => {$(
        impl ArgValue for $rust_type {
            const TYPE: ValueType = ValueType::$value_type;
            fn from_arg(arg: &OsStr) -> Result<Self> {
                let value = arg.to_str().and_then(|arg| arg.parse().ok());
                value.ok_or_else(|| Error::usage(format!("'{}' is not {}", arg.display(), $description)))
            }
            fn to_arg(&self) -> OsString {
                self.to_string().into()
            }
        }
    )*};
}

impl_primitive_arg_values! {
    String: Name "UTF-8",
    usize: Count "a non-negative integer",
    u64: Count "a non-negative integer",
    f64: Real "a number",
}
