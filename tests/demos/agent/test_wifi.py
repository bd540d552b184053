"""What is left on a card of a Wi-Fi key that was replaced or forgotten."""

import pytest

from demos.agent.tasks.wifi import Wifi


@pytest.mark.parametrize("change", [Wifi.forget, lambda wifi: wifi.store("psk=new")])
def test_the_old_key_is_overwritten(tmp_path, change):
    (tmp_path / "home").mkdir()
    wifi = Wifi(str(tmp_path), "/home")
    wifi.store("psk=old")
    with (tmp_path / "home/wpa_supplicant.conf").open("rb") as old:
        change(wifi)
        assert old.read() == bytes(7)
