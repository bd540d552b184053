"""A QEMU machine that boots from an SD card. Its only network is one port on loopback."""

import json
import os
import re
import socket
import subprocess
import time

from assets.catalog.boards import platform_of
from demos.sim.system.programs.board import RAM
from tests.system.debian import tree_for

PATIENCE = 900


def eventually(condition, timeout=PATIENCE):
    deadline = time.monotonic() + timeout
    while (began := time.monotonic()) < deadline:
        if value := condition():
            return value
        # A look over SSH takes the guest's one processor from what is being waited for.
        time.sleep(max(1, time.monotonic() - began))
    raise AssertionError("the condition never held")


class Guest:
    def __init__(self, folder, model, card, key):
        tree, is_ubuntu = tree_for(model), platform_of(model).ubuntu
        # With `key`, tests get in as the first. The second has the password.
        self._observer, self._account = "ubuntu" if is_ubuntu else "observer", model.user
        root = "LABEL=writable" if is_ubuntu else "/dev/mmcblk0p2"
        self.folder, self._key = folder, key
        self._log = folder / "console.log"
        ours, theirs = socket.socketpair()
        options = {
            # Nested KVM is often offered and then hangs, so the processor is always emulated.
            "-machine": "q35,accel=tcg,sata=off,smbus=off,i8042=off",
            "-m": "1024",
            "-display": "none",
            "-vga": "std",
            "-kernel": next(tree.glob("boot/vmlinuz-*")),
            "-initrd": next(tree.glob("boot/initrd.img-*")),
            "-append": f"root={root} rootwait console=ttyS0,115200 net.ifnames=0"
            " fsck.mode=skip mitigations=off cryptomgr.notests no_timer_check"
            # Drivers that no test uses, and that each boot would wait for.
            " modprobe.blacklist=kvm_amd,powernow_k8,acpi_cpufreq,pcspkr,lpc_ich",
            "-drive": f"if=none,id=sd,format=raw,file={card}",
            "-nic": "user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:0-:22",
            "-serial": "chardev:console",
            "-mon": "qmp,mode=control",
        }
        command = ["qemu-system-x86_64", "-nodefaults"]
        command += ["-chardev", f"pty,id=console,logfile={self._log}"]
        command += ["-chardev", f"socket,id=qmp,fd={theirs.fileno()}"]
        command += [str(word) for option in options.items() for word in option]
        # A KR260's card is behind a USB reader.
        slot = ["usb-storage,drive=sd"] if is_ubuntu else ["sdhci-pci", "sd-card,drive=sd"]
        for device in ("qemu-xhci", *slot, "i6300esb", "virtio-rng-pci"):
            command += ["-device", device]
        self.process = subprocess.Popen(command, pass_fds=[theirs.fileno()])
        theirs.close()
        self._monitor = ours.makefile("rw")
        self.qmp("qmp_capabilities")
        terminals = {device["label"]: device["filename"] for device in self.qmp("query-chardev")}
        self.serial = terminals["console"].removeprefix("pty:")
        self.port = re.search(r"127\.0\.0\.1\s+(\d+)", self.monitor("info usernet"))[1]
        self.ssh = f"ssh://{model.user}@127.0.0.1:{self.port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def qmp(self, command, **arguments):
        print(
            json.dumps({"execute": command, "arguments": arguments}), file=self._monitor, flush=True
        )
        for reply in map(json.loads, self._monitor):
            assert "error" not in reply, reply
            if "return" in reply:
                return reply["return"]
        raise AssertionError("QEMU has ended")

    def monitor(self, line):
        return self.qmp("human-monitor-command", **{"command-line": line})

    def forward_to(self, address):
        """Returns a port on loopback that leads to SSH at that address of the guest's."""
        self.monitor(f"hostfwd_add tcp:127.0.0.1:0-{address}:22")
        rows = map(str.split, self.monitor("info usernet").splitlines())
        return next(row[3] for row in rows if address in row and "HOST_FORWARD" in row[0])

    def console(self):
        assert self.process.poll() is None or "Power down" in self._log.read_text(errors="replace")
        return self._log.read_text(errors="replace")

    def boots(self):
        return self.console().count("Linux version")

    def await_login(self, boots):
        """Until that boot has reached its login prompt."""
        eventually(lambda: "login:" in "".join(self.console().split("Linux version")[boots:]))

    def power_cut(self):
        """What the guest has not written to the card is lost. Returns the new boot's number."""
        boot = self.boots() + 1
        self.qmp("system_reset")
        try:
            eventually(lambda: self.boots() >= boot, timeout=80)
        except AssertionError:
            # Not dpudeck's doing, though it would go on to fail as if it were.
            raise AssertionError(
                f"QEMU did not restart: {self.monitor('info registers')}"
            ) from None
        return boot

    def screen_size(self):
        """As the emulated graphics card has it."""
        picture = self.folder / "screen.ppm"
        self.qmp("screendump", filename=str(picture))
        return "x".join(word.decode() for word in picture.read_bytes()[:20].split()[1:3])

    def stays_lit(self):
        settings = self.sh("DISPLAY=:0 xset q")
        return "timeout:  0 " in settings and "DPMS is Enabled" not in settings

    def _ssh(self, *options):
        """OpenSSH's own client, so that what it sees does not depend on dpudeck."""
        options += ("StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null")
        quicker = ("KexAlgorithms=curve25519-sha256", "LogLevel=ERROR", "ServerAliveInterval=60")
        command = ["ssh", "-F/dev/null", f"-i{self._key}", f"-p{self.port}"]
        return command + [f"-o{option}" for option in options + quicker]

    def start(self, script, stdin=subprocess.DEVNULL):
        pipe = subprocess.PIPE
        command = [*self._ssh("BatchMode=yes"), f"{self._observer}@127.0.0.1", script]
        return subprocess.Popen(command, stdin=stdin, stdout=pipe, stderr=pipe, text=True)

    def takes_password(self, password):
        """Whether OpenSSH's own client gets in with it."""
        answer = self.folder / "askpass"
        answer.write_text('#!/bin/sh\necho "$ANSWER"\n')
        answer.chmod(0o700)
        env = {"SSH_ASKPASS": str(answer), "SSH_ASKPASS_REQUIRE": "force", "ANSWER": password}
        options = ("PubkeyAuthentication=no", "NumberOfPasswordPrompts=1")
        command = [*self._ssh(*options), f"{self._account}@127.0.0.1", "true"]
        done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)
        assert done.returncode == 0 or "Permission denied" in done.stderr, done.stderr
        return done.returncode == 0

    def sh(self, script, stdin=subprocess.DEVNULL):
        child = self.start(script, stdin)
        out, err = child.communicate(timeout=PATIENCE)
        assert child.returncode == 0, f"{script}: {out}{err}"
        return out.strip()

    def put(self, file, path):
        with file.open("rb") as source:
            self.sh(f"cat >{path}", source)

    def runs(self):
        """The stand-ins' own record of what has worked since this boot."""
        return list(map(json.loads, self.sh(f"cat {RAM}/runs.jsonl || true").splitlines()))

    def demos(self):
        return re.findall(r"(?m)^python3 -S \./(\S+)", self.sh("ps -eo args"))
