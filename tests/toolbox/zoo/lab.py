"""A scratch world: stand-in programs, local repositories, and a zoo served on loopback."""

import functools
import hashlib
import io
import os
import shutil
import subprocess
import tarfile
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import yaml

from demos.sim.system.xmodel import OneOperator, build_xmodel
from tests.support import dpudeck

STANDINS = Path(__file__).with_name("standins")
# The only real programs on the PATH, so that no test can reach a real container engine.
REAL = "bash sh git make cat chown cp grep ls md5sum mkdir mv rm setsid sleep touch"
XILINX = "vivado v++ xsct petalinux-create petalinux-config petalinux-build petalinux-package"
MPSOC = "zcu102 & zcu104 & kv260"
CAFFE = {"quantized/deploy.prototxt": "layers", "quantized/deploy.caffemodel": "weights"}
FACES = "cf_faces_wider_320_320_0.5G_2.0"
B2304, B4096 = 0x1000020F6014405, 0x1000020F6014407
MODELS = "vitis_ai_library/models"


def xmodel(fingerprint, target="", device="DPU"):
    return build_xmodel(fingerprint, target, [OneOperator(device)])


class Lab:
    """The stand-ins log to `calls`, and fail or wait while a flag file exists."""

    def __init__(self, folder):
        self.folder = folder
        self.bin = folder / "bin"
        self.bin.mkdir(parents=True)
        for name in REAL.split():
            (self.bin / name).symlink_to(shutil.which(name))
        for name in XILINX.split():
            (self.bin / name).symlink_to(STANDINS / "xilinx/tool")
        (self.bin / "docker").symlink_to(STANDINS / "docker")
        (folder / "calls").touch()

    @property
    def environment(self):
        return {
            "PATH": str(self.bin),
            "LAB": str(self.folder),
            "STANDINS": str(STANDINS),
            **dict.fromkeys(("XILINX_VIVADO", "XILINX_VITIS", "PETALINUX"), str(self.folder)),
            "PETALINUX_VER": "2021.2",
        }

    def compiling_xmodels(self):
        for fingerprint in (B2304, B4096):
            (self.folder / hex(fingerprint)).write_bytes(xmodel(fingerprint))
        return self

    def flag(self, name):
        (self.folder / name).touch()

    def clear(self, name):
        (self.folder / name).unlink()

    def calls(self, start=""):
        lines = (self.folder / "calls").read_text().splitlines()
        return [line.removeprefix(start) for line in lines if line.startswith(start)]


def repository(path, refs):
    """`refs` maps each branch, or tags/NAME, to its files. HEAD is the last branch."""
    script = ""
    for ref, files in refs.items():
        full = f"refs/{ref}" if ref.startswith("tags/") else f"refs/heads/{ref}"
        script += f"commit {full}\ncommitter Test <test@example.org> 0 +0000\ndata 0\n"
        for name, text in files.items():
            script += f"M 644 inline {name}\ndata {len(text.encode())}\n{text}\n"
    subprocess.run(["git", "init", "-q", "--bare", "-b", list(refs)[-1], path], check=True)
    subprocess.run(["git", "-C", path, "config", "uploadpack.allowFilter", "true"], check=True)
    subprocess.run(["git", "-C", path, "fast-import", "--quiet"], input=script.encode(), check=True)


def zip_of(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def tar_of(files):
    """A value that is a Path becomes a symbolic link to it."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, Path):
                member.type, member.linkname, content = tarfile.SYMTYPE, str(content), ""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content.encode()))
    return data.getvalue()


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.path = "/" + self.path.partition("?filename=")[2]
        self.server.asked.append(self.path[1:])
        super().do_GET()

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    """Serves the archives of the models that `add` writes into `repo`."""

    def __init__(self, folder):
        self.files, self.repo, self.asked = folder / "files", folder / "model-list", []
        self.output = folder / "out put"
        self.files.mkdir(parents=True)
        super().__init__(("127.0.0.1", 0), functools.partial(_Handler, directory=self.files))
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def entry(self, name, board, file, data):
        (self.files / file).write_bytes(data)
        return {
            "name": name,
            "type": "float & quantized" if board == "GPU" else "xmodel",
            "board": board,
            "download link": f"http://127.0.0.1:{self.server_port}/openDownload?filename={file}",
            "checksum": hashlib.md5(data).hexdigest(),
        }

    def add(self, name=FACES, networks=("faces",), inputs=CAFFE, *, top=None, extras=(), **keys):
        top = f"{name}/" if top is None else top
        source = zip_of({top + path: text for path, text in inputs.items()})
        files = [self.entry(name, "GPU", f"{name}.zip", source)]
        for network in networks:
            prebuilt = {
                f"{network}/{network}.prototxt": "model {\n  model_type : DENSE_BOX\n}\n",
                f"{network}/{network}.xmodel": "for another DPU",
                **dict(extras),
            }
            file = f"{network}-zcu102_zcu104_kv260-r2.0.0.tar.gz"
            files.append(self.entry(network, MPSOC, file, tar_of(prebuilt)))
        files.append(self.entry("other", "vck190", "other-vck190-r2.0.0.tar.gz", b"unused"))
        tree = {"description": "A test model.", "float ops": "0.5G", "task": "face detection"}
        tree |= {key.replace("_", " "): value for key, value in keys.items()}
        self.write(name, {**tree, "framework": "caffe", "version": 2.0, "files": files})
        return name

    def read(self, name):
        return yaml.safe_load((self.repo / name / "model.yaml").read_text())

    def write(self, name, tree):
        os.makedirs(self.repo / name, exist_ok=True)
        (self.repo / name / "model.yaml").write_text(yaml.safe_dump(tree, sort_keys=False))

    def build_words(self, *words, arch="u96v2"):
        return ["zoo", "build", *words, "--repo", self.repo, "--arch", arch, "-o", self.output]

    def build(self, *words, arch="u96v2"):
        return dpudeck(*self.build_words(*words, arch=arch), "--accept-licence", "--json")

    def built(self, path):
        return (self.output / MODELS / path).read_text()


def states(run, field="models"):
    return {each["name"]: each["state"] for each in run.result[field]}
