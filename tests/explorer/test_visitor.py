from playwright.sync_api import expect


def posted_events(explorer):
    return [url for url in explorer.requested if url.endswith("/events")]


def test_clicks_move_the_lists_and_are_never_stored(explorer):
    explorer.open(view="visitor")
    trending = explorer.ask("/trending")
    explorer.expect_list("Trending", trending)
    expect(explorer.panel("Buy again")).to_contain_text("Nothing yet")
    expect(explorer.page.get_by_text("These trial clicks are never stored")).to_be_visible()

    explorer.rows("Trending").first.click()
    history = [trending[0]["id"]]
    for_you = explorer.ask("/recommend", history=history)
    assert for_you != trending
    explorer.expect_list("For you", for_you)
    explorer.rows("For you").first.click()
    history.append(for_you[0]["id"])
    again = explorer.ask("/recommend", history=history, seen="only")
    assert {item["id"] for item in again} == set(history)
    explorer.expect_list("Buy again", again)
    expect(explorer.panel("Buy again").locator(".badge", has_text="Bought before")).to_have_count(2)
    expect(explorer.tokens("Taken so far")).to_have_count(2)
    assert posted_events(explorer) == []

    explorer.button("Start as a new visitor").click()
    explorer.expect_list("For you", trending)


def test_only_the_demo_sends_clicks_as_events(explorer):
    status = explorer.api.get("/status").json()
    assert status["demo"] is False
    explorer.page.route("**/status", lambda route: route.fulfill(json=status | {"demo": True}))
    explorer.page.route("**/events", lambda route: route.fulfill(json={"accepted": 1, "duplicates": 0}))
    explorer.open(view="visitor")
    with explorer.page.expect_request("**/events") as sent:
        explorer.rows("Trending").first.click()
    [event] = sent.value.post_data_json["events"]
    assert event["item_id"] == explorer.ask("/trending")[0]["id"]
    assert event["user_id"].startswith("explorer-")
