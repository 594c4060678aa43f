import pytest

from sagerec_index.schema.errors import DataError
from tests.training.data.reading.shop import ITEMS, ORDERS, facts, fingerprint, history, read_tables


@pytest.mark.parametrize(
    ("log", "items"),
    [
        (("userId", "movieId", "rating", "timestamp"), ("movieId", "title", "genres")),
        (("Customer ID", "SKU", "Stars", "Order Date"), ("sku", "Product Name", "Category")),
        (("CUSTOMER_NO", "product-id", "score", "created_at"), ("id", "name", "categories")),
        (("Email", "Lineitem sku", "Review rating", "event_time"), ("Stock code", "Title", "Genre")),
    ],
)
def test_usual_names(log, items, clean):
    assert fingerprint(read_tables([log, *ORDERS[1:]], [items, *ITEMS[1:]])) == clean


def test_options_name_any_column_even_one_that_looks_like_sql(clean):
    log, items = ('wer"); drop table x; --', "was's", "Note", "Wann"), ("Nr", "Name (de)", "Art")
    options = {"user_column": log[0], "item_column": log[1], "rating_column": "note", "time_column": "Wann"}
    options |= {"catalogue_id_column": "Nr", "title_column": "Name (de)", "genres_column": "Art"}
    assert fingerprint(read_tables([log, *ORDERS[1:]], [items, *ITEMS[1:]], **options)) == clean


def test_a_file_with_no_header_takes_columns_by_number(clean):
    options = {"user_column": "1", "item_column": "2", "rating_column": "3", "time_column": "4"}
    assert fingerprint(read_tables(ORDERS[1:], ITEMS, **options)) == clean


def test_the_catalogue_is_joined_on_the_column_that_the_log_has():
    dataset, _ = read_tables("user,sku\nu,A\n", "product_id,sku,name\n1,A,Tea\n")
    assert facts(dataset, "titles") == {"A": "Tea"}


@pytest.mark.parametrize(
    ("header", "options", "message"),
    [
        (
            "user_id,product_id,sku",
            {},
            "'product_id' and 'sku'.*are: user_id, product_id, sku.*--item-column",
        ),
        ("who;what;when", {}, "no user column.*are: who, what, when.*--user-column"),
        ("user,item,day", {"time_column": "date"}, "no column 'date'.*are: user, item, day.*--time-column"),
        ("user,item,label", {"title_column": "name"}, "--title-column is 'name'.*user, item, label"),
        ("user,item,note", {"min_rating": 3}, "no rating column.*--rating-column"),
    ],
)
def test_a_message_lists_the_columns_and_the_option(header, options, message):
    with pytest.raises(DataError, match=message):
        read_tables(f"{header}\n{';'.join('123') if ';' in header else '1,2,3'}\n", **options)


def test_an_empty_option_turns_a_column_off():
    dataset, _ = read_tables("user,item,rating,time\nu,a,1,1\nu,b,5,2\n", rating_column="", time_column="")
    assert history(dataset, "u", dataset.histories.weights) == {"a": 1, "b": 1}
    assert not dataset.histories.timed


@pytest.mark.parametrize("options", [{}, {"title_column": "name"}])
def test_a_customers_name_never_becomes_a_title(options):
    dataset, _ = read_tables("user,item,name\nu,a,Ann Lee\nu,b,Ann Lee\n", "id,name\na,Tea\n", **options)
    assert facts(dataset, "titles") == {"a": "Tea", "b": ""}
