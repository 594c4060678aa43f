from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from sagerec_index.schema.requests import DEFAULT_LIKENESS
from tests.explorer.exhibits import MARKUP, ODD_IDS, SHELL_TEXT, UNTITLED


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
    expect(rows.nth(place)).to_contain_text(f"{evidence['taken_together']} took both cult")
    expect(rows.nth(place).locator("b")).to_have_text(evidence["shared_genres"])


def test_chips_put_the_context_query_beside_the_plain_list(explorer):
    explorer.open(item="0")
    explorer.chip("Horror").click()
    explorer.expect_list(
        "Through Horror", explorer.ask("/context-query", movie_id="0", genre_mask=["Horror"])
    )
    explorer.expect_list("Similar items", explorer.ask("/similar/0"))
    expect(explorer.panel("Through Horror").get_by_role("mark")).to_have_text(["Horror"] * 10)
    plain, masked = (explorer.panel(name).bounding_box() for name in ("Similar items", "Through Horror"))
    assert plain["y"] == masked["y"]

    explorer.chip("Musical").click()
    explorer.page.get_by_label("Only these genres").uncheck()
    explorer.page.reload()
    steered = explorer.ask("/context-query", movie_id="0", genre_mask=["Horror", "Musical"], strict=False)
    explorer.expect_list("Through Horror + Musical", steered)
    explorer.button("Clear").click()
    expect(explorer.panel("Through Horror + Musical")).to_be_hidden()
    assert explorer.state == {"item": ["0"]}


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


def test_a_basket_with_nothing_known_gives_popular_items(explorer):
    explorer.open(view="basket", like="gone")
    expect(explorer.panel("Liked").get_by_role("link")).to_have_text("gone unknown")
    expect(explorer.panel("Recommended")).to_contain_text("Popular, until you like something")


def test_markup_in_titles_and_genres_stays_text(explorer):
    page = explorer.page
    explorer.open(item="markup", genre=MARKUP, strict="false", like=["markup", "0"])
    expect(explorer.heading).to_have_text(MARKUP)
    expect(explorer.chip(MARKUP)).to_be_visible()
    expect(explorer.panel(f"Through {MARKUP}").get_by_role("link")).to_have_count(10)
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
            expected = explorer.ask("/context-query", movie_id=id, genre_mask=mask, explain=True)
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
