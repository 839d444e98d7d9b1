//! Property tests: arbitrary input produces baskets or an error, never a panic. Set `PROPTEST_CASES` to fuzz
//! longer.

use std::path::Path;

use basketry_analysis::{Format, Layout, MinSupport, ReadOptions, Result, RuleOptions, SavedRules, read};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

const CELL_VALUES: [&str; 44] = [
    "",
    "",
    " ",
    "0",
    "1",
    "1",
    "2",
    "-1",
    "7.0",
    "1,5",
    "(3)",
    "1e999",
    "a",
    "b",
    "A ",
    "yes",
    "no",
    "NA",
    "id",
    "order",
    "item",
    "items",
    "Item 1",
    "Item 2",
    "qty",
    "date",
    "store",
    "customer",
    "total",
    "2024-01-31",
    "01/02/2024",
    "a,b",
    "a;b",
    "['a', 'b']",
    "('a')",
    "{",
    "\"",
    "\"a\nb\"",
    "sep=;",
    "# note",
    "lhs1",
    "rhs",
    "confidence",
    "lift",
];

fn generate_text() -> impl Strategy<Value = String> {
    let generate_cell =
        || prop_oneof![12 => select(&CELL_VALUES[..]).prop_map(str::to_owned), 1 => any::<String>()];
    let ragged_rows = prop::collection::vec(prop::collection::vec(generate_cell(), 0..6), 0..12);
    let rectangular_rows = (1..5usize).prop_flat_map(move |width| {
        prop::collection::vec(prop::collection::vec(generate_cell(), width), 0..14)
    });
    (
        prop_oneof![ragged_rows, rectangular_rows],
        select(&[",", ",", ";", "\t", " "]),
        select(&["\n", "\r\n", "\r"]),
    )
        .prop_map(|(rows, separator, line_ending)| {
            rows.iter().map(|row| row.join(separator) + line_ending).collect()
        })
}

fn generate_read_options() -> impl Strategy<Value = ReadOptions> {
    let generate_column =
        || prop::option::weighted(0.12, select(&["1", "2", "3", "item", "1:month"]).prop_map(str::to_owned));
    let layout = prop::option::of(select(&[
        Layout::Long,
        Layout::List,
        Layout::Baskets,
        Layout::OneHot,
        Layout::Table,
    ]));
    (
        layout,
        prop::option::weighted(0.2, any::<bool>()),
        prop::option::weighted(0.1, 2..4usize),
        [(); 7].map(|()| generate_column()),
    )
        .prop_map(
            |(layout, header, bins, [basket, item, quantity, price, by, adjust_for, use_column])| {
                ReadOptions {
                    layout,
                    header,
                    bins,
                    item,
                    quantity: quantity.map(|column| column.parse().unwrap()),
                    price,
                    by: by.map(|column| column.parse().unwrap()),
                    basket: Vec::from_iter(basket),
                    adjust_for: Vec::from_iter(adjust_for.map(|column| column.parse().unwrap())),
                    use_columns: Vec::from_iter(use_column),
                    ..ReadOptions::default()
                }
            },
        )
}

/// Reads `path` as baskets and as saved rules, runs the analyses and ignores errors.
fn run_pipeline(path: &Path, options: &ReadOptions) {
    let mine_and_write = || -> Result<()> {
        let dataset = read([path], options)?;
        assert!(!dataset.inspect().is_empty());
        let rules = dataset.rules(&RuleOptions {
            max_length: Some(2),
            test: Some(true),
            ..RuleOptions::new(MinSupport::Count(1))
        })?;
        rules.write_to(Format::Csv, &mut Vec::new())
    };
    let recommend_from_saved = || SavedRules::read(path)?.recommend(&["a"], &Default::default()).map(drop);
    _ = (mine_and_write(), recommend_from_saved());
}

fn run_pipeline_on_file(name: &str, text: &str, options: &ReadOptions) {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join(name), text).unwrap();
    run_pipeline(&directory.path().join(name), options);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::with_cases(ProptestConfig::default().cases * 8) })]

    #[test]
    fn arbitrary_delimited_text_does_not_panic(text in generate_text(), options in generate_read_options(), name in select(&["a.csv", "a.csv", "a.dat", "a.tsv"])) {
        run_pipeline_on_file(name, &text, &options);
    }

    #[test]
    fn arbitrary_list_cells_do_not_panic(cells in prop::collection::vec("[\\[{(]?['\"aé ,;|\\\\]{0,8}[\\]})]?", 1..4)) {
        let rows: String = cells.iter().map(|cell| format!("\"{}\"\n", cell.replace('"', "\"\""))).collect();
        run_pipeline_on_file("a.csv", &format!("items\n{rows}"), &ReadOptions { layout: Some(Layout::List), ..ReadOptions::default() });
    }

    #[test]
    fn arbitrary_json_lines_do_not_panic(lines in prop::collection::vec(prop::collection::vec((select(&["id", "items", "item", "lhs", "rhs", "lift", "confidence"]), select(&["1", "2.0", "null", "true", "\"a\"", "[]", "[1,\"a\"]", "[[1]]", "{}", "1e999"])), 0..5), 0..6), options in generate_read_options()) {
        let format_members = |line: &Vec<(&str, &str)>| Vec::from_iter(line.iter().map(|(key, value)| format!("\"{key}\":{value}"))).join(",");
        run_pipeline_on_file("a.jsonl", &lines.iter().map(|line| format!("{{{}}}\n", format_members(line))).collect::<String>(), &options);
    }
}
