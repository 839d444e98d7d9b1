"""Browser tests of the app, in Chromium against the real server."""

import csv
import io
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode

import openpyxl
import pytest
from app_support import GROCER_ARGUMENTS, start_app
from playwright.sync_api import expect
from support import ROOT, SALES_PATH, generate_baskets, run_cli, run_csv, write_csv

ROW_SELECTOR = ".grid > tbody > tr:not(.detail)"
STAFF_PATH = ROOT / "examples/staff.csv"


@pytest.fixture(scope="module")
def grocer_app():
    with start_app(*GROCER_ARGUMENTS) as app:
        yield app


@pytest.fixture(scope="module")
def empty_app():
    with start_app() as app:
        yield app


def wait_until_idle(page):
    expect(page.locator("#view > *").first).to_be_attached()
    expect(page.locator("[aria-busy]")).to_have_count(0, timeout=30_000)


@pytest.fixture
def open_app(browser):
    """Returns a function that opens a tab. Any console message, dialog or outside request fails the test."""
    unexpected_events, pages = [], []

    def open_tab(app, state=None, **page_options):
        page = browser.new_page(**page_options)
        pages.append(page)
        for event in ["console", "pageerror", "dialog"]:
            page.on(event, lambda payload: unexpected_events.append(payload))
        origin = app.url.split("?")[0]
        page.on(
            "request", lambda request: request.url.startswith(origin) or unexpected_events.append(request)
        )
        page.goto(app.url)
        wait_until_idle(page)
        if state:
            page.goto(f"{page.url}&{urlencode(state, doseq=True)}")
            page.reload()
            wait_until_idle(page)
        return page

    yield open_tab
    for page in pages:
        page.close()
    assert unexpected_events == []


def get_panel(page, title):
    return page.get_by_role("region", name=title, exact=True)


def download_file(panel, label):
    with panel.page.expect_download() as download:
        panel.get_by_role("button", name=label, exact=True).click()
    return download.value.path().read_bytes()


def read_numbers(panel):
    """Returns the unrounded numbers of the table's numeric columns, and the text that shows each."""
    script = """(table) => [...table.tHead.rows[0].cells].map((heading, index) => [
        heading.dataset.column,
        [...table.tBodies[0].rows].map((row) => [row.cells[index].dataset.value, row.cells[index].textContent]),
    ])"""
    columns = panel.locator(".grid").evaluate(script)
    return {name: cells for name, cells in columns if any(value for value, _ in cells)}


def assert_table_matches(panel, csv_rows):
    columns = read_numbers(panel)
    assert columns
    for name, cells in columns.items():
        for (value, text), row in zip(cells, csv_rows[: len(cells)], strict=True):
            if value is None:
                assert row[name] == ""
                continue
            expected = float({"true": 1, "false": 0}.get(row[name], row[name]))
            assert float(value) == pytest.approx(expected), name
            shown = text.split(" (")[0].replace(",", "").replace("%", "e-2").replace("<", "").strip()
            assert float({"yes": 1, "no": 0}.get(shown, shown)) == pytest.approx(expected, 0.05, 1e-9), name


# The state of a view, the title of a panel, and the arguments of the command that gives its result.
PRODUCT_STATE = {"view": "product", "product.item": "Hot dogs"}
VIEW_CASES = [
    ({"view": "rules"}, "Rules", "rules"),
    ({"view": "rules", "rules.lhs": "Gin", "rules.sort": "lift"}, "Rules", "rules --lhs Gin --sort lift"),
    (
        {
            "view": "rules",
            "scope.from": "2025-03-01",
            "scope.to": "2025-05-31",
            "scope.where": "children=yes",
        },
        "Rules",
        "rules --where 'date>=2025-03-01' --where 'date<2025-06-01' --where children=yes",
    ),
    ({"view": "rules", "level": "category"}, "Rules", "rules --level category"),
    ({"view": "itemsets"}, "Itemsets", "itemsets --min-support 0.2% --min-length 2 --max-length 3"),
    ({"view": "bundles", "bundles.size": 2}, "Bundles", "bundles --size 2"),
    ({"view": "categories"}, "Categories that go together", "rules --level category"),
    ({"view": "categories"}, "Products that link two categories", "rules --across category"),
    ({"view": "items"}, "Items", "items"),
    (PRODUCT_STATE, "Its sales", "items --only 'Hot dogs'"),
    (PRODUCT_STATE, "What goes with it", "companions --lhs 'Hot dogs'"),
    (
        {"view": "product", "product.item": "Bolt regular"},
        "What its buyers take instead",
        "switching --lhs 'Bolt regular' --within category",
    ),
    ({"view": "compare", "compare.by": "children"}, "Items that differ", "items --by children"),
    ({"view": "compare", "compare.by": "date:12:00"}, "Rules that differ", "compare --by date:12:00"),
    ({"view": "next", "next.days": 30}, "Next visits", "next --days 30"),
    ({"view": "customers"}, "Each customer's next basket", "recommend --next-basket"),
    (
        {"view": "basket", "basket.with": ["Gin", "Tonic"]},
        "Offers",
        "recommend --with Gin --with Tonic --from",
    ),
]


@pytest.mark.parametrize(("state", "title", "arguments"), VIEW_CASES, ids=[case[2] for case in VIEW_CASES])
def test_view_equals_the_command(open_app, grocer_app, state, title, arguments):
    arguments = shlex.split(arguments)
    has_values = arguments[0] in ("rules", "bundles", "items", "companions")
    run_cli(*arguments, *GROCER_ARGUMENTS[: None if has_values else 3], "-o", "expected.csv")
    expected_bytes = Path("expected.csv").read_bytes()
    expected_rows = list(csv.DictReader(io.StringIO(expected_bytes.decode())))
    panel = get_panel(open_app(grocer_app, state), title)

    assert_table_matches(panel, expected_rows)
    assert download_file(panel, "CSV") == expected_bytes
    sheet_rows = list(
        openpyxl.load_workbook(io.BytesIO(download_file(panel, "Workbook"))).worksheets[0].values
    )
    assert list(sheet_rows[0]) == list(expected_rows[0]) and len(sheet_rows) == len(expected_rows) + 1
    assert download_file(panel, "Report").startswith(b"<!doctype html>")

    command, python = panel.locator("pre").all_text_contents()
    assert run_cli(*shlex.split(command)[1:]).stdout.encode() == expected_bytes
    subprocess.run([sys.executable, "-c", f"{python}.write('python.csv')"], check=True)
    assert Path("python.csv").read_bytes() == expected_bytes


def test_findings_come_first_and_open_to_counts_trend_and_baskets(open_app, grocer_app):
    page = open_app(grocer_app)
    [row] = run_csv(
        "measure",
        *GROCER_ARGUMENTS,
        "--lhs",
        "Gin",
        "--lhs",
        "Tonic",
        "--rhs",
        "Limes",
        "--columns",
        "count,lhs_count,confidence",
    )
    finding = page.locator(".findings li", has_text="with Gin and Tonic")
    expect(finding).to_contain_text(f"Of {row['lhs_count']} baskets")
    expect(finding).to_contain_text(f"{float(row['confidence']):.0%} also had Limes")

    finding.get_by_role("button", name="Details").click()
    wait_until_idle(page)
    dialog = page.get_by_role("dialog")
    count, lhs_count = int(row["count"]), int(row["lhs_count"])
    assert dialog.locator("tbody tr").first.locator("td").all_text_contents() == [
        str(number) for number in [count, lhs_count - count, lhs_count]
    ]
    months = run_csv(
        *["measure", "--lhs", "Gin", "--lhs", "Tonic", "--rhs", "Limes", "--by", "date:month"],
        GROCER_ARGUMENTS[0],
    )
    expected_points = [
        f"{month['date']}: {int(100 * float(month['confidence']) + 0.5)}%"
        for month in months
        if month["confidence"]
    ]
    assert dialog.locator("circle title").all_text_contents() == expected_points
    expect(dialog).to_contain_text(f"The first 8 of {count} baskets")
    assert dialog.locator(".baskets .passes").all_text_contents() == ["Gin", "Limes", "Tonic"] * 8


def test_details_open_the_rule_of_their_sentence(open_app, grocer_app):
    page = open_app(grocer_app)
    for finding in page.locator(".findings li").all():
        *lhs, rhs = finding.locator(".sentence .name").all_text_contents()
        finding.get_by_role("button", name="Details").click()
        expect(page.get_by_role("dialog").locator("h3")).to_have_text(f"{' + '.join(lhs)} → {rhs}")
        page.get_by_role("button", name="Close").click()


def test_map_cell_lists_the_rules_that_it_counts(open_app, grocer_app):
    page = open_app(grocer_app, {"view": "categories"})
    cell = page.locator(".map [role=button]").first
    cell.click()
    expect(page.locator("dialog .link")).to_have_count(int(cell.locator("text").text_content()))


def test_part_of_a_name_selects_its_best_seller(open_app, grocer_app):
    page = open_app(grocer_app, {"view": "product"})
    page.get_by_role("combobox", name="Product", exact=True).fill("hot d")
    page.keyboard.press("Enter")
    expect(get_panel(page, "Its sales").locator(".name")).to_have_text(["Hot dogs"])


def test_recheck_splits_the_period_in_scope(open_app, grocer_app):
    page = open_app(grocer_app, {"view": "recheck", "scope.from": "2025-08-01", "scope.to": "2025-09-30"})
    expect(page.locator("pre").first).to_contain_text("date>=2025-08-31")


def test_product_trend_is_in_time_order(open_app, grocer_app):
    points = get_panel(open_app(grocer_app, PRODUCT_STATE), "Its trend").locator("circle title")
    assert [text[:7] for text in points.all_text_contents()] == [f"2025-{month:02}" for month in range(1, 13)]


def test_recheck_equals_two_commands_and_accepts_saved_rules(open_app, grocer_app):
    columns = "count,support,confidence,lift,leverage,adjusted_lift"
    run_cli(
        "rules",
        *GROCER_ARGUMENTS,
        "--where",
        "date<2025-06-01",
        "--significant",
        "--columns",
        columns,
        "-o",
        "saved.csv",
    )
    arguments = ["measure", *GROCER_ARGUMENTS, "--rules", "saved.csv"]
    page = open_app(grocer_app, {"view": "recheck", "recheck.split": "2025-06-01"})
    panel = page.locator("section.panel")
    assert_table_matches(panel, run_csv(*arguments, "--where", "date>=2025-06-01"))
    assert download_file(panel, "CSV").decode() == run_cli(*arguments, "--where", "date>=2025-06-01").stdout

    page.get_by_label("Check a file of saved rules").set_input_files("saved.csv")
    expect(panel).to_contain_text("The saved rules, on this data")
    wait_until_idle(page)
    assert download_file(panel, "CSV").decode() == run_cli(*arguments).stdout


def test_study_of_an_example(open_app, empty_app):
    page = open_app(empty_app)
    page.get_by_role("button", name="Injuries at work").click()
    page.get_by_label("Allow for").select_option("site")
    expect(page.get_by_role("img", name="Forest plot")).to_contain_text("Adjusted risk ratio")
    wait_until_idle(page)
    arguments = ["rules", STAFF_PATH, "--rhs", "injury=yes", "--adjust-for", "site"]
    columns = ",".join(read_numbers(page))
    assert_table_matches(get_panel(page, "Risks"), run_csv(*arguments, "--columns", columns))
    assert download_file(get_panel(page, "Risks"), "CSV").decode() == run_cli(*arguments).stdout


def test_controls_give_the_paper_rules_and_the_address_holds_them(open_app, empty_app):
    page = open_app(empty_app)
    page.get_by_label("Choose files").set_input_files(SALES_PATH)
    page.get_by_role("navigation").get_by_role("link", name="Rules").click()
    page.get_by_text("More settings").click()
    for label, text in [
        ("Minimum support", "0.2"),
        ("Most items", "3"),
        ("Then it also has", "bologna"),
        ("Then it also has", "bread"),
    ]:
        page.get_by_label(label).fill(text)
        page.get_by_label(label).press("Tab")
    status = page.locator(".result-table [role=status]")
    expect(status).to_have_text("1 to 25 of 45 rows")
    page.reload()
    expect(status).to_have_text("1 to 25 of 45 rows")
    expect(page.get_by_label("Most items")).to_have_value("3")

    page.get_by_role("button", name="Next", exact=True).click()
    expect(status).to_have_text("26 to 45 of 45 rows")
    page.get_by_role("button", name="Confidence", exact=True).click()
    expect(status).to_have_text("1 to 25 of 45 rows")
    confidences = [float(value) for value, _ in read_numbers(page)["confidence"]]
    assert confidences == sorted(confidences, reverse=True)
    page.get_by_label("Search the rows").fill("no such item")
    expect(status).to_have_text("0 rows")

    page.go_back()
    expect(page.get_by_role("button", name="Remove bread")).to_have_count(0)
    expected_count = run_cli(
        *["rules", "--min-support", "0.2", "--max-length", "3", "--rhs", "bologna", "--count"], SALES_PATH
    )
    expect(status).to_contain_text(f"of {expected_count.stdout.strip()} rows")


def test_unsupported_view_names_the_missing_column(open_app):
    with start_app(SALES_PATH) as app:
        page = open_app(app)
        for title, missing in [
            ("Customers", "a column of customers and a column of dates"),
            ("Categories", "a column of categories"),
            ("Study", "a table with one row for each case"),
        ]:
            page.get_by_role("navigation").get_by_role("link", name=title).click()
            expect(page.locator(".missing")).to_contain_text(f"This needs {missing}")


def test_data_view_changes_roles_cleaning_and_catalogue(open_app, empty_app):
    lines = [
        [order, 7 + order % 2, item, quantity]
        for order in range(100, 130)
        for item, quantity in [("p1", 1), ("p2", -1), ("p3", 2)]
    ]
    page = open_app(empty_app)
    page.get_by_label("Choose files").set_input_files(
        write_csv("till.csv", [["order_id", "lane", "sku", "quantity"], *lines])
    )
    page.get_by_role("navigation").get_by_role("link", name="Data").click()
    expect(page.locator(".preview th")).to_have_text(
        ["order_idBasket", "lane", "skuItem", "quantityQuantity"]
    )
    first_basket = page.locator(".baskets li").first.locator(".tag")
    expect(first_basket).to_have_text(["p1", "p3"])
    expect(get_panel(page, "Cleaning")).to_contain_text("30 ")

    page.get_by_label("Keep returns").check()
    expect(first_basket).to_have_text(["p1", "p2", "p3"])
    page.get_by_label("Add a catalogue").set_input_files(
        write_csv("list.csv", [["sku", "name"], ["p1", "Jam"], ["p2", "Oil"], ["p3", "Tea"]])
    )
    expect(first_basket).to_have_text(["Jam", "Oil", "Tea"])
    page.locator("[name=basket]").select_option("lane")
    expect(get_panel(page, "Sample baskets")).to_contain_text("of 2 baskets")


def test_ambiguous_file_offers_candidates(open_app, empty_app):
    baskets = generate_baskets(3, 40, 9)
    rows = [
        [f"k{index}", f"a{item}", f"b{item * index % 7}"]
        for index, basket in enumerate(baskets)
        for item in basket
    ]
    path = write_csv("unclear.csv", [["x", "y", "z"], *rows])
    candidate_count = run_cli("inspect", path, exit_code=1).stderr.count("\n  --")
    page = open_app(empty_app)
    page.get_by_label("Choose files").set_input_files(path)
    expect(page.locator(".choices button")).to_have_count(candidate_count)
    page.locator(".choices button").first.click()
    expect(get_panel(page, "What goes together")).to_be_visible()


def test_newer_query_cancels_the_older_and_a_large_result_offers_a_setting(open_app, write_baskets):
    path = write_baskets(*(" ".join(map(str, basket)) for basket in generate_baskets(1, 3000, 70, 0.8)))
    with start_app(path, "--threads", 1) as app:
        page = open_app(app, {"view": "itemsets", "itemsets.max_length": 70, "itemsets.min_support": "0.3"})
        page.get_by_role("alert").get_by_role("button", name="Minimum support: ").click()
        expect(page.locator(ROW_SELECTOR)).to_have_count(25, timeout=60_000)

        page.goto(page.url.replace("min_support=", "min_support=1&unused.key=") + "&itemsets.maximal=true")
        page.get_by_role("button", name="Cancel").click()
        page.get_by_role("button", name="Run again").click()
        expect(page.get_by_role("progressbar")).to_be_visible()
        with page.expect_event("requestfailed"):
            page.get_by_label("Minimum support").fill("0.7")
        expect(page.locator(ROW_SELECTOR)).to_have_count(0)


def test_markup_in_names_stays_text(open_app, empty_app):
    names = ["<img src=x onerror=alert(1)>", '"><script>alert(2)</script>', 'a style="color:red', "⟦item=x⟧"]
    rows = [
        [order, name] for order in range(60) for name in (names if order % 3 == 0 else [f"plain {order % 5}"])
    ]
    path = shutil.copy(write_csv("a.csv", [["order_id", "item"], *rows]), "<b onclick=alert(3)>.csv")
    page = open_app(empty_app)
    page.get_by_label("Choose files").set_input_files(path)
    expect(page.locator("#source")).to_have_text(path)
    for title in ["Data", "Rules", "Items", "Itemsets"]:
        page.get_by_role("navigation").get_by_role("link", name=title, exact=True).click()
        expect(page.get_by_role("heading", name=title, level=2)).to_be_visible()
        wait_until_idle(page)
        assert set(names) <= set(page.locator("main .name, main .tag").all_text_contents())
        assert page.locator("main :is(img, script, [onclick])").count() == 0
        assert page.get_by_role("button", name="Item: x").count() == 0


def test_two_tabs_do_not_disturb_each_other(open_app, grocer_app):
    first_page = open_app(grocer_app, {"view": "items"})
    second_page = open_app(grocer_app, {"view": "items", "item": "category"})
    third_page = open_app(grocer_app)
    third_page.locator("[name=level]").select_option("category")
    third_page.get_by_role("button", name="Open other data").click()
    third_page.get_by_label("Choose files").set_input_files(SALES_PATH)
    expect(third_page.locator(".findings")).to_contain_text("bologna")
    for page, flags in [(first_page, []), (second_page, ["--item", "category"])]:
        page.get_by_label("Order").select_option("value")
        wait_until_idle(page)
        assert_table_matches(page, run_csv("items", *GROCER_ARGUMENTS, *flags, "--sort", "value"))


def test_each_view_fits_a_phone_and_is_reached_by_keyboard(open_app, grocer_app):
    state = {"product.item": "Gin", "compare.by": "children", "basket.with": "Gin"}
    page = open_app(grocer_app, state, viewport={"width": 375, "height": 700}, color_scheme="dark")
    links = page.get_by_role("navigation").get_by_role("link")
    links.first.focus()
    for title in links.all_text_contents():
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name=title, level=2)).to_be_visible()
        wait_until_idle(page)
        assert page.evaluate("document.documentElement.scrollWidth") == 375, title
        page.keyboard.press("Tab")
