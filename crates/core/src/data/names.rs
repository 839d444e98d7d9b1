//! Compact storage for many short strings.

use std::ops::{Index, Range};

use serde::{Deserialize, Serialize};

/// An item id: an index into [`Items`](crate::Items). Ids ascend in name order.
pub type Item = u32;

/// A list of strings stored in one contiguous buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Names {
    text: String,
    end_offsets: Vec<usize>,
}

impl Names {
    /// Appends `name`.
    #[inline]
    pub fn push(&mut self, name: &str) {
        self.text.push_str(name);
        self.end_offsets.push(self.text.len());
    }

    /// The number of names.
    pub fn len(&self) -> usize {
        self.end_offsets.len()
    }

    /// Whether there are no names.
    pub fn is_empty(&self) -> bool {
        self.end_offsets.is_empty()
    }

    /// The concatenation of all names.
    #[inline]
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The byte range in [`Names::text`] of the name at `index`.
    #[inline]
    pub fn span(&self, index: usize) -> Range<usize> {
        index.checked_sub(1).map_or(0, |previous_index| self.end_offsets[previous_index])
            ..self.end_offsets[index]
    }

    /// Iterates over the names in index order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len()).map(|index| &self[index])
    }
}

impl Index<usize> for Names {
    type Output = str;

    #[inline]
    fn index(&self, index: usize) -> &str {
        &self.text[self.span(index)]
    }
}

impl<S: AsRef<str>> FromIterator<S> for Names {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        let mut collected_names = Self::default();
        names.into_iter().for_each(|name| collected_names.push(name.as_ref()));
        collected_names
    }
}
