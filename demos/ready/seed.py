"""The cloud-init seed of an Ubuntu card: its name, account, key, password and network."""

import json

from assets.files.on_card import IN_SEED
from demos.agent.tasks.lockdown import SUDO_RULE, SUDOERS

# Those of a desktop's first user, with the two that own the display's devices.
_GROUPS = [
    "adm",
    "audio",
    "cdrom",
    "dialout",
    "dip",
    "netdev",
    "plugdev",
    "render",
    "sudo",
    "video",
]
# NetworkManager takes a fixed address down when DHCP times out, and this value means never.
_PATIENT_DHCP = {"ipv4.dhcp-timeout": str(2**31 - 1)}


def user_data(hostname: str, account: str, key: str, password_hash: str | None) -> str:
    """With no hash, it is the text that stays on the card after the first boot."""
    user = {"name": account, "shell": "/bin/bash", "groups": _GROUPS, "lock_passwd": False}
    passwords: dict[str, object] = {"expire": False}
    if password_hash:
        # The first is set before sshd starts. The second follows any that the image's own
        # configuration sets.
        user["hashed_passwd"] = password_hash
        passwords["users"] = [{"name": account, "password": password_hash, "type": "hash"}]
    fields = {
        "hostname": hostname,
        "users": [{**user, "ssh_authorized_keys": [key]}],
        "chpasswd": passwords,
        "ssh_pwauth": True,
        "write_files": [
            {"path": SUDOERS, "content": SUDO_RULE.format(account), "permissions": "0440"}
        ],
        # The host keys are in /etc/ssh already. In a seed, cloud-init would make copies of them.
        "ssh_deletekeys": False,
        "ssh_genkeytypes": ["ed25519"],
    }
    return f"#cloud-config\n{_as_yaml(fields)}"


def seed_files(user_text: str, hostname: str, board_id: str, ip: str) -> dict[str, bytes]:
    # A KR260 has two ports, and this takes whichever has a cable.
    wired: dict[str, object] = {"match": {"name": "e*"}, "dhcp4": True, "dhcp6": True}
    if ip:
        wired |= {"addresses": [ip], "networkmanager": {"passthrough": _PATIENT_DHCP}}
    network = {"version": 2, "renderer": "NetworkManager", "ethernets": {"wired": wired}}
    # Only a new instance-id makes cloud-init set up a backup's system again.
    instance = {"instance-id": f"dpudeck-{board_id}", "local-hostname": hostname}
    return {
        IN_SEED: user_text.encode(),
        "meta-data": _as_yaml(instance).encode(),
        "network-config": _as_yaml(network).encode(),
    }


def _as_yaml(fields: object) -> str:
    """JSON is YAML too, and quotes a name such as `no` or `010`."""
    return f"{json.dumps(fields, indent=2)}\n"
