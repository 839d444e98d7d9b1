//! Summary messages as data: a code, a template and typed values, which are rendered only for display.

use basketry::internal::{format_thousands, pluralize, truncate_text};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Builds a [`Message`] from a template and its values, each given as `name` or `name = expression`.
///
/// | Placeholder | Renders |
/// |---|---|
/// | `{name}` | The value. An integer has thousands separators |
/// | `{name:line}` | An integer with the singular or plural of that noun |
/// | `{name:.1}` | A number with that many decimal places |
/// | `{name:?}` | Text in quotes, truncated |
/// | `{name: or }` | A list with that separator, by default a comma |
/// | `{basket}` | The noun for one transaction |
#[macro_export]
macro_rules! message {
    ($template:expr $(, $name:ident $(= $value:expr)?)* $(,)?) => {
        $crate::Message::new(
            $template,
            vec![$((stringify!($name), $crate::message!(@value $name $($value)?).into())),*],
        )
    };
    (@value $name:ident) => { $name };
    (@value $name:ident $value:expr) => { $value };
}

/// Builds a [`Diagnostic`] from a code, followed by the arguments of [`message!`].
#[macro_export]
macro_rules! diagnostic {
    ($code:literal, $($arguments:tt)*) => {
        $crate::Diagnostic { code: $code.to_owned(), message: $crate::message!($($arguments)*) }
    };
}

/// A value in a [`Message`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum MessageValue {
    /// A count.
    Integer(u64),
    /// Any other number.
    Number(f64),
    /// A name or other text.
    Text(String),
    /// Several values.
    List(Vec<Self>),
    /// A clause with values of its own, which renders as nothing if it is `None`.
    Clause(Option<Message>),
}

macro_rules! impl_from {
    ($($value_type:ty => $convert:expr,)*) => {$(
        impl From<$value_type> for MessageValue {
            fn from(value: $value_type) -> Self {
                $convert(value)
            }
        }
    )*};
}

impl_from! {
    usize => |count| Self::Integer(count as u64),
    u32 => |count| Self::Integer(u64::from(count)),
    u64 => Self::Integer,
    f64 => Self::Number,
    String => Self::Text,
    &String => |text: &String| Self::Text(text.clone()),
    &str => |text: &str| Self::Text(text.to_owned()),
    Message => |clause| Self::Clause(Some(clause)),
    Option<Message> => Self::Clause,
}

impl<T: Into<Self>> From<Vec<T>> for MessageValue {
    fn from(values: Vec<T>) -> Self {
        Self::List(values.into_iter().map(Into::into).collect())
    }
}

/// Keeps users' text from being read as an option, with an invisible word joiner before a name in brackets.
fn escape_placeholders(text: &str) -> String {
    let escape_name = |name: &str, value: Option<&str>| {
        let value = value.map_or(String::new(), |value| format!("={value}"));
        (name.len() > 1).then(|| format!("⟦\u{2060}{name}{value}⟧"))
    };
    basketry::internal::render_options(text, escape_name)
}

impl MessageValue {
    fn render(&self, format_spec: &str, basket_noun: &str) -> String {
        match (self, format_spec) {
            (&Self::Integer(count), "") => format_thousands(count.into()),
            (&Self::Integer(count), "basket") => pluralize(count as usize, basket_noun),
            (&Self::Integer(count), noun) => pluralize(count as usize, noun),
            (Self::Number(number), _) => match format_spec.trim_prefix('.').parse::<usize>() {
                Ok(precision) => format!("{number:.precision$}"),
                Err(_) => number.to_string(),
            },
            (Self::Text(text), "?") => format!("'{}'", escape_placeholders(&truncate_text(text))),
            (Self::Text(text), _) => escape_placeholders(text),
            (Self::List(values), _) => {
                let (value_spec, separator) =
                    if matches!(format_spec, "" | "?") { (format_spec, ", ") } else { ("", format_spec) };
                Vec::from_iter(values.iter().map(|value| value.render(value_spec, basket_noun)))
                    .join(separator)
            }
            (Self::Clause(clause), _) => {
                clause.as_ref().map_or_else(String::new, |clause| clause.render(basket_noun))
            }
        }
    }

    fn to_json(&self) -> Value {
        match self {
            &Self::Integer(count) => count.into(),
            &Self::Number(number) => number.into(),
            Self::Text(text) => text.as_str().into(),
            Self::List(values) => values.iter().map(Self::to_json).collect(),
            Self::Clause(clause) => clause.as_ref().map(Message::values_to_json).into(),
        }
    }
}

/// A phrase or sentence, as a template and its values. Options in it are written `⟦name⟧`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    template: String,
    values: Vec<(String, MessageValue)>,
}

impl Message {
    #[doc(hidden)]
    pub fn new(template: &str, values: Vec<(&str, MessageValue)>) -> Self {
        let values = values.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        Self { template: template.to_owned(), values }
    }

    /// Returns the value called `name`.
    pub fn get(&self, name: &str) -> Option<&MessageValue> {
        self.values.iter().find(|entry| entry.0 == name).map(|entry| &entry.1)
    }

    /// Fills in the template. `basket_noun` is the noun for one transaction, such as `basket` or `case`.
    pub fn render(&self, basket_noun: &str) -> String {
        let mut parts = self.template.split(['{', '}']);
        let mut text = parts.next().unwrap_or_default().to_owned();
        while let Some((placeholder, literal)) = parts.next().zip(parts.next()) {
            let (name, format_spec) = placeholder.split_once(':').unwrap_or((placeholder, ""));
            debug_assert!(
                name == "basket" || self.get(name).is_some(),
                "no value for {name} in {}",
                self.template
            );
            text += &self
                .get(name)
                .map_or(basket_noun.to_owned(), |value| value.render(format_spec, basket_noun));
            text += literal;
        }
        text
    }

    /// Converts the values to a JSON object, into which those of clauses are merged.
    pub fn values_to_json(&self) -> Map<String, Value> {
        let mut object = Map::new();
        for (name, value) in &self.values {
            match value {
                MessageValue::Clause(clause) => object.extend(clause.iter().flat_map(Self::values_to_json)),
                value => _ = object.insert(name.clone(), value.to_json()),
            }
        }
        object
    }
}

/// One statement of a summary, such as a cleaning step or a finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnostic {
    /// A stable identifier of the kind of statement, such as `returns_removed`.
    pub code: String,
    /// The statement and its values.
    pub message: Message,
}

#[cfg(test)]
mod tests {
    #[test]
    fn basket_noun_changes_only_the_template() {
        let (name, count) = ("wicker basket {x}", 1200usize);
        let example = Some(message!(", such as {name:?}", name));
        let message =
            message!("{count:basket}, once per {basket}{example}: {rate:.1}%", count, example, rate = 2.26);
        assert_eq!(message.render("case"), "1,200 cases, once per case, such as 'wicker basket {x}': 2.3%");
        assert_eq!(
            serde_json::Value::from(message.values_to_json()).to_string(),
            r#"{"count":1200,"name":"wicker basket {x}","rate":2.26}"#
        );
    }
}
