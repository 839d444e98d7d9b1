//! Recognizes the columns that identify a person: email addresses, phone numbers and personal names.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::dates;
use super::names::{ItemHint, classify_item_name, is_unit_code, normalize_name, split_words};

static GIVEN_NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    let lines = include_str!("given_names.txt").lines().filter(|line| !line.starts_with('#'));
    lines.flat_map(str::split_whitespace).collect()
});
/// Words for things that are often named after a person.
const EPONYM_WORDS: &[&str] = &["brand", "designer", "make", "manufacturer", "street", "airport", "city"];

const PHONE_WORDS: &[&str] =
    &["phone", "telephone", "tel", "mobile", "cellphone", "telefon", "telefono", "telefone", "fax"];
/// Whole column names that denote a personal name.
const NAME_COLUMNS: &[&str] = &[
    "firstname",
    "lastname",
    "surname",
    "forename",
    "fullname",
    "givenname",
    "familyname",
    "middlename",
    "vorname",
    "nachname",
    "prenom",
    "apellido",
    "apellidos",
    "sobrenome",
    "cognome",
];
/// Words for a person. A column that is named with one is personal if its values are shaped like full names.
const ROLE_WORDS: &[&str] = &[
    "name",
    "nombre",
    "nome",
    "nom",
    "nama",
    "person",
    "employee",
    "worker",
    "staff",
    "patient",
    "customer",
    "client",
    "member",
    "user",
    "respondent",
    "student",
    "driver",
    "operator",
    "supervisor",
    "manager",
    "reporter",
    "witness",
    "victim",
    "injured",
    "contact",
    "owner",
    "doctor",
    "nurse",
    "physician",
    "surgeon",
    "teacher",
    "technician",
    "inspector",
    "investigator",
    "foreman",
    "cashier",
    "agent",
    "assignee",
    "assigned",
    "to",
    "emp",
    "by",
];
/// A column that may hold other things is personal only with at least this many distinct values.
const MIN_DISTINCT_NAMES: usize = 8;

pub fn is_email(cell: &str) -> bool {
    cell.split_once('@').is_some_and(|(user, domain)| {
        !user.is_empty()
            && domain
                .split_once('.')
                .is_some_and(|(host, _)| host.contains(char::is_alphabetic) && !host.contains(' '))
    })
}

/// Whether `cell` has the digits of a phone number, and no letters before any extension.
fn has_phone_digits(cell: &str) -> bool {
    let cell = cell.split(['x', 'X', 'e', 'E']).next().unwrap_or(cell);
    (7..=15).contains(&cell.bytes().filter(u8::is_ascii_digit).count())
        && cell.bytes().all(|byte| byte.is_ascii_digit() || b"+-() ./".contains(&byte))
}

/// Whether `cell` is punctuated as only a phone number is, such as `+44 20 7946 0000` or `(555) 010-0199`.
fn is_formatted_phone(cell: &str) -> bool {
    cell.starts_with(['+', '(']) && is_grouped_number(cell)
}

/// Whether `cell` has the digit groups of a phone number, such as `555-010-0199`. Some part numbers do too.
fn is_grouped_number(cell: &str) -> bool {
    let has_phone_groups = match Vec::from_iter(cell.split(['-', ' ']))[..] {
        _ if cell.starts_with(['+', '(']) => true,
        [_] => false,
        [_, _] => cell.starts_with('0'),
        // A drug code, such as `0002-8215-01`, has a shorter last group.
        [_, _, last_group] => last_group.len() >= 3,
        _ => true,
    };
    has_phone_groups
        && has_phone_digits(cell)
        && cell.bytes().filter(u8::is_ascii_digit).count() >= 9
        && !dates::is_date(cell)
}

/// Splits a name into words, without any id in parentheses after it.
fn split_name(cell: &str) -> Vec<&str> {
    cell.split('(').next().unwrap_or(cell).split_whitespace().collect()
}

/// Whether `cell` is a common given name and a family name in any case, such as `ann lee` or `LEE, ANN`.
fn has_given_name(cell: &str) -> bool {
    let words = split_name(cell);
    (2..=4).contains(&words.len())
        && GIVEN_NAMES.contains(words[usize::from(words[0].ends_with([',', '.']))].to_lowercase().as_str())
}

/// Whether `cell` is two to four capitalized words, such as `Ann van Dyke` or `Lee, J.`.
fn is_full_name(cell: &str) -> bool {
    let words = split_name(cell);
    (2..=4).contains(&words.len())
        && [words[0], words[words.len() - 1]].iter().all(|word| word.starts_with(char::is_uppercase))
        && words.concat().chars().all(|character| character.is_alphabetic() || " .,'’-".contains(character))
}

/// Whether the column `name` has only a part of a personal name, which many people share.
pub fn is_name_part(name: &str) -> bool {
    let name = normalize_name(name);
    NAME_COLUMNS.iter().any(|&keyword| keyword != "fullname" && name.ends_with(keyword))
}

/// Whether the column `name`, with these distinct non-blank `values`, identifies people.
pub fn is_personal_column<'a>(name: &str, values: impl Iterator<Item = &'a str> + Clone) -> bool {
    let values = values.take(50);
    let value_count = values.clone().count();
    let is_mostly = |predicate: fn(&str) -> bool| {
        2 * values.clone().filter(|value| predicate(value)).count() > value_count
    };
    let is_text = |value: &str| value.chars().filter(|character| character.is_alphabetic()).count() > 1;
    let is_named_for_people = || {
        let (words, normalized_name) = (split_words(name), normalize_name(name));
        let is_in = |keywords: &[&str], word: &String| keywords.contains(&word.as_str());
        let has_only_role_words =
            words.iter().filter(|word| !word.is_empty()).all(|word| is_in(ROLE_WORDS, word));
        words.iter().any(|word| is_in(PHONE_WORDS, word)) && is_mostly(has_phone_digits)
            || normalized_name.contains("mail") && is_mostly(|value| value.contains('@'))
            || NAME_COLUMNS.iter().any(|keyword| normalized_name.ends_with(keyword)) && is_mostly(is_text)
            || has_only_role_words
                && words.contains(&"name".to_owned())
                && (words.len() > 1 || value_count >= MIN_DISTINCT_NAMES)
                && is_mostly(is_text)
            || (has_only_role_words || words.last().is_some_and(|word| word == "by"))
                && value_count >= MIN_DISTINCT_NAMES
                && is_mostly(is_full_name)
    };
    // The list of given names is short, so it need only match a third of the values.
    let has_given_names = || {
        3 * values.clone().filter(|value| has_given_name(value)).count() >= value_count
            && !is_unit_code(name)
            && matches!(classify_item_name(name), ItemHint::None | ItemHint::AnyName)
            && !split_words(name).iter().any(|word| EPONYM_WORDS.contains(&word.as_str()))
    };
    is_mostly(is_email)
        || is_mostly(is_formatted_phone)
        || value_count >= MIN_DISTINCT_NAMES && is_mostly(is_grouped_number)
        || value_count > 2 && (is_named_for_people() || has_given_names())
}
