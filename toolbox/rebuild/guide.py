"""What a rebuilt image still lacks, and the commands that add it."""

from shlex import quote

from toolbox.rebuild.steps import SourceTree

DOWNLOADS = "https://www.xilinx.com/bin/public/openDownload?filename="
MEDIA = (
    ("vitis_ai_runtime_r2.0.0_image_video.tar.gz", "VART"),
    ("vitis_ai_library_r2.0.0_images.tar.gz", "Vitis-AI-Library"),
    ("vitis_ai_library_r2.0.0_video.tar.gz", "Vitis-AI-Library"),
)


def next_steps(tree: SourceTree) -> list[str]:
    """Returns lines of shell, with the explanations as comments."""
    board = "root@$BOARD"
    return [
        "# The new image has no samples or models. Boot it, then from this computer:",
        "BOARD=ADDRESS_OF_THE_BOARD",
        f"cd {quote(str(tree.vitis_ai))}",
        "# 1. The runtime, and the DPU optimize script",
        f"scp -r setup/mpsoc dsa/DPU-TRD/app/dpu_sw_optimize.tar.gz {board}:",
        f"ssh {board} tar -xzf dpu_sw_optimize.tar.gz",
        f"ssh {board} 'cd mpsoc/VART && bash target_vart_setup.sh'",
        "# 2. The samples, with their pictures and clips",
        f"ssh {board} mkdir -p Vitis-AI/demo",
        f"scp -r demo/VART demo/Vitis-AI-Library {board}:Vitis-AI/demo",
        *(
            f"curl -fL '{DOWNLOADS}{name}' | ssh {board} tar -xzf - -C Vitis-AI/demo/{folder}"
            for name, folder in MEDIA
        ),
        "# Each sample that you want is compiled on the board",
        f"ssh {board} 'cd Vitis-AI/demo/Vitis-AI-Library/samples/facedetect && bash build.sh'",
        "# 3. The models that those samples use",
        f"dpudeck zoo build densebox_640_360 --arch {quote(str(tree.arch))}",
        f"dpudeck zoo install densebox_640_360 --board ssh://{board}",
        "# 4. See what is still missing",
        f"dpudeck doctor --board ssh://{board}",
    ]
