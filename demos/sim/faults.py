"""The faults that a simulated board can have, by name."""

from collections.abc import Iterable

from assets.core.errors import Misuse
from assets.core.text import suggestion
from demos.sim.system.faults import FAULTS

# These hold until they are cleared. Those of the boot and the login act at the next one.
CONDITIONS = {
    "unpowered": "The board starts with its power off.",
    "wrong-switch": "The boot switch is set wrongly, so the console stays silent.",
    "slow-countdown": "U-Boot counts down for 4 s. Any byte stops the boot.",
    "stuck-uboot": "The next boot stops at the ZynqMP> prompt.",
    "slow-boot": "The boot takes about 20 s, with long silences.",
    "old-qspi": "Ubuntu: the boot firmware is from 2020, and the kernel stalls.",
    "boot-panic": "The kernel finds no root filesystem and panics.",
    "wifi-hang": "The boot waits for wlan0 without end, before any login.",
    "password-login": "The console asks for a user name and a password.",
    "changed-password": "The image's password is refused. The run's password works on both links.",
    "expired-password": "The console's login demands a new password first.",
    "scrambled-username": "The first user name of each boot arrives garbled.",
    "press-enter": "The console waits for Enter before it starts a login.",
    "buried-prompt": "Late boot messages follow the login or shell prompt.",
    "slow-resize": "resize swallows input for its full 3 s, unless it gets its answer.",
    "late-x-noise": "X writes over the console 2 s after the prompt, not at once.",
    "bracketed-paste": "bash wraps its prompt in bracketed-paste escapes.",
    "narrow-terminal": "There is no resize, so long lines wrap at 80 columns as they echo.",
    "zero-rows": "There is no resize, and the terminal's size is 0 by 0.",
    "kernel-lines": "Kernel lines cut into output, until dmesg silences the console.",
    "kernel-flood": "Kernel lines cut into output, whatever the console's level.",
    "false-prompts": "Lines that end like a shell or U-Boot prompt turn up in output.",
    "lost-bytes": "One byte in 2000 is lost, in each direction.",
    "lost-silencing": "The next dmesg typed at the console loses a letter.",
    "overrun": "The board takes 3200 bytes a second. A burst 512 bytes ahead of that is cut.",
    "one-byte-reads": "The console's output arrives one byte at a time.",
    "port-busy": "Another program holds the serial port's lock.",
    "port-denied": "Only root may open the serial port, as when dialout is missing.",
    "unplugged": "The serial cable is out.",
    "network-down": "SSH connections fall silent and new ones are refused.",
    "late-sshd": "The SSH server starts 5 s after the console's prompt.",
    "cloned-card": "The host keys are those of every other board with this fault.",
}
# These find the shell as someone left it. Given at the start, they are there from the first boot.
LEFTOVERS = {
    "half-typed": "Someone left an open quote on the console's command line.",
    "busy-console": "Someone left a program running on the console.",
    "xoff": "A stray Ctrl+S has stopped the console's output.",
}
# These happen once. Given at the start, they strike 3 s after the first use of either link.
EVENTS = {
    "kernel-line": "One kernel line is written to the console.",
    "logout": "The console's shell dies, and getty starts another.",
    "unplug": "The serial cable is pulled, and is back under the same path 2 s later.",
    "ssh-drop": "Every SSH connection is reset.",
    "ssh-stall": "Every SSH connection falls silent. New ones work.",
    "new-host-key": "The SSH host keys are replaced.",
    "reflashed": "The board starts again from a freshly written card.",
    "reboot": "The board reboots in good order.",
    "reset": "The board resets without warning.",
    "power-cut": "The power fails for 1 s. An Ultra96 then waits for its button.",
    "kernel-hang": "Everything freezes without a word, until a reset.",
    "panic": "The kernel panics. Everything freezes, unless kernel.panic asks for a reboot.",
}
MACHINE_FAULTS = {**CONDITIONS, **LEFTOVERS, **EVENTS}


def all_faults() -> dict[str, str]:
    return {**MACHINE_FAULTS, **FAULTS}


def check_faults(names: Iterable[str]) -> list[str]:
    """Returns the names as the table spells them."""
    known = all_faults()
    spelled = [name.strip().lower().replace("_", "-") for name in names]
    for name in spelled:
        if name not in known:
            fix = f"{suggestion(name, known)}'dpudeck sim --list-faults' names them all."
            raise Misuse("unknown-fault", f"There is no fault '{name}'.", fix)
    return spelled
