"""Addresses, frames and the other text that comes from people and boards."""

import shlex
import subprocess
from types import SimpleNamespace

import pytest
import serialx
from hypothesis import given, settings
from hypothesis import strategies as st

from assets.core.errors import Misuse
from demos.agent.protocol import seal, unseal
from demos.board import pmic
from demos.board.facts import parse_query
from demos.board.network import supplicant_file
from demos.doctor.bundle import redact
from demos.link import discovery, frames
from demos.link.address import Address, parse_address
from demos.link.prompts import Queries
from demos.link.ssh import CIPHERS, HOST_KEYS, KEY_EXCHANGES, MACS
from demos.link.ssh_sessions import AS_ACCOUNT, script_line


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (" SSH://Root@Board.local:22/ ", "ssh://Root@board.local"),
        ("ssh://[::1]:2222", "ssh://[::1]:2222"),
        ("root@10.0.0.5", "ssh://root@10.0.0.5"),
        ("10.0.0.5:2200", "ssh://10.0.0.5:2200"),
        ("socket://localhost:4000", "socket://localhost:4000"),
        ("/dev/ttyUSB1", "/dev/ttyUSB1"),
        ("COM3", "COM3"),
        ("petalinux@/dev/ttyUSB1", "petalinux@/dev/ttyUSB1"),
        ("ubuntu@com12", "ubuntu@com12"),
        ("socket://ubuntu@localhost:4000", "socket://ubuntu@localhost:4000"),
        ("SIM:uz7ev", "sim:uz7ev"),
        ("left table", "None"),
    ],
)
def test_an_address_as_people_type_it(typed, meant):
    assert str(parse_address(typed)) == meant


@pytest.mark.parametrize(
    "typed",
    ["ssh://", "socket://host", "ssh://h:99999", "http://h", "ssh://root:hunter2@h", "ssh://a#@h"],
)
def test_a_wrong_address_is_refused_without_repeating_it(typed):
    with pytest.raises(Misuse) as error:
        parse_address(typed)
    assert "hunter2" not in error.value.message + error.value.fix


USERS = st.just("") | st.from_regex(r"[a-z][a-z0-9_.-]{0,8}", fullmatch=True)
HOSTS = st.ip_addresses().map(str) | st.from_regex(r"[a-z0-9]{1,9}(\.[a-z]{1,9})?", fullmatch=True)
DEVICES = st.from_regex(r"/dev/[\w:./-]{1,20}|COM[0-9]{1,3}", fullmatch=True)
SOUND_ADDRESSES = st.one_of(
    st.builds(Address, st.sampled_from(["ssh", "socket"]), HOSTS, st.integers(1, 65535), USERS),
    st.builds(Address, st.just("ssh"), HOSTS, st.just(22), USERS),
    st.builds(Address, st.just("device"), DEVICES, st.just(0), USERS),
    st.sampled_from([Address("sim", "kv260"), Address("sim", "zcu102@2.5")]),
)


@given(SOUND_ADDRESSES, st.sampled_from(["", "ssh://", "socket://", "sim:", "root@"]), st.text())
def test_any_address_is_refused_or_reads_back_the_same(sound, scheme, rest):
    assert parse_address(str(sound)) == sound
    try:
        address = parse_address(scheme + rest)
    except Misuse:
        return
    if address is None:
        assert "://" not in scheme + rest and scheme != "sim:"
    else:
        assert parse_address(str(address)) == address


def through_bash(*lines):
    script = "\n".join([frames.NAME + frames.BODY, *lines])
    return subprocess.run(["bash", "--posix"], input=script, capture_output=True, text=True).stdout


@pytest.mark.slow
@settings(max_examples=25)
@given(st.binary(max_size=300), st.data())
def test_real_bash_runs_a_sound_request_once_and_a_damaged_one_never(data, draw):
    packed = frames.pack("cat; echo $$", data)
    line = frames.request("c0ffee", 0, len(packed), 0, 1000, packed)
    first, again = frames.replies(through_bash(line, line))
    status, output = frames.unpack(first.data)
    assert (status, output[: len(data)], again) == (0, data, first)
    lost = draw.draw(st.integers(len(frames.NAME) + 10, len(line) - 1))
    assert through_bash(line[:lost] + line[lost + 1 :]) == "{no}\n"


def test_no_end_of_a_typed_line_runs(tmp_path):
    (tmp_path / "rc").write_text("command_not_found_handle() { touch ran; }")
    line = frames.typed("touch ran;touch ran||touch ran").lstrip(b"\x15 ").replace(b"\r", b"\n")

    def runs(keys):
        subprocess.run(
            ["bash", "--rcfile", "rc", "-i"], input=keys, cwd=tmp_path, start_new_session=True
        )
        return (tmp_path / "ran").exists()

    assert not runs(b"".join(line[cut:] for cut in range(1, len(line))))
    assert runs(line)


@settings(max_examples=25)
@given(st.binary(max_size=60).filter(lambda data: 0 not in data), st.integers(1, 20))
def test_a_script_reaches_a_real_shell_unchanged_or_not_at_all(data, cut):
    def output(keys):
        return subprocess.run(AS_ACCOUNT, shell=True, input=keys, capture_output=True).stdout

    line = script_line(f"printf %s {shlex.quote(data.decode(errors='surrogateescape'))}; cat")
    assert output(b"\x1b[50;200R" + line + b"input").partition(b"\n")[2] == data + b"input"
    assert output(line[:-cut]).partition(b"\n")[2] == b""


@given(
    st.lists(st.sampled_from([b"\x1b[6n", b"\x1b[c", b"\x1b[0m", b"\x1b", b"x"])), st.integers(1, 9)
)
def test_each_query_is_answered_once_however_it_is_cut(parts, step):
    text, queries = b"".join(parts), Queries()
    answers = b"".join(queries.answers(text[at : at + step]) for at in range(0, len(text), step))
    assert (answers.count(b"R"), answers.count(b"c")) == (text.count(b"n"), text.count(b"c"))


@given(st.integers(0, 44), st.text(st.characters(exclude_characters="\n")))
def test_a_reply_survives_a_kernel_line_but_not_a_lost_byte(at, words):
    fields = "c0ffee,12,20,0,aGVsbG8gd29ybGQ9MAo="
    reply = f"{{{fields},{frames.checksum(fields)}}}"
    cut = f"{reply[:at]}[  281.833992] {words}\r\n{reply[at:]}"
    assert [frames.unpack(found.data) for found in frames.replies(cut)] == [(0, b"hello world")]
    assert frames.replies(reply[:at] + reply[at + 1 :]) == []


@given(st.dictionaries(st.text(), st.text() | st.integers()), st.text())
def test_a_sealed_line_reads_back_and_noise_does_not(value, noise):
    assert unseal(seal(value)) == value
    assert unseal(f"00000000 {noise}") is None


@given(st.lists(st.sampled_from(["@df\n", "@heat\n", "1 2 3\n", "0x002A : 0x3", "9%"]) | st.text()))
def test_no_answer_from_a_board_breaks_a_reader(parts):
    text = "".join(parts)
    assert parse_query(text) is None
    assert pmic.judge(text).state == "unknown"


def test_the_wifi_key_is_the_one_of_the_standard_and_names_stay_data():
    # IEEE 802.11i, test vector 1.
    key = b"psk=f42c6fc52df0ebef9ebb4b90b38a5f902e83fe1b135a70e23aed762e9710a12e"
    assert key in supplicant_file("IEEE", "password")
    assert b"ssid=2227240a7d\n" in supplicant_file("\"'$\n}", "")
    with pytest.raises(Misuse, match="8 to 63"):
        supplicant_file("IEEE", "short")


def test_secrets_are_taken_out_of_a_bundle():
    text = 'psk="abc def"\nPassword: x1\nhttp://me:x2@host/a?token=x3 y\nsaid hunter22 twice'
    clean = redact(text, ["hunter22"])
    assert not any(secret in clean for secret in ("abc", "x1", "x2", "x3", "hunter22"))
    assert "twice" in clean


def test_no_algorithm_list_is_too_long_for_old_dropbear():
    # asyncssh adds two marker names to the key exchanges.
    assert max(map(len, (KEY_EXCHANGES, HOST_KEYS, CIPHERS, MACS))) + 2 <= 20


def test_the_console_is_found_and_the_jtag_port_is_never_chosen(tmp_path, monkeypatch):
    def port(name, bridge, interface):
        vid, pid = bridge
        (path := tmp_path / name).touch()
        fields = {"vid": vid, "pid": pid, "interface_num": interface, "product": None}
        return SimpleNamespace(resolved_device=str(path), **fields)

    pod, cp2105 = (0x403, 0x6010), (0x10C4, 0xEA70)
    plugged = [port("a", pod, 0), port("b", pod, 1), port("c", cp2105, 0), port("d", cp2105, 1)]
    monkeypatch.setattr(serialx, "list_serial_ports", lambda: plugged)
    for model, ports in (("u96v2", ["b"]), ("uz3eg", ["d", "c"])):
        tried = [port for port in discovery.serial_ports() if port.role in ("console", "other")]
        assert [port.device[-1] for port in tried if model in port.models] == ports


@pytest.mark.parametrize(
    ("vid", "pid", "roles"),
    [
        (0x10C4, 0xEA71, ["console", "other", "other", "other"]),
        (0x0403, 0x6011, ["jtag", "console", "other", "other"]),
    ],
)
def test_the_console_of_a_four_port_bridge_is_known_by_its_interface(vid, pid, roles, monkeypatch):
    ports = [
        SimpleNamespace(resolved_device=f"port{n}", vid=vid, pid=pid, interface_num=n, product="")
        for n in range(4)
    ]
    monkeypatch.setattr("serialx.list_serial_ports", lambda: ports)
    found = {port.device: port.role for port in discovery.serial_ports()}
    assert [found[f"port{n}"] for n in range(4)] == roles
