//! Macros that declare options and their value types. See [`crate::options`] for what is generated from them.

/// Declares an options struct, its `Default` impl and its table of
/// [`OptionSpec`](crate::options::OptionSpec)s.
///
/// A field's doc comment is the option's help. Each `#[option(…)]` chains `OptionSpec` builder calls, which
/// run after those in the struct's `#[common(…)]`.
#[doc(hidden)]
#[macro_export]
macro_rules! declare_options {
    (
        $(#[doc = $doc:literal])*
        #[common($($common_builders:tt)*)]
        pub struct $name:ident {$(
            $(#[doc = $help:literal])+
            $(#[option($($field_builders:tt)*)])*
            pub $field:ident: $field_type:ty $(= $default:expr)?,
        )*}
    ) => {
        $(#[doc = $doc])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        pub struct $name {
            $($(#[doc = $help])+ pub $field: $field_type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $crate::declare_options!(@default $($default)?),)* }
            }
        }

        const _: () = {
            use std::ffi::OsString;
            use $crate::options::{OptionSpec, Options, OptionValue};

            const fn apply_common_builders(option: OptionSpec) -> OptionSpec {
                option.$($common_builders)*
            }

            // Each field's base `OptionSpec`, before its `#[option(…)]` builders are applied.
            struct Fields {
                $($field: OptionSpec,)*
            }
            const FIELDS: Fields = Fields {$(
                $field: apply_common_builders(OptionSpec::new::<$field_type>(stringify!($field), concat!($($help),+), || {
                    $name::default().$field.to_args()
                })),
            )*};

            impl Options for $name {
                const SPECS: &'static [OptionSpec] = &[$($(FIELDS.$field.$($field_builders)*,)*)*];

                fn set_field(&mut self, field: &str, args: &[OsString]) -> $crate::Result<()> {
                    $(if field == FIELDS.$field.field {
                        self.$field = OptionValue::from_args(args)?;
                    })*
                    Ok(())
                }

                fn get_field_args(&self, field: &str) -> Vec<OsString> {
                    $(if field == FIELDS.$field.field {
                        return self.$field.to_args();
                    })*
                    Vec::new()
                }
            }
        };
    };
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
}

/// Implements `ArgValue` for a type through its `FromStr` and `Display` impls.
#[doc(hidden)]
#[macro_export]
macro_rules! impl_arg_value {
    ($rust_type:ty, $value_type:expr) => {
        impl $crate::options::ArgValue for $rust_type {
            const TYPE: $crate::options::ValueType = {
                use $crate::options::ValueType::*;
                $value_type
            };
            fn from_arg(arg: &std::ffi::OsStr) -> $crate::Result<Self> {
                String::from_arg(arg)?.parse()
            }
            fn to_arg(&self) -> std::ffi::OsString {
                self.to_string().into()
            }
        }
    };
}

/// Declares an enum whose variants are parsed from case-insensitive keywords.
#[doc(hidden)]
#[macro_export]
macro_rules! keywords {
    ($(#[$doc:meta])* pub enum $name:ident {$($(#[doc = $help:literal])+ $variant:ident $keyword:literal,)*}) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[doc = $help])+ $variant,)*
        }

        impl $name {
            /// All variants, in declaration order.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The keyword that names this variant.
            pub const fn keyword(self) -> &'static str {
                [$($keyword),*][self as usize]
            }

            /// The help text of this variant.
            pub const fn help(self) -> &'static str {
                [$(concat!($($help),+)),*][self as usize].trim_ascii()
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                let is_match = |value: &&Self| value.keyword().eq_ignore_ascii_case(&text.replace('-', ""));
                Self::ALL.iter().find(is_match).copied().ok_or_else(|| {
                    $crate::Error::usage(format!("'{text}' is not one of {}", [$($keyword),*].join(", ")))
                })
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.keyword())
            }
        }

        $crate::impl_arg_value!($name, Choice(&[$($keyword),*]));
    };
}
