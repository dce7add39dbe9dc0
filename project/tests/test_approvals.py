from concurrent.futures import ThreadPoolExecutor

import pytest

from conftest import ROLES, Shop
from shop.service.settings import MAX_TOOL_CALLS


def ask_for_refund(shop, name="kim", text="Refund A1001"):
    thread = shop.thread(name)
    return thread, *shop.say(name, thread, text).json()["approvals"]


def test_a_manager_approves_a_customers_refund(shop):
    thread, approval = ask_for_refund(shop)
    assert shop.queue() == [approval] and shop.refunds() == []
    assert (approval["question"], approval["asked_by"]) == ("Refund 9.00 EUR for A1001?", "kim")
    decided = shop.decide("maria", approval).json()
    assert decided == {"results": ["Refunded 9.00 EUR for A1001."], "still_waiting": []}
    assert shop.refunds() == [("A1001", 900, "maria")] and shop.queue() == []
    assert "Refunded" in shop.history("kim", thread)[-1]


def test_a_declined_refund_stays_declined(shop):
    thread, approval = ask_for_refund(shop)
    assert shop.decide("maria", approval, False).is_success
    assert shop.decide("noor", approval).status_code == 409 and shop.refunds() == []
    assert shop.say("kim", thread, "Thanks").is_success


def test_nobody_decides_their_own_request(shop):
    _, approval = ask_for_refund(shop, "maria")
    assert shop.queue("maria") == [] and shop.decide("maria", approval).status_code == 403
    assert shop.decide("noor", approval).is_success
    assert shop.refunds() == [("A1001", 900, "noor")]


@pytest.mark.parametrize(
    ("name", "body", "status"),
    [
        ("nobody", {"approved": True}, 401),
        ("kim", {"approved": True}, 403),
        ("omar", {"approved": False}, 403),
        ("maria", {"approved": "yes"}, 422),
        ("maria", {"approved": 1}, 422),
        ("maria", {"approved": True, "cents": 1}, 422),
        ("maria", {}, 422),
    ],
)
def test_a_refused_decision_changes_nothing(shop, name, body, status):
    _, approval = ask_for_refund(shop)
    before = shop.everything()
    assert shop.call(name, "POST", f"/approvals/{approval['id']}", body).status_code == status
    assert shop.everything() == before and shop.queue() == [approval]


def test_customers_cannot_see_the_queue(shop):
    assert shop.call("kim", "GET", "/approvals").status_code == 403


@pytest.mark.parametrize("route", ["messages", "stream"])
def test_a_new_message_does_not_end_a_pause(shop, route):
    thread, approval = ask_for_refund(shop)
    assert shop.call("kim", "POST", f"{thread}/{route}", {"text": "Hello?"}).status_code == 409
    assert shop.queue() == [approval]


def test_many_clicks_decide_one_approval_once(shop):
    _, first, second = ask_for_refund(shop, text="Refund A1001 and A1003")
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: shop.decide("maria", first), range(8)))
    assert sorted(each.status_code for each in answers) == [200] + [409] * 7
    assert shop.refunds() == [("A1001", 900, "maria")] and shop.queue() == [second]
    assert shop.decide("noor", second).json()["results"] == ["Refunded 19.90 EUR for A1003."]


def test_one_message_cannot_flood_the_queue(shop):
    ask_for_refund(shop, text="Refund " + "A1003 " * 50)
    assert len(shop.queue()) == MAX_TOOL_CALLS


def test_an_order_that_has_changed_is_asked_about_again(shop):
    _, approval = ask_for_refund(shop)
    shop.sql("UPDATE orders SET cents = 90000")
    (again,) = shop.decide("maria", approval).json()["still_waiting"]
    assert again["question"] == "Refund 900.00 EUR for A1001?" and shop.refunds() == []
    assert shop.decide("maria", approval).status_code == 409


def test_the_decider_learns_the_result_even_if_the_model_is_down(shop, model):
    (_, approval), model.down = ask_for_refund(shop), True
    assert shop.decide("maria", approval).json()["results"] == ["Refunded 9.00 EUR for A1001."]


@pytest.mark.parametrize(("role", "refunds"), [("customer", 1), ("guest", 0)])
def test_a_pause_outlives_a_restart_and_runs_with_the_askers_role(start, tmp_path, role, refunds):
    with start() as client:
        ask_for_refund(Shop(client, tmp_path))
    with start(ROLES | {"kim": role}) as client:
        shop = Shop(client, tmp_path)
        assert shop.decide("maria", *shop.queue()).is_success
        assert len(shop.refunds()) == refunds
