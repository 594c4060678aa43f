"""Loading, empty and failed requests, a key, and a store that changes."""

import re

import pytest
from playwright.sync_api import expect

import sagerec
from tests import planted, stores
from tests.explorer.sample_store import MARKUP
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


@pytest.mark.parametrize("path", ["status", "similar/0"])
def test_a_failed_request_says_who_failed_and_is_tried_again(explorer, path):
    failure = [lambda route: route.abort()]
    explorer.page.route(f"**/{path}*", lambda route: failure[-1](route))
    explorer.open(item="0")
    expect(explorer.page.get_by_role("alert")).to_contain_text("The service doesn't answer")
    failure.append(lambda route: route.fulfill(status=503, body="<h1>No healthy upstream</h1>"))
    explorer.button("Try again").click()
    expect(explorer.page.get_by_role("alert")).to_contain_text("status 503 and is not sagerec's")
    failure.append(lambda route: route.continue_())
    explorer.expect_list("Similar items", explorer.ask("/similar/0"))


def test_the_key_is_asked_for_and_never_shown(visit, store, tmp_path):
    with Service(store.settings.store, tmp_path, api_key=KEY).running() as service:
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
        with pytest.raises(sagerec.SagerecError):
            sagerec.train(tmp_path / "no-such-orders.csv", store=store.settings.store)
        expect(page.locator("#connection")).to_contain_text(re.compile("The last run failed.*no-such-orders"))

        stores.publish(store, planted.dataset([(str(n), "", []) for n in range(120)]))
        explorer.expect_list("Similar items", wait_for(explorer, store)["items"])
        expect(mask).to_contain_text("This catalogue has no genres.")
        expect(explorer.panel("Map")).to_contain_text("120 items")

        stores.publish(store, planted.dataset([(str(n), f"Film {n}", [f"Genre {n}"]) for n in range(600)]))
        wait_for(explorer, store)
        expect(explorer.panel("Map")).to_contain_text("600 items")
        expect(mask).to_contain_text("and 576 more")
        mask.get_by_placeholder("Find among 600 genres").fill("re 599")
        explorer.chip("Genre 599").click()
        expect(explorer.panel("Through Genre 599").get_by_role("link")).to_have_text(["Film 599"])

        explorer.tab("Model").click()
        expect(explorer.panel("Evaluation")).to_contain_text("Not evaluated")


def test_the_page_recovers_from_a_restart_by_itself(visit, store, tmp_path):
    first = Service(store.settings.store, tmp_path)
    with first.running():
        explorer = visit(first)
        explorer.open(item="1", like="2")
        expect(explorer.rows("Similar items")).to_have_count(10)
    explorer.tab("Basket").click()
    expect(explorer.page.locator("#banner")).to_contain_text("The service doesn't answer")
    expect(explorer.tokens("Liked")).to_have_text("2")
    with Service(store.settings.store, tmp_path, port=first.port).running():
        expect(explorer.tokens("Liked")).to_have_text("Film 2 1982")
        explorer.expect_list("Recommended", explorer.ask("/recommend", like=["2"]))
        expect(explorer.page.get_by_role("alert")).to_have_count(0)


def test_the_model_page_follows_a_rollback_and_warns_of_damage(visit, tmp_path):
    store = stores.at(tmp_path / "store")
    oldest, older, _ = (stores.publish(store, seed=seed) for seed in range(3))
    with Service(store.settings.store, tmp_path).running() as service:
        explorer = visit(service)
        page, statuses = explorer.page, explorer.panel("Versions").locator(".status")
        explorer.open(view="model")
        expect(statuses).to_have_text(["live", "kept", "kept"])
        store.rollback()
        expect(statuses).to_have_text(["rolled back", "live", "kept"])
        expect(page.locator("#model .subject")).to_contain_text(older.version)

        stores.file_of(store, older).write_bytes(b"")
        expect(page.locator("#banner")).to_contain_text(f"{oldest.version} answers in its place")
        expect(statuses).to_have_text(["rolled back", "damaged", "answering"])
        expect(page.locator("#model .subject")).to_contain_text(f"Fallback model{oldest.version}")

        stores.file_of(store, oldest).write_bytes(b"")
        expect(page.locator("#connection")).to_contain_text(f"The live version {older.version} is damaged")


def wait_for(explorer, store):
    """Returns the first answer from the store's live version."""
    version = store.versions()[0].name
    wait_until(lambda: explorer.api.get("/readyz").json().get("version") == version)
    return explorer.api.get("/similar/0").json()
