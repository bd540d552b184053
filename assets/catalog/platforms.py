"""The platforms: what differs from one card image to another, whatever board it runs on."""

import re
from pathlib import Path
from typing import Literal

from assets.catalog.loading import Catalogue
from assets.core.links import archive_name
from assets.files.tomlfile import Table, read_toml

DEFAULT_PLATFORM = "avnet-2.0"
# The release of Vitis-AI whose models and compilers `zoo build` uses.
ZOO_RELEASE = "2.0"


class ClipArchive(Table, frozen=True):
    """A .tar.gz of clips or pictures that the image needs and lacks."""

    url: str
    # Where it is unpacked, and a pattern that matches there once it has been.
    folder: str
    holds: str

    @property
    def name(self) -> str:
        return archive_name(self.url)


class Platform(Table, frozen=True, kw_only=True):
    """The defaults are those of Avnet's images. A path may begin with ~ for `home`."""

    id: str
    # Of Vitis-AI.
    release: str
    # Its version, such as 22.04. Such a board is its owner's machine, and may have no DPU yet.
    ubuntu: str = ""
    init: Literal["sysvinit", "systemd"] = "sysvinit"
    ssh_server: Literal["openssh", "dropbear"] = "openssh"
    home: str = "/home/root"
    vart: str = "~/Vitis-AI/demo/VART"
    samples: str = "~/Vitis-AI/demo/Vitis-AI-Library/samples"
    models: str = "/usr/share/vitis_ai_library/models"
    # DPU-PYNQ's notebooks, beside which its models lie.
    notebooks: str = "/root/jupyter_notebooks/pynq-dpu"
    display_service: str = "xserver-nodm"
    optimize_script: str = "~/dpu_sw_optimize/zynqmp/zynqmp_dpu_optimize.sh"
    optimizes_at_boot: bool = False
    # The only kinds of clip that the image can decode. Empty if it plays all the usual ones.
    clip_endings: tuple[str, ...] = ()
    clips: tuple[ClipArchive, ...] = ()

    @property
    def tag(self) -> str:
        """What follows the @ in the id of a board that has several images."""
        return "ubuntu" if self.ubuntu else self.release

    @property
    def title(self) -> str:
        return f"Ubuntu {self.ubuntu}" if self.ubuntu else f"Vitis-AI {self.release}"

    def locate(self, path: str) -> str:
        """Replaces a leading {vart}, {samples} or {notebooks} with that folder."""
        first, slash, rest = path.partition("/")
        folders = {"{vart}": self.vart, "{samples}": self.samples, "{notebooks}": self.notebooks}
        return folders.get(first, first) + slash + rest

    def expand(self, path: str) -> str:
        """Does as `locate`, and replaces a leading ~ too."""
        return re.sub("^~(?=/|$)", lambda _: self.home, self.locate(path))

    def plays(self, clip: str) -> bool:
        return not self.clip_endings or clip.lower().endswith(self.clip_endings)

    @property
    def restart_display(self) -> str:
        """The command that restarts the X server, for advice to the user."""
        if self.init == "systemd":
            return f"systemctl restart {self.display_service}"
        return f"/etc/init.d/{self.display_service} restart"


class _PlatformFile(Table, frozen=True):
    format: int = 1
    platforms: tuple[Platform, ...] = ()


def _read_platforms(paths: list[Path]) -> dict[str, Platform]:
    files = (read_toml(path, _PlatformFile) for path in paths)
    return {platform.id: platform for file in files for platform in file.platforms}


PLATFORMS = Catalogue("platforms.toml", _read_platforms)


def platforms() -> dict[str, Platform]:
    return PLATFORMS.entries()


def default_platform() -> Platform:
    return platforms()[DEFAULT_PLATFORM]
