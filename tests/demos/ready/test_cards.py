"""Who each card becomes, and the password's hash."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assets.catalog.boards import board_model
from assets.core.errors import DeckError
from demos.link.saved import Book, SavedBoard
from demos.ready.cards import PlannedCard, check_model, choose_cards
from demos.ready.contents import hash_password
from demos.ready.wishes import Label, Wishes
from demos.show.file import Role, ShowFile
from tests.rig.fixtures import tool
from tests.support import need

KNOWN = Book(
    boards=[SavedBoard("Old one", "ssh://192.0.2.9", "uz7ev"), SavedBoard("board-1", "/dev/ttyX")]
)


def show_at(*addresses):
    return ShowFile(boards=tuple(Role(address=at, demos=("facedetect",)) for at in addresses))


@pytest.mark.parametrize(
    ("name", "model", "hostname"),
    [
        ("Left Table", "u96v2", "left-table"),
        ("Süd_2!", "u96v2", "sud-2"),
        ("左", "u96v2", "board-e5b7a6"),
        ("left", "zcu104", "left-zcu104"),
        ("ZCU104 b", "zcu104", "zcu104-b"),
    ],
)
def test_a_name_becomes_a_hostname(name, model, hostname):
    assert PlannedCard(name).hostname(board_model(model)) == hostname


def test_roles_give_names_and_addresses():
    show = show_at("left", "192.0.2.21", "mid.local", "192.168.2.1", "sim:u96v2")
    cards = choose_cards(Wishes(), show, 5, KNOWN)
    assert [(card.name, card.ip, card.address(board_model("u96v2"))) for card in cards] == [
        ("left", "", "ssh://left.local"),
        ("board-2", "192.0.2.21/24", "ssh://192.0.2.21"),
        ("board-3", "", "ssh://mid.local"),
        ("board-4", "", "ssh://192.168.2.1"),
        ("board-5", "", "ssh://board-5.local"),
    ]
    (picked,) = choose_cards(
        Wishes(names=("B",), ips=("192.0.2.7/28",)), show_at("a", "b"), 1, KNOWN
    )
    assert (picked.name, picked.ip) == ("b", "192.0.2.7/28")


@pytest.mark.parametrize(
    ("saved", "count", "names"),
    [
        ("a", 1, "b"),
        ("b", 2, "ac"),
        ("ba", 2, "bc"),
        ("abc", 1, "a"),
        ("bca", 1, "b"),
        ("cab", 3, "abc"),
    ],
)
def test_cards_take_the_roles_with_no_board_and_then_the_oldest(saved, count, names):
    known = Book(boards=[SavedBoard(name, f"ssh://{name}.local") for name in saved])
    cards = choose_cards(Wishes(), show_at("a", "b", "c"), count, known)
    assert [card.name for card in cards] == list(names)


def test_a_board_saved_with_no_role_holds_the_one_at_its_fixed_address():
    known = Book(boards=[SavedBoard("board-1", "ssh://192.0.2.21")])
    (card,) = choose_cards(Wishes(), show_at("192.0.2.21", "192.0.2.22"), 1, known)
    assert (card.name, card.ip) == ("board-2", "192.0.2.22/24")


def test_a_board_that_is_saved_again_keeps_its_role_and_its_age():
    show = show_at("ssh://192.0.2.21", "ssh://192.0.2.22")
    known = Book()
    for number, role in enumerate(show.boards):
        known.add(SavedBoard(f"board-{number}", role.address, id=str(number), role=role.label))
        known.add(SavedBoard("renamed", "/dev/ttyUSB1", id="0"))
        (card,) = choose_cards(Wishes(), show, 1, known)
        assert card.ip == ("192.0.2.22/24", "192.0.2.21/24")[number]


@pytest.mark.parametrize(
    ("wishes", "show", "kind"),
    [
        ({"names": ("a",)}, None, "usage"),
        ({}, show_at("only"), "usage"),
        ({"names": ("a", "A")}, None, "name-clash"),
        ({"names": ("a b", "a-b")}, None, "name-clash"),
        ({"names": ("a", "old-one")}, None, "name-clash"),
        ({"names": ("a", "192.0.2.1")}, None, "bad-name"),
        ({"names": ("a", "c")}, show_at("a", "b"), "unknown-role"),
        ({"ips": ("192.0.2.5/24", "192.0.2.5/16")}, None, "address-clash"),
        ({"ips": ("dhcp", "192.0.2.9/24")}, None, "address-clash"),
        ({"ips": ("dhcp", "192.0.2.6/24")}, show_at("a", "192.0.2.5"), "address-clash"),
        *(
            ({"ips": ("dhcp", ip)}, None, "bad-ip")
            for ip in ("192.0.2.5", "192.0.2.0/24", "127.0.0.2/8", "::1/64", "1.2.3.4/24; id", "")
        ),
    ],
)
def test_two_cards_are_refused(wishes, show, kind):
    with pytest.raises(DeckError) as caught:
        choose_cards(Wishes(**wishes), show, 2, KNOWN)
    assert caught.value.kind == kind


@pytest.mark.parametrize("address", ["sim:uz7ev", "old one", "uz7ev-evcc-base-2021-2.local"])
def test_a_role_for_another_model_is_refused(address):
    (card,) = choose_cards(Wishes(), show_at(address), 1, KNOWN)
    check_model(card, board_model("uz7ev"), KNOWN)
    with pytest.raises(DeckError, match="meant for the UltraZed-EV"):
        check_model(card, board_model("u96v2"), KNOWN)


@pytest.mark.slow
@settings(max_examples=10)
@given(st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=60))
def test_the_hash_is_openssls(password):
    need("openssl")
    salt = (hashed := hash_password(password)).split("$")[2]
    assert hashed == tool("openssl", "passwd", "-6", "-salt", salt, "-stdin", stdin=password)


def test_a_label_names_each_demo_once():
    label = Label("left", "left", None, "1", ["a", "b", "a"], [], "kv260")
    assert label.row() == ("left", "left", "no address yet", "kv260", "a, b")


MIXED = ShowFile(
    boards=tuple(
        Role(name=name, address=address, model=model, demos=("facedetect",))
        for name, address, model in (
            ("Left", "192.0.2.21", "zcu104"),
            ("Right", "right", "kv260"),
            ("Old", "old", "kv260@2.5"),
        )
    )
)


@pytest.mark.parametrize(
    ("image", "suited"),
    [("kv260", ["Right"]), ("kv260@2.5", ["Right", "Old"]), ("zcu104", ["Left"])],
)
def test_an_image_goes_only_to_the_roles_of_its_model(image, suited):
    model = board_model(image)
    assert [
        it.role.name for it in choose_cards(Wishes(), MIXED, len(suited), KNOWN, model)
    ] == suited
    for card in choose_cards(Wishes(), MIXED, 3, KNOWN, model):
        if card.role.name not in suited:
            with pytest.raises(DeckError, match=f"'{card.role.name}' is meant for"):
                check_model(card, model, KNOWN)


def test_a_spare_takes_no_name_and_no_address_that_is_in_use():
    known = Book(boards=[SavedBoard("Left", "ssh://192.0.2.21"), SavedBoard("left spare", "COM3")])
    cards = choose_cards(Wishes(spare=True, names=("left", "Left")), MIXED, 2, known)
    assert [(card.name, card.address(board_model("zcu104"))) for card in cards] == [
        (f"Left spare {n}", f"ssh://left-spare-{n}-zcu104.local") for n in (2, 3)
    ]
    with pytest.raises(DeckError, match="name of the role"):
        choose_cards(Wishes(spare=True), MIXED, 1, known)
