"""Which camera a demo gets."""

from types import SimpleNamespace

import pytest

from demos.agent.playlist import VideoSource
from tests.demos.agent.fakes import entry


@pytest.mark.parametrize(
    ("wanted", "present", "picked"),
    [
        ("3", ["0", "02", "023"], ["clip", "clip", "3"]),
        ("0", ["0", "", "2", "02"], ["0", "clip", "2", "2"]),
        ("2", ["02", "0", "04"], ["2", "clip", "4"]),
        ("any", ["", "2", "0"], ["clip", "2", "0"]),
    ],
)
def test_only_a_camera_that_was_seen_is_followed_to_a_new_number(wanted, present, picked):
    source = VideoSource(SimpleNamespace(cameras=map(list, present).__next__))
    assert [source.pick(entry("a", camera=wanted, clip="clip")) for _ in present] == picked
