//! Normalized keys of names, and suggestions for a name that is not found.

use unicode_normalization::UnicodeNormalization;

/// Returns the lookup key of `name`: unchanged if `is_exact`, otherwise [`to_normalized_key`].
pub fn to_lookup_key(name: &str, is_exact: bool) -> String {
    if is_exact { name.to_owned() } else { to_normalized_key(name) }
}

/// Normalizes letter case, whitespace and Unicode form, so that variants of `name` have equal keys.
pub fn to_normalized_key(name: &str) -> String {
    let is_visible = |character: &char| !matches!(character, '\u{200b}' | '\u{feff}' | '\u{ad}');
    let case_folded = if name.is_ascii() {
        name.to_ascii_lowercase()
    } else {
        // Uppercase first, so that ß equals SS and both lowercase sigmas are equal.
        name.nfc()
            .filter(is_visible)
            .map(to_half_width)
            .flat_map(char::to_uppercase)
            .flat_map(char::to_lowercase)
            .nfc()
            .collect()
    };
    Vec::from_iter(case_folded.split_whitespace()).join(" ")
}

/// Returns a "did you mean" suffix with up to three `known_names` similar to `unknown_name`, or an empty
/// string.
pub fn format_name_hint<'a>(unknown_name: &str, known_names: impl Iterator<Item = &'a str>) -> String {
    let target_key = to_normalized_key(unknown_name);
    let compute_similarity = |name: &str| {
        let key = to_normalized_key(name);
        let is_substring = !target_key.is_empty() && key.contains(&target_key);
        strsim::normalized_damerau_levenshtein(&target_key, &key) + if is_substring { 0.6 } else { 0. }
    };
    let mut candidates: Vec<(f64, &str)> = known_names
        .map(|name| (compute_similarity(name), name))
        .filter(|candidate| candidate.0 >= 0.5)
        .collect();
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
    let quoted_names: Vec<String> = candidates.iter().take(3).map(|(_, name)| format!("'{name}'")).collect();
    if quoted_names.is_empty() {
        String::new()
    } else {
        format!("; did you mean {}?", quoted_names.join(" or "))
    }
}

/// Maps a full-width ASCII form, as typed by East Asian input methods, to ASCII.
pub fn to_half_width(character: char) -> char {
    if ('！'..='～').contains(&character) {
        char::from((character as u32 - 0xFEE0) as u8)
    } else {
        character
    }
}
