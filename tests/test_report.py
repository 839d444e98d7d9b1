"""The HTML report, written by the command and driven in Chromium."""

import csv
import os
import random
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect, sync_playwright

SALES = Path(__file__).parents[1] / "examples" / "sales.csv"
PAPER = ["rules", SALES, "--min-support", "0.2", "--max-length", "3", "--rhs", "bologna", "--rhs", "bread"]
ROWS = ".results > table > tbody > tr:not(.detail)"
HOSTILE = [
    "<img src=x onerror=alert(1)>",
    "</script><script>alert(2)</script>",
    "</noscript></tbody><tr><section><!--",
    '"quoted", it\'s; &amp; #a=b%20',
    "=1+1",
    "@SUM(A1)",
    "__proto__",
    "crème 🍰 " + "x" * 120,
]

# Each text's contrast with the nearest background behind it, as WCAG defines it.
LOWEST_CONTRAST = """() => {
    const luminance = (colour) => {
        const [r, g, b] = colour.match(/[\\d.]+/g).map((v) => v / 255)
            .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = (element) => {
        const colour = getComputedStyle(element).backgroundColor;
        return colour.startsWith("rgba") ? behind(element.parentElement) : colour;
    };
    const hasText = (element) => [...element.childNodes].some((node) => node.data?.trim());
    return Math.min(...[...document.body.querySelectorAll("*")].filter(hasText).map((element) => {
        const ratio = luminance(getComputedStyle(element).color) / luminance(behind(element));
        return Math.max(ratio, 1 / ratio);
    }));
}"""


def basketry(*arguments, **environment):
    command = [shutil.which("basketry"), *arguments, "--quiet"]
    done = subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, check=True)
    return done.stdout.decode()


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def records(text):
    """A CSV's rows in a fixed order, with numbers as numbers."""

    def parsed(cell):
        try:
            return float(f"{float(cell):.12g}")
        except ValueError:
            return cell

    rows = csv.DictReader(text.splitlines())
    return sorted(({name: parsed(cell) for name, cell in row.items()} for row in rows), key=str)


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    return records(download.value.path().read_text(encoding="utf-8-sig"))


def cells(row):
    return [text.strip() for text in row.locator("td").all_text_contents()]


def add_to_basket(page, item):
    page.get_by_label("Item to add").fill(item)
    page.keyboard.press("Enter")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def report(browser, tmp_path):
    """Runs a command and opens its report. Any console message, dialog or request fails the test."""
    path, faults, pages = tmp_path / "report.html", [], []

    def open_report(*arguments, **page_options):
        basketry(*arguments, "-o", path)
        page = browser.new_page(**page_options)
        pages.append(page)
        page.set_default_timeout(15_000)
        for event in ["console", "pageerror"]:
            page.on(event, lambda fault: faults.append(fault))
        page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
        page.on("request", lambda request: request.url == path.as_uri() or faults.append(request))
        page.goto(path.as_uri())
        return page

    yield open_report
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    """Two shops' orders. Gin comes with tonic, tea never with coffee, and the rest by chance."""
    rng = random.Random(1)
    lines = [("order", "item", "shop")]
    for number in range(600):
        items = [rng.choice(["tea", "coffee"]), *rng.sample(["jam", "rice", "salt", "soap"], 2)]
        items += ["gin", "tonic"] if number % 5 == 0 else []
        lines += [(f"patient-{number}", item, "north" if number < 400 else "south") for item in items]
    return write_csv(tmp_path_factory.mktemp("private-folder") / "shops.csv", lines)


def dense_rules(folder, items):
    """The command for every rule of up to three items, which is items × (items - 1) × items / 2 rules."""
    rng = random.Random(1)
    baskets = [[f"item {n:02}" for n in range(items) if rng.random() < 0.7] for _ in range(100)]
    source = write_csv(folder / "dense.csv", baskets)
    return ["rules", source, "--layout", "baskets", "--min-support", "1", "--max-length", "3"]


@pytest.mark.parametrize("script", [True, False])
def test_the_papers_run_shows_its_rules_with_or_without_javascript(report, tmp_path, script):
    page = report(*PAPER, java_script_enabled=script)
    facts = page.locator(".facts dd").all_text_contents()
    assert facts == ["sales.csv", "20", "20% (n = 4)", "45", "7"]
    assert page.locator(f"{ROWS}:visible").count() == 45
    assert page.locator(f"{ROWS}.interaction").count() == 7
    expect(page.locator(ROWS).first).to_have_css("background-color", "rgb(255, 243, 163)")
    assert cells(page.locator(ROWS).first) == ["bread (1.54)", "cheese (2.50)", "6", "0.30", "0.86", "2.86"]
    assert cells(page.locator("tfoot tr").first)[:3] == ["bologna base rate", "6", "0.30"]
    assert page.locator("#filters").is_visible() == script
    assert (tmp_path / "report.html").stat().st_size < 300_000


def test_findings_are_sentences_that_lead_to_their_rules(report):
    page = report(*PAPER)
    assert 5 <= page.locator("#findings li").count() <= 10
    sentence = "Of 7 baskets with bread and cheese, 86% also had bologna, against 30% of all baskets."
    expect(page.locator(".sentence").first).to_have_text(sentence)
    link = page.locator("#findings a.scripted").first
    promised = int(link.inner_text().split()[1])
    link.click()
    expect(page.locator(ROWS)).to_have_count(promised)


def test_findings_lead_with_rules_that_pass_or_say_that_none_does(report, shops):
    first = report("rules", shops).locator("#findings li").first
    expect(first).to_contain_text("Of 120 baskets with gin, 100% also had tonic, against 20% of all baskets.")
    expect(first.locator(".passes")).to_have_text("passes")
    expect(report("rules", SALES, "--alpha", "0.001").locator("#findings")).to_contain_text("No rule passes")


def test_filters_are_kept_in_the_address(report):
    page = report(*PAPER)
    page.fill("[name=item]", "cheese")
    page.fill("[name=lift]", "2.7")
    expect(page.locator(ROWS)).to_have_count(3)
    assert page.url.endswith("#item=cheese&lift=2.7")
    page.reload()
    expect(page.locator("#status")).to_have_text("3 of 45 rules")
    page.get_by_label("Interactions only").check()
    expect(page.locator(ROWS)).to_have_count(2)
    page.fill("[name=count]", "99")
    expect(page.locator("#tables")).to_have_text("No rule passes these filters.")
    page.get_by_role("button", name="Clear filters").click()
    expect(page.locator(ROWS)).to_have_count(45)
    page.go_back()
    expect(page.locator("#status")).to_have_text("0 of 45 rules")


def test_a_heading_sorts_down_then_up_then_as_the_paper_does(report):
    table = report(*PAPER).locator("#table-0")
    orders = []
    for _ in range(4):
        orders.append([float(text) for text in table.locator("tbody td:last-child").all_text_contents()])
        table.get_by_role("button", name="Lift").click()
    first = orders[0]
    assert orders[1:] == [sorted(first, reverse=True), sorted(first), first]


def test_a_row_opens_to_its_counts_and_bars(report):
    page = report(*PAPER)
    page.locator(ROWS).first.click()
    counts = [cells(row) for row in page.locator(".detail table > tbody > tr").all()]
    assert counts == [["6", "1", "7"], ["0", "13", "13"], ["6", "14", "20"]]
    expect(page.locator(".detail .rate small")).to_have_text(["6 of 20", "6 of 13", "6 of 8", "6 of 7"])
    page.locator(ROWS).first.click()
    expect(page.locator(".detail")).to_have_count(0)


def test_a_quick_link_is_found_and_shows_its_table_and_ranked_rates(report):
    page = report(*PAPER)
    page.get_by_label("Search the quick links").fill("BOL")
    page.locator("#quick-links li a:visible").click()
    expect(page.locator(".results h3")).to_have_text(["RHS: bologna"])
    expect(page.locator("#ranked h3")).to_have_text("Where bologna is most likely")
    expect(page.locator("#ranked .rate").first).to_contain_text("5 of 5")


def test_clicking_the_network_filters_by_that_item(report):
    page = report(*PAPER)
    butter = page.locator("#network").get_by_role("button", name="butter")
    butter.click()
    expect(page.locator(ROWS)).to_contain_text(["butter"] * 3)
    expect(page.locator("#status")).to_have_text("3 of 45 rules")
    butter.click()
    expect(page.locator(ROWS)).to_have_count(45)


def test_clicking_a_dot_opens_its_rule(report):
    page = report("measure", SALES, "--lhs", "mayo", "--rhs", "bologna")
    canvas = page.locator("#scatter canvas")
    # Support 25% on an axis to 30%, and lift 3.33 on an axis to 4, inside the margins.
    dot = {"x": 46 + (canvas.bounding_box()["width"] - 62) * 25 / 30, "y": 302 - 276 * 3.33 / 4}
    canvas.hover(position=dot)
    expect(page.locator(".tip")).to_contain_text("mayo → bologna")
    canvas.click(position=dot)
    expect(page.locator(".detail")).to_contain_text("With mayo")


def test_the_download_holds_the_filtered_rules_as_the_command_writes_them(report):
    page = report(*PAPER, "--test")
    page.fill("[name=confidence]", "0.8")
    assert downloaded(page) == records(basketry(*PAPER, "--test", "--min-confidence", "0.8"))


def test_a_basket_gets_what_the_command_recommends(report, tmp_path):
    saved = tmp_path / "rules.csv"
    page = report("rules", SALES, "-o", saved)
    add_to_basket(page, "cheese")
    add_to_basket(page, "MAYO")
    advice = basketry("recommend", "--rules", saved, "--with", "cheese", "--with", "mayo", "--top", "5")
    expect(page.locator("#advice b")).to_have_text(
        [row["item"] for row in csv.DictReader(advice.splitlines())]
    )
    add_to_basket(page, "caviar")
    expect(page.locator("#advice")).to_contain_text("No rule on this page has an item named like “caviar”")
    page.get_by_label("Remove cheese").click()
    expect(page.locator("#basket-items button")).to_have_text(["mayo ×"])


def test_it_works_from_the_keyboard(report):
    page = report(*PAPER)

    def tab_to_and_press(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reaches {selector}")

    tab_to_and_press("#network [aria-label=butter]")
    expect(page.locator("#status")).to_have_text("3 of 45 rules")
    tab_to_and_press("#quick-links .to-tables")
    tab_to_and_press("[data-sort=lift] button")
    expect(page.locator("[aria-sort=descending] button")).to_be_focused()
    tab_to_and_press(".toggle")
    expect(page.locator(".detail")).to_be_visible()


def test_text_has_the_contrast_of_wcag_aa(report, shops):
    for page in [
        report("rules", SALES),
        report("rules", shops, "--by", "shop"),
        report("rules", SALES, color_scheme="dark"),
    ]:
        page.locator(ROWS).first.click()
        assert page.evaluate(LOWEST_CONTRAST) >= 4.5


def test_a_phone_shows_each_figure_on_one_line_without_scrolling_sideways(report):
    page = report("rules", SALES, viewport={"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    boxes = [cell.bounding_box() for cell in page.locator(ROWS).first.locator("td:not(.item)").all()]
    assert max(box["height"] for box in boxes) < 30
    assert max(box["x"] + box["width"] for box in boxes) < 360


# With enough other items the tables are too long to build at once, and take another way into the page.
@pytest.mark.parametrize("others", [0, 10])
def test_hostile_names_stay_text(report, tmp_path, others):
    column, group = "<i>shop", "=<u>north</u>"
    items = HOSTILE + [f"other {number}" for number in range(others)]
    lines = [(order, item, group) for order in range(4) for item in (items if order < 3 else ["milk"])]
    source = write_csv(tmp_path / "a&amp;b.csv", [("order", "item", column), *lines])
    command = ["rules", source, "--min-support", "1", "--max-length", "3", "--by", column]
    page = report(*command)
    assert page.title() == "Market Basket Analysis: a&amp;b.csv"
    assert sorted(page.locator("#quick-links li a").all_text_contents()) == sorted(items)
    rules = downloaded(page)
    assert rules == records(basketry(*command))
    assert {"'=1+1", "'@SUM(A1)", HOSTILE[3]} <= {rule["rhs"] for rule in rules}

    for name in HOSTILE[:4]:
        page.select_option("[name=table]", name)
        add_to_basket(page, name)
        page.locator(".toggle").first.click()
        expect(page.locator(".results h3")).to_have_text([f"RHS: {name} {group}"])
        expect(page.locator(".detail h4").last).to_have_text(f"Share with {name}")
        expect(page.locator("#basket-items button").last).to_have_text(f"{name} ×")
        expect(page.locator("img, i, u, main script")).to_have_count(0)
    page.locator("#network").get_by_role("button", name=HOSTILE[3]).click()
    page.reload()
    expect(page.locator("[name=item]")).to_have_value(HOSTILE[3])


def test_groups_are_filtered(report, shops):
    page = report("rules", shops, "--by", "shop")
    page.select_option("[name=group]", "south")
    assert set(page.locator(".results h3 .tag").all_text_contents()) == {"south"}
    add_to_basket(page, "gin")
    expect(page.locator("#advice li").first).to_contain_text("tonic 100% of 40 baskets in south with gin")


@pytest.mark.parametrize(
    ("command", "finding"),
    [
        (["itemsets", "--min-support", "0.2"], "were together in"),
        (["pairs"], "100% also had"),
        (["pairs", "--all"], "100% also had"),
        (["pairs", "--substitutes"], " 0% also had"),
    ],
)
def test_itemsets_and_pairs_have_their_page(report, shops, command, finding):
    page = report(*command, shops)
    expected = records(basketry(*command, shops))
    expect(page.locator(".sentence").first).to_contain_text(finding)
    expect(page.locator("#network path").first).to_be_attached()
    expect(page.locator(ROWS)).to_have_count(len(expected))
    assert downloaded(page) == expected


def test_an_empty_result_says_so(report):
    expect(report("rules", SALES, "--min-support", "0.99").locator("main")).to_contain_text("No rule meets")


def test_long_tables_come_in_steps_but_print_and_read_whole(report, tmp_path):
    command = [*dense_rules(tmp_path, 17), "--sort", "none"]
    assert report(*command, java_script_enabled=False).locator(ROWS).count() == 2312
    page = report(*command)
    expect(page.locator("#table-0 tbody tr")).to_have_count(25)
    page.locator("#table-0 .more").click()
    expect(page.locator("#table-0 tbody tr")).to_have_count(136)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator(ROWS)).to_have_count(2312)


def test_past_50_000_rules_it_keeps_the_best_and_says_so(report, tmp_path):
    page = report(*dense_rules(tmp_path, 47))
    expect(page.locator("#cap")).to_contain_text("keeps the best 50,000 of 50,807 rules, by leverage")
    expect(page.locator("#status")).to_have_text("50,000 rules")


def test_the_page_holds_no_basket_id_or_folder(shops, tmp_path):
    basketry("rules", shops, "--by", "shop", "-o", tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "shops.csv" in text
    assert "patient" not in text
    assert "private-folder" not in text


def test_source_date_epoch_gives_equal_bytes(shops, tmp_path):
    one, two = tmp_path / "one.html", tmp_path / "two.html"
    for path, threads in [(one, "1"), (two, "2")]:
        basketry("rules", shops, "--by", "shop", "--threads", threads, "-o", path, SOURCE_DATE_EPOCH="86400")
    assert one.read_bytes() == two.read_bytes()
    assert b"Friday, January 2, 1970 at 00:00 UTC" in one.read_bytes()


SHOP = [SALES.with_name("shop.csv"), "--catalog", SALES.with_name("products.csv")]
STUDY = ["rules", SALES.with_name("staff.csv"), "--rhs", "injury=yes", "--adjust-for", "site"]


def test_any_product_is_looked_up_and_names_link_to_it(report):
    page = report("rules", *SHOP, "--top", "4")
    page.locator("#findings .name a").first.click()
    assert "#product=" in page.url
    for typed, shown in [
        ("sauce  TOMATO", "Spaghetti"),
        ("saffron", "so few baskets"),
        ("soap", "clearly more often"),
        ("zz", "None of all 36"),
    ]:
        page.get_by_label("Product to look up").fill(typed)
        page.keyboard.press("Enter")
        expect(page.locator("#product")).to_contain_text(shown)
    page = report("companions", *SHOP, "--fallback", "category")
    page.goto(page.url + "#product=Smoked+porter")
    expect(page.locator("#product li").first).to_contain_text("of the baskets with category=Beer")


def test_a_cell_of_the_map_opens_its_rules_and_a_chip_closes_them(report):
    page = report("rules", *SHOP, "--significant")
    cell = page.locator('#map [aria-label^="Beer → Pantry"]')
    promised, every = int(cell.locator("text").text_content()), page.locator(ROWS).count()
    cell.click()
    expect(page.locator(ROWS)).to_have_count(promised)
    page.get_by_label("Remove the filter From Beer").click()
    page.get_by_label("Remove the filter To Pantry").click()
    expect(page.locator(ROWS)).to_have_count(every)


def test_a_comparison_and_the_next_visit_have_their_pages(report):
    first = report("compare", *SHOP, "--by", "date:weekend").locator(".compared").first
    expect(first).to_contain_text("Burger buns")
    expect(first.locator(".rate > :first-child")).to_have_text(["weekday weaker", "weekend stronger"])
    sentence = report("next", *SHOP).locator(".sentence").first
    expect(sentence).to_contain_text("were followed by Brush cleaner")
    expect(sentence).to_contain_text("of the same customers' visits")


def test_a_recheck_marks_each_rule(report, shops, tmp_path):
    saved = write_csv(
        tmp_path / "saved.csv",
        [["lhs1", "rhs", "lift"], ["gin", "tonic", 5], ["jam", "tea", 3], ["rum", "tea", 2]],
    )
    page = report("measure", shops, "--rules", saved)
    expect(page.locator("#recheck")).to_contain_text("1 item unknown in this data, such as 'rum'")
    page.select_option("[name=held]", "yes")
    assert [cells(row)[-2:] for row in page.locator(ROWS).all()] == [["held", "passes"]]


def test_a_study_speaks_of_cases_and_its_charts_are_saved(report):
    page = report(*STUDY)
    page.locator(".method summary").click()
    text = page.locator("body").inner_text().lower().replace("basketry", "")
    assert (
        "basket" not in text
        and "recommend" not in text
        and "age=19 to 30" in text
        and "no clearer than" in text
    )
    expect(page.locator("#forest")).to_contain_text("2.61 (1.91 to 3.58)")
    for chart in ["forest plot", "network", "scatter plot"]:
        with page.expect_download() as download:
            page.get_by_label(f"Save the {chart} as SVG").click()
        assert ElementTree.parse(download.value.path()).findall(".//{*}circle")


def test_a_basket_takes_only_what_was_named_and_survives_a_reload(report):
    page = report("rules", *SHOP)
    add_to_basket(page, "sauce")
    expect(page.locator("#basket-items button")).to_have_count(0)
    page.locator("#advice").get_by_role("button", name="Tomato sauce").click()
    add_to_basket(page, "bananas")
    page.reload()
    expect(page.locator("#basket-items button")).to_have_text(["Tomato sauce ×", "Bananas ×"])
    expect(page.locator("#advice li", has_text="Spaghetti").first).not_to_contain_text("chance")


def test_sorting_keeps_tables_in_place_and_rows_open(report):
    page = report(*PAPER)
    page.locator(".toggle").first.click()
    for _ in range(2):
        page.locator("#table-1").get_by_role("button", name="Lift").click()
        expect(page.locator(".results h3")).to_have_text(["RHS: bologna", "RHS: bread"])
    expect(page.locator(".detail")).to_have_count(1)


def test_a_share_is_typed_in_any_way_and_back_undoes_it(report):
    page = report(*PAPER)
    page.locator("#findings a.scripted").first.click()
    page.fill("[name=item]", "bread")
    expect(page.locator("#chips button")).to_have_text(["bread ×"])
    counts = set()
    for typed in ["0.8", "80", "80%"]:
        page.fill("[name=confidence]", typed)
        counts.add(page.locator(ROWS).count())
    page.go_back()
    expect(page.locator("[name=confidence]")).to_have_value("")
    assert len(counts) == 1 and 0 < counts.pop() < page.locator(ROWS).count()


def test_both_rules_of_a_shared_dot_are_reached(report):
    page = report("rules", SALES, "--min-support", "10", "--max-length", "2", "--min-lift", "1.8")
    canvas = page.locator("#scatter canvas")
    dot = {"x": 46 + (canvas.bounding_box()["width"] - 62) * 50 / 60, "y": 302 - 276 * 1.82 / 2}
    for opened in (1, 2):
        canvas.click(position=dot)
        expect(page.locator(".detail")).to_have_count(opened)
    page.go_back()
    assert "report.html" in page.url


def test_substitutes_open_to_what_similar_baskets_predict(report, tmp_path):
    rng = random.Random(0)
    baskets = [
        [rng.choice(["tea", "coffee"]), *rng.sample("abcdefghijkl", rng.randint(5, 9))]
        if n % 4 == 0
        else [rng.choice("abcdefghijkl")]
        for n in range(900)
    ]
    page = report(
        "pairs",
        write_csv(tmp_path / "b.csv", baskets),
        "--layout",
        "baskets",
        "--substitutes",
        "--lhs",
        "tea",
    )
    page.locator(".toggle").first.click()
    expect(page.locator(".detail .rate > :first-child")).to_have_text(
        ["Expected, from similar baskets", "With tea"]
    )


def test_on_a_phone_findings_come_first_and_money_stays_whole(report):
    page = report("rules", *SHOP, "--price", "price", viewport={"width": 375, "height": 700})
    assert page.locator("#findings li").first.bounding_box()["y"] < 560
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert (
        max(cell.bounding_box()["height"] for cell in page.locator(ROWS).first.locator("td:not(.item)").all())
        < 30
    )
    words = {
        word
        for name in page.locator("#network g").evaluate_all("all => all.map(g => g.ariaLabel)")
        for word in name.split()
    }
    assert {
        word for line in page.locator("#network tspan").all_text_contents() for word in line.split()
    } == words


def test_long_tables_keep_the_focus_their_headings_and_their_name_in_print(report, tmp_path):
    page = report("itemsets", *dense_rules(tmp_path, 22)[1:])
    page.locator("#table-2 .more").click()
    assert page.evaluate("document.activeElement.rowIndex") == 27
    page.locator("#table-2 tbody tr").nth(400).scroll_into_view_if_needed()
    expect(page.locator("#table-2 thead")).to_be_in_viewport()
    page.emulate_media(media="print")
    expect(page.locator("#table-2 thead .continued")).to_be_visible()
