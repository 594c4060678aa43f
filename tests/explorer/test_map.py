import pytest
from playwright.sync_api import expect


def pinned(explorer, kind):
    return explorer.page.locator(f".pin.{kind}").evaluate_all("pins => pins.map(pin => pin.dataset.id)")


def test_the_map_pins_the_item_and_both_lists(explorer):
    explorer.open(item="0", genre="Horror")
    expect(explorer.page.locator(".pin")).to_have_count(21)
    assert pinned(explorer, "seed") == ["0"]
    assert pinned(explorer, "plain") == [item["id"] for item in explorer.ask("/similar/0")]
    assert pinned(explorer, "masked") == [item["id"] for item in explorer.ask("/similar/0?genre=Horror")]

    row = explorer.panel("Through Horror").get_by_role("link").first
    row.focus()
    expect(explorer.page.locator(".map-label .name")).to_have_text(row.text_content())


def test_a_point_opens_its_item_at_any_zoom(explorer):
    explorer.open(item="0")
    expect(explorer.page.locator(".pin")).to_have_count(11)
    pin = explorer.page.locator(".pin.plain").first
    id, whole = pin.get_attribute("data-id"), pin.bounding_box()
    explorer.button("Zoom to the results").click()
    assert pin.bounding_box() != whole
    pin.click(force=True)
    assert explorer.state == {"item": [id]}


def test_the_legend_picks_out_every_item_of_a_genre(explorer):
    explorer.open()
    explorer.panel("Map").get_by_role("button", name="Horror").click()
    points = explorer.api.get("/map").json()["points"]
    dots = explorer.page.locator(".spotlight path").get_attribute("d").count("M")
    assert dots == sum("Horror" in point["genres"] for point in points) == 30


def test_dragging_moves_the_map_and_opens_nothing(explorer):
    explorer.open(item="0")
    explorer.button("Zoom in").click()
    seed, mouse = explorer.page.locator(".pin.seed"), explorer.page.mouse
    explorer.page.locator(".plot").hover()
    plot, before = explorer.page.locator(".plot").bounding_box(), seed.bounding_box()
    mouse.down()
    mouse.move(plot["x"] + plot["width"] / 2 + 40, plot["y"] + plot["height"] / 2, steps=2)
    mouse.up()
    assert seed.bounding_box()["x"] - before["x"] == pytest.approx(40, abs=2)
    assert explorer.state == {"item": ["0"]}


def test_a_first_tap_names_a_point_and_a_second_opens_it(visit, service):
    explorer = visit(service, has_touch=True)
    explorer.open()
    pin = explorer.page.locator(".pin.plain").first
    id = pin.get_attribute("data-id")
    pin.tap(force=True)
    expect(explorer.page.locator(".map-label")).to_contain_text(f"Film {id} ")
    assert explorer.state == {}
    pin.tap(force=True)
    expect(explorer.heading).to_contain_text(f"Film {id} ")


def test_results_that_a_sampled_map_lacks_are_pinned_too(explorer):
    whole, results = explorer.api.get("/map").json(), [item["id"] for item in explorer.ask("/similar/0")]
    sample = whole | {"points": [point for point in whole["points"] if point["id"] not in results[:5]]}
    explorer.page.route(
        "**/map",
        lambda route: route.fulfill(json=sample) if route.request.method == "GET" else route.continue_(),
    )
    explorer.open(item="0")
    expect(explorer.page.locator(".pin.plain")).to_have_count(10)
    assert pinned(explorer, "plain") == results


def test_pins_stay_in_view_at_any_zoom(explorer):
    explorer.open(item="0", genre="Horror")
    pins = explorer.page.locator(".pin")
    expect(pins).to_have_count(21)
    explorer.button("Zoom in").click(click_count=8)
    expect(explorer.page.locator(".pin.outside").first).to_be_visible()
    plot = explorer.page.locator(".plot").bounding_box()
    for box in pins.evaluate_all("pins => pins.map(pin => pin.getBoundingClientRect())"):
        assert plot["x"] <= box["left"] < box["right"] <= plot["x"] + plot["width"]
        assert plot["y"] <= box["top"] < box["bottom"] <= plot["y"] + plot["height"]


def test_two_fingers_zoom(visit, service):
    explorer = visit(service, has_touch=True)
    explorer.open()
    plot = explorer.page.locator(".plot")
    box, touches = plot.bounding_box(), explorer.page.context.new_cdp_session(explorer.page)
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    for kind, reach in (("touchStart", 40), ("touchMove", 80), ("touchMove", 120), ("touchEnd", None)):
        points = [{"x": x + side * reach, "y": y, "id": side + 1} for side in (-1, 1) if reach]
        touches.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    assert plot.evaluate("plot => +plot.style.getPropertyValue('--zoom')") == pytest.approx(3, rel=0.05)
    assert explorer.state == {}
