"""Makes cases of two real networks: ddddocr's YOLOX (MIT) and timm's ResNet-18 (Apache-2.0).

A case is a folder with `model.onnx`, whose ends are a DPU's, `pictures/`, and `case.json`. What is
`expected` comes from the network as its makers run it, in floats.
"""

import json
import sys
from importlib.util import find_spec
from pathlib import Path

import ddddocr
import numpy
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from PIL import Image, ImageDraw, ImageFont, ImageOps
from safetensors.numpy import load_file

# Box, object and class of each grid, before any sigmoid.
YOLOX_HEADS = {52: ("794", "795", "785"), 26: ("820", "821", "811"), 13: ("846", "847", "837")}


def save(folder, nodes, weights, about, pictures):
    def ends(*tensors):
        return [helper.make_tensor_value_info(n, TensorProto.FLOAT, dims) for n, dims in tensors]

    outputs = ends(*((each["name"], each["shape"]) for each in about["outputs"]))
    graph = helper.make_graph(nodes, "case", ends(("nhwc", about["input_shape"])), outputs, weights)
    (folder / "pictures").mkdir(parents=True)
    opsets = [helper.make_opsetid("", 11)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=7), folder / "model.onnx")
    for name, picture in pictures.items():
        picture.save(folder / "pictures" / name)
    (folder / "case.json").write_text(json.dumps(about))


def lettered(size, letters, height):
    picture = Image.new("RGB", size, "#e8e2d0")
    font, pen = ImageFont.load_default(height), ImageDraw.Draw(picture)
    for n, letter in enumerate(letters):
        along = (n + 0.6) / (len(letters) + 0.2)
        across = 0.35 + 0.3 * (n % 2)
        x, y = (along, across) if size[0] > size[1] else (across, along)
        ink = ("#a01010", "#102080", "#106020")[n % 3]
        pen.text((x * size[0], y * size[1]), letter, ink, font, anchor="mm", stroke_width=2)
    return picture


def yolox(folder):
    model = onnx.load(Path(ddddocr.__file__).with_name("common_det.onnx"))
    first = helper.make_node("Transpose", ["nhwc"], [model.graph.input[0].name], perm=[0, 3, 1, 2])
    nodes, outputs = [first, *model.graph.node], []
    for (grid, parts), fix_point in zip(YOLOX_HEADS.items(), (4, 4, 3), strict=True):
        nodes.append(helper.make_node("Concat", parts, [f"joined{grid}"], axis=1))
        nodes.append(
            helper.make_node("Transpose", [f"joined{grid}"], [f"head{grid}"], perm=[0, 2, 3, 1])
        )
        outputs.append({"name": f"head{grid}", "shape": [1, grid, grid, 6], "fix_point": fix_point})
    pictures = {
        "wide.png": lettered((640, 240), "K7B4", 80),
        "tall.png": lettered((240, 480), "X4K", 70),
        "large.png": lettered((800, 450), "4KB7", 120),
    }
    about = {"family": "yolox", "input_shape": [1, 416, 416, 3], "input_fix_point": -1}
    about |= {"outputs": outputs, "labels": ["character"], "expected": {}}
    reader = ddddocr.DdddOcr(det=True, ocr=False, show_ad=False)
    save(folder, nodes, model.graph.initializer, about, pictures)
    for name in pictures:
        boxes = reader.detection((folder / "pictures" / name).read_bytes())
        about["expected"][name] = [{"class": 0, "box": box} for box in boxes]
    (folder / "case.json").write_text(json.dumps(about))


def resnet(folder):
    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    nodes = []

    def add(kind, *inputs, **attributes):
        nodes.append(helper.make_node(kind, inputs, [f"n{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def layer(x, conv, norm, stride):
        pads = [weights[f"{conv}.weight"].shape[-1] // 2] * 4
        x = add("Conv", x, f"{conv}.weight", strides=[stride] * 2, pads=pads)
        parts = ("weight", "bias", "running_mean", "running_var")
        return add("BatchNormalization", x, *(f"{norm}.{part}" for part in parts))

    x = add("Relu", layer(add("Transpose", "nhwc", perm=[0, 3, 1, 2]), "conv1", "bn1", 2))
    x = add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{stage}.{n}" for stage in range(1, 5) for n in range(2)):
        stride = 2 if f"{block}.downsample.0.weight" in weights else 1
        y = add("Relu", layer(x, f"{block}.conv1", f"{block}.bn1", stride))
        y = layer(y, f"{block}.conv2", f"{block}.bn2", 1)
        if stride == 2:
            x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = add("Relu", add("Add", x, y))
    logits = add(
        "Gemm", add("Flatten", add("GlobalAveragePool", x)), "fc.weight", "fc.bias", transB=1
    )
    used = [numpy_helper.from_array(it, name) for name, it in weights.items() if it.ndim]
    photos = Path(find_spec("skimage").origin).with_name("data")
    names = "chelsea.png", "coffee.png", "motorcycle_left.png"
    pictures = {name: Image.open(photos / name).convert("RGB") for name in names}
    about = {"family": "classifier", "input_shape": [1, 224, 224, 3], "input_fix_point": 5}
    about |= {"outputs": [{"name": logits, "shape": [1, 1000], "fix_point": 3}], "expected": {}}
    save(folder, nodes, used, about, pictures)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    for name, picture in pictures.items():
        pixels = numpy.asarray(ImageOps.fit(picture, (224, 224))) / 255
        scaled = (pixels - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        scores = session.run(None, {"nhwc": scaled[None].astype(numpy.float32)})[0]
        about["expected"][name] = [{"class": int(scores.argmax())}]
    (folder / "case.json").write_text(json.dumps(about))


if __name__ == "__main__":
    for make in (yolox, resnet):
        make(Path(sys.argv[1], make.__name__))
