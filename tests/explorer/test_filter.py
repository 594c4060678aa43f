from playwright.sync_api import expect

from tests.explorer.sample_store import MARKUP


def test_a_filter_narrows_the_lists_and_a_mistake_is_shown_in_place(explorer):
    explorer.open(item="40")
    page, box = explorer.page, explorer.page.get_by_role("searchbox", name="Filter")
    expect(page.locator("#item")).to_contain_text("brand Acme")
    explorer.button("price").click()
    page.keyboard.type("< seed.price")
    box.press("Enter")
    cheaper = explorer.ask("/similar", item_id="40", filter="price < seed.price")
    assert all(int(item["id"]) < 40 for item in cheaper)
    explorer.expect_list("Similar items", cheaper)
    expect(explorer.panel("Similar items").locator(".attribute").first).to_have_text(
        f"price {cheaper[0]['id']}"
    )

    box.fill(f"brand = '\N{TEACUP WITHOUT HANDLE}' or colour = '{MARKUP.split('=')[0]}'")
    expect(page.get_by_role("alert")).to_contain_text("colour")
    expect(page.locator(".filter-fault mark")).to_have_text("colour")
    expect(box).to_have_attribute("aria-invalid", "true")
    explorer.expect_list("Similar items", cheaper)

    explorer.tab("Visitor").click()  # it has no seed
    expect(page.locator("#visitor .filter-fault mark")).to_have_text("seed.price")
    box.fill("")
    explorer.expect_list("Trending", explorer.ask("/trending"))
    expect(page.get_by_role("alert")).to_have_count(0)


def test_markup_in_attributes_stays_text(explorer):
    explorer.open(item="long")
    expect(explorer.page.locator("#item .attribute")).to_have_text(f"brand {MARKUP}")
