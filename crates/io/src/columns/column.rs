//! The dictionary-encoded column. Cloning shares its storage, which is copied only when it is modified.

use std::borrow::Cow;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use basketry::{Labels, Names};
use serde::{Deserialize, Serialize};

use super::dictionary::Dictionary;
use super::scalars::{ScalarDictionary, ScalarType, Scalars};

/// A row index that selects a blank cell in [`Column::select_rows`].
pub const NO_ROW: u32 = u32::MAX;

/// The distinct values of a column. It dereferences to their text, in which a null is `""`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Values {
    Text(Arc<Names>),
    /// Numbers or times from a typed format.
    Scalars(Arc<Scalars>),
}

impl Values {
    pub fn len(&self) -> usize {
        self.as_scalars().map_or_else(|| Names::len(self), |scalars| scalars.values.len())
    }

    pub fn as_scalars(&self) -> Option<&Scalars> {
        if let Self::Scalars(scalars) = self { Some(scalars) } else { None }
    }

    /// Returns the text of one value, without formatting the others.
    pub fn format_value(&self, code: usize) -> Cow<'_, str> {
        match self.as_scalars() {
            Some(scalars) => scalars.values[code].map_or("".into(), |scalar| {
                scalars.converter().with_text(scalar, |text| text.to_owned().into())
            }),
            None => self[code].into(),
        }
    }

    pub fn find_blank(&self) -> Option<usize> {
        match self.as_scalars() {
            Some(scalars) => scalars.values.iter().position(Option::is_none),
            None => (0..self.len()).find(|&code| self.span(code).is_empty()),
        }
    }

    /// Returns the values at `codes`, where a code past the end selects a blank.
    pub fn select_codes(&self, codes: &[u32]) -> Self {
        match self.as_scalars() {
            Some(scalars) => {
                let values = codes.iter().map(|&code| scalars.values.get(code as usize).copied().flatten());
                Scalars::new(scalars.scalar_type.clone(), values.collect()).into()
            }
            None => {
                let names: &Names = self;
                let get_text =
                    |&code: &u32| if (code as usize) < names.len() { &names[code as usize] } else { "" };
                Names::from_iter(codes.iter().map(get_text)).into()
            }
        }
    }

    fn as_text(&self) -> &Arc<Names> {
        match self {
            Self::Text(names) => names,
            Self::Scalars(scalars) => scalars.get_or_format_text(),
        }
    }
}

impl Default for Values {
    fn default() -> Self {
        Names::default().into()
    }
}

impl Deref for Values {
    type Target = Names;

    #[inline]
    fn deref(&self) -> &Names {
        self.as_text()
    }
}

impl From<Names> for Values {
    fn from(names: Names) -> Self {
        Self::Text(names.into())
    }
}

impl From<Scalars> for Values {
    fn from(scalars: Scalars) -> Self {
        Self::Scalars(scalars.into())
    }
}

impl From<Values> for Arc<Names> {
    fn from(values: Values) -> Self {
        values.as_text().clone()
    }
}

/// Each cell's index into the column's [`Values`], copied on write.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Codes(Arc<Vec<u32>>);

impl Codes {
    pub fn into_vec(self) -> Vec<u32> {
        Arc::unwrap_or_clone(self.0)
    }

    /// Replaces each code with its element of `new_codes`.
    pub fn recode(mut self, new_codes: &[u32]) -> Self {
        match Arc::get_mut(&mut self.0) {
            _ if new_codes.iter().zip(0..).all(|(&new_code, code)| new_code == code) => {}
            Some(codes) => codes.iter_mut().for_each(|code| *code = new_codes[*code as usize]),
            None => return self.iter().map(|&code| new_codes[code as usize]).collect(),
        }
        self
    }
}

impl Deref for Codes {
    type Target = [u32];

    #[inline]
    fn deref(&self) -> &[u32] {
        &self.0
    }
}

impl DerefMut for Codes {
    fn deref_mut(&mut self) -> &mut [u32] {
        Arc::<Vec<u32>>::make_mut(&mut self.0)
    }
}

impl From<Vec<u32>> for Codes {
    fn from(codes: Vec<u32>) -> Self {
        Self(codes.into())
    }
}

impl FromIterator<u32> for Codes {
    fn from_iter<I: IntoIterator<Item = u32>>(codes: I) -> Self {
        Vec::from_iter(codes).into()
    }
}

/// A dictionary-encoded column: its distinct `values`, and each cell's index into them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Column {
    pub values: Values,
    pub codes: Codes,
}

impl Column {
    pub fn from_constant(value: &str, row_count: usize) -> Self {
        Self { values: Names::from_iter([value]).into(), codes: vec![0; row_count].into() }
    }

    pub fn from_cells<S: AsRef<str>>(cells: impl Iterator<Item = S>) -> Self {
        let mut dictionary = Dictionary::default();
        let codes = cells.map(|cell| dictionary.intern_text(cell.as_ref())).collect();
        Self { values: dictionary.into_names().into(), codes }
    }

    pub fn into_labels(self, title: impl Into<String>) -> Labels {
        Labels { title: title.into(), names: self.values.into(), codes: self.codes.into_vec() }
    }

    pub fn cell(&self, row: usize) -> &str {
        &self.values[self.codes[row] as usize]
    }

    /// Returns the index of the first row with `code`, or 0 if there is none.
    pub fn find_first_row(&self, code: usize) -> usize {
        self.codes.iter().position(|&row_code| row_code as usize == code).unwrap_or(0)
    }

    /// Replaces each cell with the cell of `new_values` whose row is the cell's code.
    pub fn replace_values(self, new_values: Self) -> Self {
        Self { codes: self.codes.recode(&new_values.codes), values: new_values.values }
    }

    /// Applies `transform` to each distinct value, and merges values that become equal.
    pub fn map_values<S: AsRef<str>>(self, mut transform: impl FnMut(usize, &str) -> S) -> Self {
        let new_values =
            Self::from_cells(self.values.iter().enumerate().map(|(code, value)| transform(code, value)));
        self.replace_values(new_values)
    }

    /// Replaces each value with its element of `keys`, labelled by `format_key`. `None` is blank. Each
    /// distinct key is formatted once.
    pub fn map_to_labels(
        self,
        keys: impl Iterator<Item = Option<i64>>,
        format_key: impl Fn(i64) -> String,
    ) -> Self {
        let key_column = Self::from_scalars(ScalarType::Integer, keys);
        let distinct_keys = key_column.values.as_scalars().into_iter().flat_map(|scalars| &scalars.values);
        let labels = Self::from_cells(distinct_keys.map(|key| key.map(&format_key).unwrap_or_default()));
        self.replace_values(key_column.replace_values(labels))
    }

    pub fn from_scalars(scalar_type: ScalarType, cells: impl Iterator<Item = Option<i64>>) -> Self {
        let mut dictionary = ScalarDictionary::default();
        let codes = cells.map(|cell| dictionary.intern(cell)).collect();
        Self { values: dictionary.into_scalars(scalar_type).into(), codes }
    }

    /// Returns the cells at `rows`, dropping the values that they do not use. [`NO_ROW`] gives a blank.
    pub fn select_rows(&self, rows: &[u32]) -> Self {
        let (old_codes, blank_code) =
            (&*self.codes, self.values.find_blank().unwrap_or(self.values.len()) as u32);
        let (mut used_codes, mut new_codes) = (Vec::new(), vec![u32::MAX; self.values.len() + 1]);
        let remap_code = |&row: &u32| {
            let old_code = old_codes.get(row as usize).copied().unwrap_or(blank_code);
            let new_code = &mut new_codes[old_code as usize];
            if *new_code == u32::MAX {
                *new_code = used_codes.len() as u32;
                used_codes.push(old_code);
            }
            *new_code
        };
        let codes = rows.iter().map(remap_code).collect();
        Self { values: self.values.select_codes(&used_codes), codes }
    }

    /// Returns the number of cells with each code.
    pub fn count_values(&self) -> Vec<usize> {
        count_codes(self.values.len(), &self.codes)
    }

    /// The code of the blank value, or an unused code if no cell is blank.
    pub fn blank_code(&self) -> u32 {
        self.values.find_blank().map_or(u32::MAX - 1, |code| code as u32)
    }

    pub fn trim_values(self) -> Self {
        let Values::Text(names) = self.values.clone() else { return self };
        // Fast path: ids rarely contain whitespace, and this scan is branchless.
        let has_no_whitespace =
            names.text().bytes().fold(true, |is_graphic, byte| is_graphic & byte.is_ascii_graphic());
        if has_no_whitespace || names.iter().all(|value| value.trim().len() == value.len()) {
            return self;
        }
        self.map_values(|code, _| names[code].trim())
    }
}

pub fn count_codes(value_count: usize, codes: &[u32]) -> Vec<usize> {
    let mut counts = vec![0; value_count];
    codes.iter().for_each(|&code| counts[code as usize] += 1);
    counts
}
