"""Keyboards, phones, colour schemes, proxies and no network."""

from playwright.sync_api import expect

from tests.service.processes import ADMIN

PHONE = {"viewport": {"width": 340, "height": 700}, "has_touch": True}


def test_the_keyboard_alone_is_enough(explorer):
    page, keys = explorer.page, explorer.page.keyboard
    explorer.open()
    expect(explorer.heading).to_be_visible()
    keys.press("/")
    keys.press("ArrowDown")
    expect(page.get_by_role("option")).to_have_count(8)
    keys.press("ArrowDown")
    second = page.get_by_role("option", selected=True)
    expect(explorer.search).to_have_attribute("aria-activedescendant", second.get_attribute("id"))
    keys.press("Enter")
    item = explorer.ask("/items")[1]
    expect(explorer.button(f"Like {item['title']}")).to_be_visible()
    expect(page.get_by_role("main")).to_be_focused()

    keys.press("Tab")
    keys.press("Space")
    assert explorer.state == {"item": [item["id"]], "like": [item["id"]]}
    explorer.chip("Horror").press("Enter")
    expect(explorer.panel("Through Horror")).to_be_visible()
    expect(explorer.chip("Horror")).to_be_focused()
    expect(explorer.chip("Horror")).to_have_css("outline-style", "solid")


def test_the_focus_stays_in_a_list_that_is_redrawn(explorer):
    explorer.open(view="basket", like="0")
    third = explorer.panel("Recommended").get_by_role("button", name="Dislike").nth(2)
    third.press("Enter")
    explorer.expect_list(
        "Recommended", explorer.ask("/recommend", like=["0"], unlike=explorer.state["unlike"])
    )
    expect(third).to_be_focused()


def test_no_view_is_wider_than_a_phone(visit, service):
    explorer = visit(service, **PHONE)
    explorer.open(item="long", genre="Wide" * 40, strict="false", like=["long", "markup"])
    for view in ("Explore", "Basket", "Visitor", "Model"):
        explorer.tab(view).tap()
        expect(explorer.page.locator("[aria-busy]")).to_have_count(0)
        assert explorer.page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"], (
            view
        )


def test_the_theme_follows_the_system_until_it_is_switched(visit, service):
    explorer = visit(service, color_scheme="dark")

    def brightness():
        return explorer.page.evaluate(
            "+getComputedStyle(document.documentElement).backgroundColor.match(/\\d+/)"
        )

    explorer.open()
    assert brightness() < 50
    explorer.button("Switch between light and dark").click()
    explorer.page.reload()
    assert brightness() > 200


def test_it_works_under_a_path_prefix(explorer):
    root, explorer.url = explorer.url, f"{explorer.url}shop/recs/"

    def proxy(route):
        request = route.request
        path = request.url.removeprefix(explorer.url)
        answer = explorer.api.request(request.method, root + path, content=request.post_data_buffer)
        route.fulfill(status=answer.status_code, headers=dict(answer.headers), body=answer.content)

    explorer.page.route(f"{explorer.url}**", proxy)
    explorer.open(item="kg/s", genre="Comedy")
    explorer.panel("Through Comedy").get_by_role("link").first.click()
    assert explorer.curl_line("Similar items").startswith(f"curl '{explorer.url}similar/")
    explorer.tab("Model").click()
    expect(explorer.heading).to_have_text("Live model")
    assert explorer.page.url.startswith(explorer.url)
    explorer.tab("API").click()
    expect(explorer.page.get_by_text("/context-query", exact=True)).to_be_visible()


def test_the_policy_stops_inline_scripts(explorer):
    explorer.open()
    with explorer.page.expect_console_message(lambda message: "Content Security Policy" in message.text):
        explorer.page.evaluate(
            "document.head.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))"
        )
    assert explorer.page.evaluate("'ran' in window") is False
    explorer.faults.clear()


def test_the_api_docs_render_with_no_request_leaving_the_service(explorer):
    explorer.open()
    explorer.tab("API").click()
    explorer.page.get_by_text("/context-query", exact=True).click()
    expect(explorer.page.get_by_text("Items like this one, seen through a genre mask.")).to_be_visible()
    assert f"{explorer.url}openapi.json" in explorer.requested
    assert explorer.faults == []


def test_every_example_of_the_api_docs_runs_on_the_served_store(explorer):
    explorer.page.goto(f"{explorer.url}docs")
    similar = explorer.page.locator(".opblock-get", has_text="/similar/")
    similar.get_by_role("button").first.click()
    similar.get_by_role("button", name="Try it out").click()
    with explorer.page.expect_response(lambda response: "/similar/" in response.url) as executed:
        similar.get_by_role("button", name="Execute").click()
    assert len(executed.value.json()["items"]) == 10

    paths = explorer.api.get("/openapi.json").json()["paths"]
    parameters = [
        p for methods in paths.values() for route in methods.values() for p in route.get("parameters", ())
    ]
    assert [p["name"] for p in parameters if p["required"] and "examples" not in p] == []
    for path in ("/similar", "/context-query", "/recommend", "/batch", "/map"):
        for example in paths[path]["post"]["requestBody"]["content"]["application/json"]["examples"].values():
            answer = explorer.api.post(path, json=example["value"], headers=ADMIN).raise_for_status().json()
            for listed in answer.get("answers", [answer]):
                assert listed.get("items") or listed.get("points"), example
                assert not listed.get("ignored"), example
