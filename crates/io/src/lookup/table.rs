//! A small side table with a header, read whole, with lazily built indexes on its columns.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::sync::OnceLock;

use basketry::Result;
use basketry::internal::to_normalized_key;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::columns::{Column, NO_ROW, Projection, RowOrigins};
use crate::formats::{InputFile, OpenOptions};
use crate::inference::{ColumnHints, Header, detect_header};
use crate::normalize::canonicalize_column;
use crate::profile::ColumnProfile;
use crate::{Input, TextEncoding};

/// How cells are compared as keys.
#[derive(Clone, Copy)]
pub enum KeyForm {
    Exact,
    /// Trimmed, and without the `.0` that a float column gives to an integer id.
    Id,
    /// Ignoring case, spacing and Unicode form.
    Normalized,
}

impl KeyForm {
    pub fn to_key(self, cell: &str) -> Cow<'_, str> {
        match self {
            Self::Exact => cell.into(),
            Self::Id => {
                let integer = cell.trim().strip_suffix(".0").filter(|digits| digits.parse::<i128>().is_ok());
                integer.unwrap_or(cell.trim()).into()
            }
            Self::Normalized
                if cell.bytes().all(|byte| byte.is_ascii_graphic() && !byte.is_ascii_uppercase()) =>
            {
                cell.into()
            }
            Self::Normalized => to_normalized_key(cell).into(),
        }
    }
}

/// A hash index on one column. Blank cells are not keys.
pub struct KeyIndex {
    form: KeyForm,
    first_rows: HashMap<Box<str>, u32>,
    /// `(row, first row)` for each row that repeats the key of an earlier one.
    pub repeats: Vec<(u32, u32)>,
}

impl KeyIndex {
    /// Returns the first row whose key matches `cell`, or [`NO_ROW`].
    pub fn find_row(&self, cell: &str) -> u32 {
        self.first_rows.get(&*self.form.to_key(cell)).copied().unwrap_or(NO_ROW)
    }
}

#[derive(Serialize, Deserialize)]
pub struct LookupColumn {
    pub column: Column,
    pub hints: ColumnHints,
    #[serde(skip)]
    indexes: [OnceLock<KeyIndex>; 3],
    #[serde(skip)]
    canonical_column: OnceLock<Column>,
}

impl LookupColumn {
    pub fn get_or_build_index(&self, form: KeyForm) -> &KeyIndex {
        self.indexes[form as usize].get_or_init(|| {
            let mut index = KeyIndex { form, first_rows: HashMap::default(), repeats: Vec::new() };
            index.first_rows.reserve(self.column.values.len());
            for row in (0..self.column.codes.len()).filter(|&row| !self.column.cell(row).trim().is_empty()) {
                match index.first_rows.entry(form.to_key(self.column.cell(row)).into()) {
                    Entry::Occupied(entry) => index.repeats.push((row as u32, *entry.get())),
                    Entry::Vacant(entry) => _ = entry.insert(row as u32),
                }
            }
            index
        })
    }

    /// Returns the column with each value replaced by its most frequent variant.
    pub fn get_or_canonicalize(&self) -> &Column {
        // Computed outside the lock, because it runs rayon tasks, and one of them could need this column.
        self.canonical_column.get().unwrap_or_else(|| {
            let column = canonicalize_column(self.column.clone());
            self.canonical_column.get_or_init(|| column)
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct LookupTable {
    /// The name of the input in error messages.
    pub name: String,
    /// The file name without its directory.
    pub short_name: String,
    pub paths: Vec<PathBuf>,
    pub header: Header,
    pub columns: Vec<LookupColumn>,
    pub origins: RowOrigins,
}

impl LookupTable {
    /// Reads `input`. `header_hint` is a column name that its header row contains, if one is known.
    pub fn read(input: &Input, encoding: Option<TextEncoding>, header_hint: Option<&str>) -> Result<Self> {
        let (files, options) =
            (InputFile::list_files(vec![input.clone()])?, OpenOptions { encoding, ..OpenOptions::default() });
        let (mut parts, mut first_file) = (Vec::new(), None);
        for file in &files {
            let mut open_input = file.open(&options)?;
            parts.push(loop {
                let header = detect_header(&open_input.sample, header_hint)
                    .map_err(|error| error.with_context(&file.name))?;
                let columns = match &first_file {
                    Some((Header { names, .. }, _)) => names
                        .iter()
                        .map(|name| {
                            header.resolve_column(name).map_err(|error| error.with_context(&file.name))
                        })
                        .collect::<Result<_>>()?,
                    None => (0..header.names.len()).collect(),
                };
                let projection = Projection {
                    first_line: header.first_line,
                    columns,
                    column_names: header.names.clone(),
                    ..Projection::default()
                };
                let part = open_input.read(&projection)?;
                if !open_input.widen_schema()? {
                    first_file.get_or_insert((header, open_input.sample));
                    break part;
                }
            });
        }
        let (table, (header, sample)) =
            (crate::columns::Columns::concatenate(parts)?, first_file.unwrap_or_default());
        table.origins.check_row_widths(&[])?;
        let build_column = |(column_index, column): (usize, Column)| LookupColumn {
            hints: ColumnHints::new(
                &ColumnProfile::new(&header.names[column_index], column.clone()),
                &sample,
                column_index,
            ),
            column,
            indexes: Default::default(),
            canonical_column: OnceLock::new(),
        };
        let path = input.as_path();
        Ok(Self {
            name: path.map_or("the joined frame".to_owned(), |path| path.display().to_string()),
            short_name: path
                .and_then(|path| path.file_name())
                .map_or("a frame".into(), |name| name.to_string_lossy().into()),
            paths: files.iter().filter_map(InputFile::path).collect(),
            columns: table.columns.into_iter().enumerate().map(build_column).collect(),
            header,
            origins: table.origins,
        })
    }
}
