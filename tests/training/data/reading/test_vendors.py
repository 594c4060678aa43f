"""Made-up rows under the headers that well-known systems write."""

import pytest

from sagerec_training.data.reading.settings import DataSettings
from tests.training.data.reading.shop import facts, history, json_lines, liked, read, read_tables, write


def test_amazon_reviews_go_by_the_key_of_their_catalogue():
    review = {"user_id": "u", "asin": "red", "parent_asin": "P", "rating": 5.0, "title": "Love it"}
    listing = {"parent_asin": "P", "title": "Comb", "main_category": "Hair", "categories": []}
    write("meta.jsonl", json_lines(listing | {"description": ["Fine.", "Small."]}))
    dataset, _ = read(write("reviews.jsonl", json_lines(review)), "meta.jsonl")
    found = [facts(dataset, column) for column in ("titles", "genres", "descriptions")]
    assert found == [{"P": "Comb"}, {"P": ["Hair"]}, {"P": "Fine. Small."}]


@pytest.mark.parametrize("header", ["feedback_type,user_id,item_id", "FeedbackType,UserId,ItemId"])
def test_gorse_feedback(header):
    assert liked(read_tables(f"{header}\nread,u,a\ndislike,u,b\n")) == {"u": {"a": 1, "b": 0}}


def test_abbreviated_names_of_a_fashion_shop():
    log = "t_dat,customer_id,article_id\n2020-05-02,u,01\n2020-05-01,u,02\n"
    dataset, _ = read_tables(log, "article_id,prod_name,product_type_name\n01,Cap,Hats\n02,Tie,Ties\n")
    assert history(dataset, "u") == ["02", "01"]
    assert (facts(dataset, "titles")["01"], facts(dataset, "genres")["01"]) == ("Cap", ["Hats"])


def test_a_goodreads_library():
    log = "user_id,Book Id,My Rating,Average Rating,Date Read,Date Added\n"
    log += "u,1,5,4.2,2024/01/02,2023/12/22\nu,2,0,4.0,,2023/12/21\nu,3,2,3.9,,2023/12/20\n"
    result = read_tables(log)
    assert list(liked(result)["u"].items()) == [("3", 0), ("2", 1), ("1", 1)]


def test_a_flat_table_of_google_analytics():
    log = "event_timestamp,event_name,user_pseudo_id,item_id\n1704100000000000,view_item,1.5,a\n"
    log += "1704100001000000,page_view,1.5,(not set)\n1704100002000000,remove_from_cart,1.5,b\n"
    assert liked(read_tables(log)) == {"1.5": {"a": 1, "b": 0}}


def test_milliseconds_played_are_an_amount():
    assert liked(read_tables("username,track_id,ms_played\nu,a,0\nu,b,1023\n")) == {"u": {"a": 0, "b": 10}}


def test_orders_from_shopifys_api():
    lines = [{"product_id": 1, "sku": "a"}, {"product_id": 2, "sku": "b"}]
    orders = json_lines(
        {"name": "#1", "customer": {"id": 7}, "financial_status": "refunded", "line_items": lines},
        {"name": "#2", "customer": None, "financial_status": "paid", "line_items": lines[:1]},
    )
    result = read(write("orders.jsonl", orders), None, DataSettings(item_column="line_items.sku"))
    assert liked(result) == {"7": {"a": 0, "b": 0}, "guest:#2": {"a": 1}}
