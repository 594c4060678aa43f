import re

import pytest
from playwright.sync_api import expect

from tests.explorer.sample_store import HIT_RATES


def test_figures_stand_beside_their_baselines(explorer):
    explorer.open(view="model")
    expect(explorer.page.get_by_text(explorer.api.get("/model").json()["version"]).first).to_be_visible()
    expect(explorer.panel("Summary")).to_contain_text("4.00× popularity's")  # noqa: RUF001
    similar = explorer.panel("Similar items")
    rows, values = similar.get_by_role("row"), similar.locator("td:last-child")
    expect(rows.locator(".badge")).to_have_text(["served", "variant", "baseline", "baseline", "baseline"])
    expect(rows.nth(2)).to_contain_text("The most taken items of all time")
    expect(similar).to_contain_text("clearly beats popularity. It ties with item kNN and trend.")
    expect(values).to_have_text([f"{rate / 2:.3f}" for rate in HIT_RATES.values()])
    widths = rows.locator(".bar").evaluate_all(
        "bars => bars.map(bar => parseFloat(getComputedStyle(bar, '::before').width))"
    )
    assert [0.4 * width / widths[0] for width in widths] == pytest.approx([*HIT_RATES.values()], rel=0.01)

    similar.get_by_role("button", name="Hit rate").click()
    explorer.page.reload()
    expect(values).to_have_text([f"{rate:.3f}" for rate in HIT_RATES.values()])
    expect(rows.first.get_by_role("img")).to_have_accessible_name("0.300 to 0.500")

    replay = explorer.panel("Replay")
    expect(replay).to_contain_text(
        "clearly beats popularity. It ties with item kNN. It clearly loses to trend."
    )
    signals = replay.get_by_role("table", name="The signals that count most").get_by_role("row")
    expect(signals).to_have_text([re.compile("^trend.*30%$"), re.compile("^ease.*6%$")])


def test_the_curve_and_the_gates_verdicts_are_shown(explorer):
    explorer.open(view="model")
    loss = explorer.page.get_by_role("img", name="Training loss, from 6.000 at step 10 to 2.000 at step 30")
    expect(loss.locator("circle")).to_have_count(3)
    first, last = (loss.locator("circle").nth(place).bounding_box() for place in (0, 2))
    assert first["x"] < last["x"]
    assert first["y"] < last["y"]

    versions = explorer.panel("Versions")
    expect(versions.locator(".status")).to_have_text(["live", "rejected", "kept"])
    expect(versions.locator(".verdict")).to_have_text(["forced", "rejected", "passed"])
    expect(versions.get_by_role("row").nth(2)).to_contain_text("down 99% from 2,400")
