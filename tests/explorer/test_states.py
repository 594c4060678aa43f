"""Loading, empty and failed requests, a key, and a store that changes."""

import pytest
from playwright.sync_api import expect

from tests import planted, stores
from tests.explorer.exhibits import MARKUP
from tests.servers import wait_until
from tests.service.processes import Service

KEY = "clé-of-the-reader"


def hold(explorer, is_held):
    """Keeps requests back, and returns the list that collects them."""
    held = []
    explorer.page.route(is_held, lambda route: held.append(route))
    return held


def release(explorer, route):
    """Returns once the page has had the chance to show the answer."""
    route.continue_()
    explorer.page.evaluate("fetch('healthz').then(() => new Promise(requestAnimationFrame))")


def test_a_late_list_never_replaces_a_newer_one(explorer):
    held = hold(explorer, lambda url: "/similar/1?" in url)
    explorer.open(item="1")
    expect(explorer.panel("Similar items").get_by_role("img", name="Loading")).to_be_visible()
    explorer.search.fill("film 2")
    explorer.search.press("Enter")
    explorer.expect_list("Similar items", explorer.ask("/similar/2"))
    release(explorer, *held)
    explorer.expect_list("Similar items", explorer.ask("/similar/2"))


def test_enter_waits_for_the_matches_of_the_whole_text(explorer):
    held = hold(explorer, lambda url: "q=film+33" in url or "q=film+44" in url)
    explorer.open()
    explorer.search.fill("film")
    expect(explorer.page.get_by_role("option")).to_have_count(8)
    explorer.search.fill("film 44")
    with explorer.page.expect_request(lambda request: "q=film+33" in request.url):
        explorer.search.fill("film 33")
    explorer.search.press("Enter")
    assert explorer.state == {}
    for route in reversed(held):
        release(explorer, route)
    expect(explorer.heading).to_have_text("Film 33 2013")
    expect(explorer.page.get_by_role("option")).to_have_count(0)


def test_empty_and_refused_requests_say_why(explorer):
    explorer.open(item="markup", genre=MARKUP, likeness="nonsense", k="-3")
    expect(explorer.panel(f"Through {MARKUP}")).to_contain_text("Nothing fits")
    explorer.search.fill("zebra")
    expect(explorer.page.get_by_role("search")).to_contain_text("Nothing matches “zebra”.")

    explorer.open(item="0", genre="Opera")
    expect(explorer.panel("Through Opera").get_by_role("alert")).to_contain_text("Opera")
    explorer.chip("Opera").click()
    expect(explorer.page.get_by_role("alert")).to_have_count(0)

    explorer.open(item="nowhere")
    expect(explorer.page.locator("#item")).to_contain_text("Not found")
    expect(explorer.page.get_by_role("alert")).to_have_count(1)


@pytest.mark.parametrize("path", ["genres", "similar/0"])
def test_a_failed_request_can_be_tried_again(explorer, path):
    failures = [
        lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"),
        lambda route: route.abort(),
    ]
    explorer.page.route(f"**/{path}*", lambda route: failures.pop()(route), times=2)
    explorer.open(item="0")
    for message in ("The service doesn't answer", "status 502"):
        expect(explorer.page.get_by_role("alert")).to_contain_text(message)
        explorer.button("Try again").click()
    explorer.expect_list("Similar items", explorer.ask("/similar/0"))


def test_the_key_is_asked_for_and_never_shown(visit, exhibited_store, tmp_path):
    with Service(exhibited_store.settings.store, tmp_path, api_key=KEY).running() as service:
        explorer = visit(service)
        page, field = explorer.page, explorer.page.get_by_label("API key")
        explorer.open(item="0")
        expect(field).to_be_focused()
        field.fill("wrong")
        field.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That key was refused.")
        field.fill(KEY)
        field.press("Enter")
        expect(explorer.heading).to_have_text("Film 0 1980")

        page.reload()
        explorer.expect_list(
            "Similar items", explorer.run_curl("Similar items", tmp_path, SAGEREC_API_KEY=KEY)["items"]
        )
        assert "of-the-reader" not in " ".join([page.url, page.content(), *explorer.requested])
        explorer.button("Forget the key").click()
        expect(field).to_be_visible()


def test_it_waits_for_a_model_and_follows_new_versions(visit, tmp_path):
    store = stores.at(tmp_path / "store")
    with Service(store.settings.store, tmp_path).running() as service:
        explorer = visit(service)
        page, mask = explorer.page, explorer.page.get_by_role("group", name="Genre mask")
        explorer.open(item="0")
        expect(page.get_by_text("No model yet")).to_be_visible()

        stores.publish(store, planted.dataset([(str(n), "", []) for n in range(120)]))
        explorer.expect_list("Similar items", wait_for(explorer, store)["items"])
        expect(mask).to_contain_text("This catalogue has no genres.")
        expect(explorer.panel("Map")).to_contain_text("120 items")

        stores.publish(store, planted.dataset([(str(n), f"Film {n}", [f"Genre {n}"]) for n in range(600)]))
        wait_for(explorer, store)
        explorer.panel("Similar items").get_by_role("link").first.click()
        expect(explorer.panel("Map")).to_contain_text("600 items")
        expect(mask).to_contain_text("and 576 more")
        mask.get_by_placeholder("Find among 600 genres").fill("re 599")
        explorer.chip("Genre 599").click()
        expect(explorer.panel("Through Genre 599").get_by_role("link")).to_have_text(["Film 599"])

        explorer.tab("Model").click()
        expect(explorer.panel("Similar items")).to_contain_text("Not evaluated")


def wait_for(explorer, store):
    """Returns the first answer from the store's live version."""
    version = store.versions()[0].name
    wait_until(lambda: explorer.api.get("/readyz").json().get("version") == version)
    return explorer.api.get("/similar/0").json()
