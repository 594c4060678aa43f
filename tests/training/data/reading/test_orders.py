"""Orders, guests, statuses and returns, as shops export them."""

import re

import openpyxl
import pytest

from sagerec_index.schema.errors import DataError
from tests.training.data.reading.shop import facts, history, liked, note, read, read_tables, said


def test_an_order_with_no_customer_is_a_guest_of_its_own():
    result = read_tables("Invoice No,Customer ID,SKU\n1,,a\n1,,b\n2,,a\n3,7,c\n,,d\n")
    assert liked(result) == {"guest:1": {"a": 1, "b": 1}, "guest:2": {"a": 1}, "7": {"c": 1}}
    assert note(result[1], "no user")[0] == 1


def test_baskets_need_no_customer_column():
    assert set(liked(read_tables("basket_id,sku,price\n1,a,2\n1,b,3\n2,a,2\n"))) == {"guest:1", "guest:2"}
    with_buyer = "basket_id,sku,kunde\n1,a,x\n1,b,x\n2,a,y\n"
    with pytest.raises(DataError, match=r"no user column.*guest's"):
        read_tables(with_buyer)
    assert set(liked(read_tables(with_buyer, user_column=""))) == {"guest:1", "guest:2"}


def test_only_returning_all_of_it_ends_a_like():
    rows = 'u,some,"1,200",1\nu,some,(1),2\nu,all,2,1\nu,all,1-,2\nu,all,-1,3\n'
    assert liked(read_tables(f"user,item,quantity,time\n{rows}")) == {"u": {"some": 1, "all": 0}}


def test_an_unreadable_quantity_is_not_one():
    result = read_tables("user,item,qty\nu,a,2\nu,b,#REF!\nu,c,3 pcs\n")
    assert (liked(result), note(result[1], "unreadable")[0]) == ({"u": {"a": 1, "c": 1}}, 1)


def test_an_order_after_a_cancelled_one_is_liked_from_its_own_date():
    rows = "u,a,1,wc-cancelled\nu,b,2,wc-completed\nu,a,3,wc-processing\nu,a,4,Paid\nu,c,5,wc-failed\n"
    result = read_tables(f"user,item,time,status\n{rows}u,d,6,partially_refunded\n")
    assert liked(result) == {"u": {"b": 1, "a": 1, "c": 0, "d": 1}}
    assert history(result[0], "u")[:2] == ["b", "a"]


def test_a_declared_return_undoes_a_purchase_in_whichever_column_holds_it():
    log = "user,item,time,Vorgang\nu,a,1,Kauf\nu,a,2,Retoure\nu,b,3,Kauf\n"
    assert liked(read_tables(log, event_meanings={"retoure": "return"})) == {"u": {"a": 0, "b": 1}}
    assert "--event-meanings Retoure=return" in said(read_tables(log, event_weights={"Retoure": 0}))


def test_event_weights_without_an_event_column_wait_for_live_events():
    result = read_tables("user,item\nu,a\n", event_weights={"view": 0.2})
    assert (result[0].rules.weights, "live events alone" in said(result)) == ({"view": 0.2}, True)


def test_an_orders_fields_carry_down_its_lines():
    log = """Name,Email,Financial Status,Created at,Cancelled at,Lineitem sku,Tags
EU1001,a@x.test,refunded,2024-03-01,,pot,"staff, test"
EU1001,,,,,cup,
EU1002,b@x.test,paid,2024-03-02,,pot,
EU1002,,,,,cup,
EU1003,c@x.test,pending,2024-03-03,2024-03-04,pot,
EU1003,c@x.test,,,,cup,
"""
    result = dataset, _ = read_tables(log)
    assert liked(result) == {
        f"{who}@x.test": {"pot": w, "cup": w} for who, w in zip("abc", (0, 1, 0), strict=True)
    }
    assert len(set(history(dataset, "b@x.test", dataset.histories.times).values())) == 1
    assert facts(dataset, "tags") == {"pot": [], "cup": []}
    assert "belongs to the order" in said(result)


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("status", ("", "returned")),
        ("qty_refunded", ("1", "2")),
        ("Returned", ("No", "Yes")),
        ("returned_at", ("", "2024-01-09")),
    ],
)
def test_a_mark_on_one_line_stays_on_that_line(column, cells):
    log = f"order_id,user,item,qty_ordered,{column}\n1,u,a,2,{cells[0]}\n1,u,b,2,{cells[1]}\n"
    assert liked(read_tables(log)) == {"u": {"a": 1, "b": 0}}


def test_a_status_beside_the_event_type_counts_too():
    assert liked(read_tables("user,item,event,status\nu,a,purchase,ok\nu,b,purchase,declined\n")) == {
        "u": {"a": 1, "b": 0}
    }


def test_merged_cells_in_a_sheet_and_as_saved_from_one():
    expected = {"ann": {"a": 1, "b": 1}, "bob": {"a": 1}}
    saved = "order,customer,date,sku\n1,ann,2024-01-01,a\n,,,b\n2,bob,2024-01-02,a\n,,,c\n,,,Total\n"
    assert liked(read_tables(saved)) == expected | {"bob": {"a": 1, "c": 1}}
    book = openpyxl.Workbook()
    for row in [("customer", "sku"), ("ann", "a"), (None, "b"), ("bob", "a")]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save("orders.xlsx")
    assert liked(read("orders.xlsx")) == expected


def test_a_placeholder_customer_is_told_apart_by_order_or_address():
    regulars = "".join(f"{user},{user},a\n" for user in range(1, 30))
    guests = "".join(f"0,g{order},a\n" for order in range(9))
    assert len(liked(read_tables(f"customer_id,order_id,sku\n{regulars}{guests}"))) == 29 + 9
    assert len(liked(read_tables("customer_id,email,sku\n0,a@x.test,a\n0,b@x.test,b\n7,c@x.test,a\n"))) == 3
    assert "0" in liked(read_tables(f"customer_id,order_id,sku\n{regulars}0,g1,a\n0,g1,b\n"))


def test_rows_before_a_login_go_by_the_visitors_id():
    log = "user_id,anonymous_id,item\n,v1,a\nann,v1,b\n,v2,c\n"
    assert liked(read_tables(log)) == {"ann": {"a": 1, "b": 1}, "v2": {"c": 1}}
    assert liked(read_tables(log, visitor_column="")) == {"ann": {"b": 1}}


def test_likely_fees_are_pointed_out():
    log = "user,sku,description\nu,POST,POSTAGE\nu,B,Bank Charges\nu,1,POSTE FRANCE CUSHION\nu,2,Coffee\n"
    log += "u,3,Adjustment Day (2011)\n"
    (line,) = [line for line in said(read_tables(log)).splitlines() if "fees" in line]
    assert set(re.findall(r"[:,] (\w+) \(", line)) == {"POST", "B"}


def test_a_customer_0_with_far_more_orders_than_any_other_is_guests():
    log = "customer_id,order_id,sku\n7,1,a\n7,1,b\n7,1,c\n0,2,a\n0,3,b\n0,4,a\n"
    assert set(liked(read_tables(log))) == {"7", "guest:2", "guest:3", "guest:4"}


def test_a_busy_user_0_stays_where_nothing_would_tell_guests_apart():
    def users(rows):
        return set(liked(read_tables([("user", "item"), (1, 0), (1, 1), *((0, at) for at in range(rows))])))

    assert (users(15), users(60)) == ({"0", "1"}, {"1"})


@pytest.mark.parametrize(
    ("log", "users"),
    [
        (
            "Order Number,Customer User Id,Email (Billing),SKU\n1,5,a@x.test,a\n2,,b@x.test,b\n",
            {"5", "guest:2"},
        ),
        ("order_id,customer_id,customer_unique_id,product_id\n1,x,ann,a\n2,y,ann,b\n", {"ann"}),
        ("domain_userid,user_id,ti_sku\nd1,,a\nd2,ann,b\n", {"d1", "ann"}),
    ],
)
def test_other_spellings_of_a_customer(log, users):
    assert set(liked(read_tables(log))) == users
