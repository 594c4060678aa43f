import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from sagerec_index.schema.requests import DEFAULT_LIKENESS
from tests.explorer.sample_store import MARKUP, ODD_IDS, SHELL_TEXT, UNTITLED


def test_a_search_leads_to_neighbours_and_on_and_back(explorer):
    explorer.open()
    explorer.expect_list("Most taken", explorer.ask("/items"))
    explorer.search.press_sequentially("film 17")
    explorer.page.get_by_role("option", name="Film 17 1997").click()
    neighbours = explorer.ask("/similar/17")
    explorer.expect_list("Similar items", neighbours)

    explorer.panel("Similar items").get_by_role("link").first.click()
    explorer.expect_list("Similar items", explorer.ask(f"/similar/{neighbours[0]['id']}"))
    assert explorer.state == {"item": [neighbours[0]["id"]]}
    explorer.page.go_back()
    expect(explorer.heading).to_have_text("Film 17 1997")
    expect(explorer.page).to_have_title("Film 17 (1997) · sagerec")
    explorer.expect_list("Similar items", neighbours)


def test_rows_give_the_evidence_and_the_list_grows(explorer):
    explorer.open(item="0", k=20)
    explorer.button("Show more").click()
    items = explorer.ask("/similar/0?k=30&explain=true")
    explorer.expect_list("Similar items", items)
    rows = explorer.panel("Similar items").get_by_role("listitem")
    place, evidence = next((n, item["explanation"]) for n, item in enumerate(items) if item["id"] == "20")
    expect(rows.nth(place)).to_contain_text(f"{evidence['taken_together']}+ took both cult")
    expect(rows.nth(place).locator("b")).to_have_text(evidence["shared_genres"])


def test_chips_put_the_context_query_beside_the_plain_list(explorer):
    explorer.open(item="0")
    explorer.chip("Horror").click()
    explorer.expect_list("Through Horror", explorer.ask("/context-query", item_id="0", genre_mask=["Horror"]))
    explorer.expect_list("Similar items", explorer.ask("/similar/0"))
    expect(explorer.panel("Through Horror").get_by_role("mark")).to_have_text(["Horror"] * 10)
    plain, masked = (explorer.panel(name).bounding_box() for name in ("Similar items", "Through Horror"))
    assert plain["y"] == masked["y"]

    explorer.chip("Musical").click()
    explorer.page.get_by_label("Only these genres").uncheck()
    explorer.page.reload()
    steered = explorer.ask("/context-query", item_id="0", genre_mask=["Horror", "Musical"], strict=False)
    explorer.expect_list("Towards Horror and Musical", steered)
    explorer.button("Clear").click()
    expect(explorer.panel("Towards Horror and Musical")).to_be_hidden()
    assert explorer.state == {"item": ["0"]}


def test_any_or_all_of_the_genres_is_chosen_and_shown(explorer):
    explorer.open(item="0", genre="Horror")
    explorer.chip("Musical").click()
    query = {"item_id": "0", "genre_mask": ["Horror", "Musical"]}
    explorer.expect_list("Through Horror or Musical", explorer.ask("/context-query", **query))
    expect(explorer.button("Any of them")).to_have_attribute("aria-pressed", "true")
    explorer.button("All of them").click()
    both = explorer.ask("/context-query", **query, match="all")
    assert {int(item["id"]) for item in both} == set(range(5, 120, 20))
    explorer.expect_list("Through Horror and Musical", both)


def test_search_forgives_a_typo_and_finds_a_part_of_an_id(explorer):
    explorer.open()
    for text, name in (("odditty 3", "Oddity 3"), ("ku-untit", UNTITLED)):
        explorer.search.fill(text)
        expect(explorer.page.get_by_role("option").first).to_contain_text(name)


def test_back_returns_to_the_place_in_a_long_list(explorer):
    explorer.open(item="0", k=60)
    row = explorer.rows("Similar items").nth(50)
    row.scroll_into_view_if_needed()
    name, place = row.text_content(), explorer.page.evaluate("scrollY")
    row.click()
    expect(explorer.heading).to_have_text(name)
    expect(explorer.rows("Similar items")).to_have_count(10)
    explorer.page.go_back()
    expect(row).to_be_in_viewport()
    assert explorer.page.evaluate("scrollY") == place > 1000


def test_reasons_are_whole_in_three_columns(visit, service):
    explorer = visit(service, viewport={"width": 1280, "height": 800})
    explorer.open(view="basket", like=["0", "20"], genre="Musical")
    expect(explorer.panel("Through Musical").get_by_role("mark")).to_have_count(10)
    cut = """parts => parts.filter((part) => part.scrollWidth > part.clientWidth).length"""
    reasons = explorer.page.locator(".why > :not(.genres)")
    assert reasons.count() > 40
    assert reasons.evaluate_all(cut) == 0


def test_sliders_set_likeness_and_diversity(explorer):
    explorer.open(item="3")
    likeness, diversity = (explorer.page.get_by_role("slider", name=n) for n in ("Likeness", "Diversity"))
    expect(likeness).to_have_value(str(DEFAULT_LIKENESS))
    likeness.press("Home")
    diversity.press("End")
    expected = explorer.ask("/similar/3?likeness=0&diversity=1")
    assert expected != explorer.ask("/similar/3")
    expect(explorer.page).to_have_url(f"{explorer.url}?item=3&likeness=0&diversity=1")
    explorer.page.reload()
    explorer.expect_list("Similar items", expected)
    expect(diversity).to_have_value("1")


def test_the_basket_drives_recommendations(explorer):
    explorer.open(item="1")
    explorer.button("Like Film 1 (1981)").click()
    expect(explorer.button("Like Film 1 (1981)")).to_have_attribute("aria-pressed", "true")
    explorer.tab("Basket").click()
    for box, text in (("Add a liked item", "film 2"), ("Add a disliked item", "film 5")):
        explorer.page.get_by_role("combobox", name=box).fill(text)
        explorer.page.keyboard.press("Enter")
        expect(explorer.page.get_by_role("combobox", name=box)).to_be_empty()
    explorer.page.reload()
    explorer.expect_list("Recommended", explorer.ask("/recommend", like=["1", "2"], unlike=["5"]))
    expect(explorer.panel("Liked").get_by_role("link")).to_have_text(["Film 1 1981", "Film 2 1982"])
    expect(explorer.panel("Recommended")).to_contain_text("Like Film")

    explorer.button("Remove Film 1 (1981)").click()
    explorer.chip("Comedy").click()
    expected = explorer.ask("/recommend", like=["2"], unlike=["5"], genre_mask=["Comedy"])
    explorer.expect_list("Through Comedy", expected)


def test_the_basket_outlasts_going_back_and_empties_in_one_step(explorer):
    explorer.open()
    for place in range(4):
        name = explorer.rows("Most taken").nth(place).text_content()
        explorer.rows("Most taken").nth(place).click()
        expect(explorer.heading).to_have_text(name)
        explorer.page.locator("#item").get_by_role("button", name=re.compile("^Like")).click()
        explorer.page.go_back()
    explorer.page.reload()
    explorer.tab("Basket").click()
    assert explorer.state["like"] == [item["id"] for item in explorer.ask("/items?k=4")]
    explorer.button("Empty the basket").click()
    expect(explorer.tokens("Liked")).to_have_count(0)
    explorer.page.go_back()
    assert explorer.state == {}


def test_a_double_click_likes_one_item(explorer):
    explorer.open(view="basket", like="0")
    first, mouse = explorer.ask("/recommend", like=["0"])[0], explorer.page.mouse
    explorer.button(f"Like {first['title']}").click()
    explorer.expect_list("Recommended", explorer.ask("/recommend", like=["0", first["id"]]))
    mouse.down(click_count=2)
    mouse.up(click_count=2)
    assert explorer.state["like"] == ["0", first["id"]]


def test_a_basket_with_nothing_known_gives_popular_items(explorer):
    explorer.open(view="basket", like="gone")
    expect(explorer.panel("Liked").get_by_role("link")).to_have_text("gone unknown")
    expect(explorer.panel("Recommended")).to_contain_text("Popular, until you like something")


def test_markup_in_titles_and_genres_stays_text(explorer):
    page = explorer.page
    explorer.open(item="markup", genre=MARKUP, strict="false", like=["markup", "0"])
    expect(explorer.heading).to_have_text(MARKUP)
    expect(explorer.chip(MARKUP)).to_be_visible()
    expect(explorer.rows(f"Towards {MARKUP}")).to_have_count(10)
    page.locator(".pin.seed").hover(force=True)
    expect(page.locator(".map-label")).to_contain_text(MARKUP)
    explorer.search.fill("bold")
    expect(page.get_by_role("option")).to_contain_text(MARKUP)
    expect(page.locator("img[src=x]")).to_have_count(0)
    explorer.tab("Basket").click()
    expect(explorer.panel("Liked").get_by_role("link").first).to_have_text(MARKUP)
    explorer.open(item="0", genre=MARKUP)
    expect(explorer.panel(f"Through {MARKUP}").get_by_role("link")).to_have_text([MARKUP])
    expect(page.locator("img[src=x]")).to_have_count(0)


def test_every_id_opens_and_its_curl_line_gives_the_same_list(explorer, tmp_path):
    explorer.open(genre=SHELL_TEXT)
    for number, id in enumerate(ODD_IDS):
        explorer.search.fill(f"oddity {number}")
        explorer.search.press("Enter")
        expect(explorer.heading).to_have_text(f"Oddity {number}")
        assert explorer.state["item"] == [id]
        for name, mask in (("Similar items", []), (f"Through {SHELL_TEXT}", [SHELL_TEXT])):
            expected = explorer.ask("/context-query", item_id=id, genre_mask=mask, explain=True)
            explorer.expect_list(name, expected)
            assert explorer.run_curl(name, tmp_path)["items"] == expected
            assert explorer.curl_line(name).replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("state", "panels"),
    [
        ({}, {"Most taken": "items", "Map": "points"}),
        ({"view": "basket", "like": ODD_IDS}, {"Recommended": "items"}),
        ({"view": "model"}, {"Summary": "models", "Versions": "versions"}),
    ],
)
def test_each_view_offers_its_requests(explorer, tmp_path, state, panels):
    explorer.open(**state)
    for name, field in panels.items():
        answer = explorer.run_curl(name, tmp_path)
        assert answer[field]
        assert not answer.get("ignored")


def test_the_curl_line_is_copied(visit, service):
    explorer = visit(service, permissions=["clipboard-read", "clipboard-write"])
    explorer.open(item="a b")
    explorer.panel("Similar items").get_by_role("button", name="Copy as curl").click()
    expected = f"curl '{explorer.url}similar/{quote('a b')}?explain=true'"
    assert explorer.page.evaluate("navigator.clipboard.readText()") == expected


def test_an_item_without_a_title_goes_by_its_id(explorer):
    explorer.open()
    explorer.search.fill(UNTITLED)
    explorer.page.get_by_role("option", name=UNTITLED).click()
    expect(explorer.heading).to_have_text(UNTITLED)
