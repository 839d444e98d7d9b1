//! Reads the worksheet metadata that `calamine` omits: merged ranges, hidden rows and the recalculation flag.

use std::io::{BufReader, Cursor};

use bytes::Bytes;
use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;

#[derive(Default)]
pub struct SheetView {
    /// First and last cell of each range, as zero-based `(row, column)`.
    pub merged_ranges: Vec<[(u32, u32); 2]>,
    pub hidden_row_count: usize,
    /// The workbook sets `fullCalcOnLoad`, as programmatically generated workbooks do.
    pub is_uncalculated: bool,
}

/// Calls `visitor` for each XML element of the archive member `part_name`.
fn visit_elements(
    archive: &mut ZipArchive<Cursor<Bytes>>,
    part_name: &str,
    mut visitor: impl FnMut(&str, &BytesStart),
) -> Option<()> {
    let (mut reader, mut buffer) =
        (quick_xml::Reader::from_reader(BufReader::new(archive.by_name(part_name).ok()?)), Vec::new());
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer).ok()? {
            Event::Start(element) | Event::Empty(element) => visitor(element.local_name().as_ref(), &element),
            Event::Eof => return Some(()),
            _ => {}
        }
    }
}

fn get_attribute(element: &BytesStart, name: &str) -> Option<String> {
    let attribute =
        element.attributes().flatten().find(|attribute| attribute.key.local_name().as_ref() == name)?;
    quick_xml::escape::unescape(&attribute.value).ok().map(String::from)
}

fn is_attribute_true(element: &BytesStart, name: &str) -> bool {
    get_attribute(element, name).is_some_and(|value| value == "1" || value == "true")
}

/// Parses a reference such as `B7` into zero-based `(row, column)`.
fn parse_cell_reference(reference: &str) -> Option<(u32, u32)> {
    let (letters, row) = reference.split_at(reference.find(|character: char| character.is_ascii_digit())?);
    let column = letters
        .bytes()
        .try_fold(0u32, |column, letter| column.checked_mul(26)?.checked_add(u32::from(letter & 31)))?;
    Some((row.parse::<u32>().ok()?.checked_sub(1)?, column.checked_sub(1)?))
}

impl SheetView {
    /// Returns `None` if `workbook` is neither an .xlsx nor an .ods file.
    pub fn from_workbook(workbook: Bytes, sheet_name: &str) -> Option<Self> {
        let mut archive = ZipArchive::new(Cursor::new(workbook)).ok()?;
        Self::from_xlsx(&mut archive, sheet_name).or_else(|| Self::from_ods(&mut archive, sheet_name))
    }

    fn from_ods(archive: &mut ZipArchive<Cursor<Bytes>>, sheet_name: &str) -> Option<Self> {
        let (mut view, mut is_in_sheet) = (Self::default(), false);
        let (mut row, mut next_row, mut column) = (0u32, 0u32, 0u32);
        visit_elements(archive, "content.xml", |tag, element| {
            let get_count =
                |name| get_attribute(element, name).and_then(|count| count.parse().ok()).unwrap_or(1u32);
            match tag {
                "table" => {
                    (is_in_sheet, next_row) =
                        (get_attribute(element, "name").as_deref() == Some(sheet_name), 0)
                }
                "table-row" if is_in_sheet => {
                    let row_count = get_count("number-rows-repeated");
                    (row, next_row, column) = (next_row, next_row.saturating_add(row_count), 0);
                    if get_attribute(element, "visibility").is_some_and(|visibility| visibility != "visible")
                    {
                        view.hidden_row_count += row_count as usize;
                    }
                }
                "table-cell" | "covered-table-cell" if is_in_sheet => {
                    if let span @ 2.. = get_count("number-rows-spanned") {
                        view.merged_ranges.push([(row, column), (row.saturating_add(span - 1), column)]);
                    }
                    column = column.saturating_add(get_count("number-columns-repeated"));
                }
                _ => {}
            }
        })?;
        Some(view)
    }

    fn from_xlsx(archive: &mut ZipArchive<Cursor<Bytes>>, sheet_name: &str) -> Option<Self> {
        let mut view = Self::default();
        let (mut relationship_id, mut part_name) = (None, None);
        visit_elements(archive, "xl/workbook.xml", |tag, element| match tag {
            "sheet" if get_attribute(element, "name").as_deref() == Some(sheet_name) => {
                relationship_id = get_attribute(element, "id")
            }
            "calcPr" => view.is_uncalculated = is_attribute_true(element, "fullCalcOnLoad"),
            _ => {}
        })?;
        visit_elements(archive, "xl/_rels/workbook.xml.rels", |_, element| {
            if relationship_id.is_some() && get_attribute(element, "Id") == relationship_id {
                part_name = get_attribute(element, "Target")
                    .map(|target| target.strip_prefix('/').map_or(format!("xl/{target}"), str::to_owned));
            }
        })?;
        visit_elements(archive, &part_name?, |tag, element| match tag {
            "row" => view.hidden_row_count += usize::from(is_attribute_true(element, "hidden")),
            "mergeCell" => view.merged_ranges.extend(get_attribute(element, "ref").and_then(|range| {
                let (first_cell, last_cell) = range.split_once(':')?;
                Some([parse_cell_reference(first_cell)?, parse_cell_reference(last_cell)?])
            })),
            _ => {}
        })?;
        Some(view)
    }
}
