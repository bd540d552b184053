import codecs
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assets.files.paths import cache_dir, config_dir
from tests.support import dpudeck
from tests.toolbox.zoo.lab import FACES, repository
from toolbox.zoo.listing import MODEL_LIST, parse_gops, read_model, recipe_files


def listed(site, *words):
    run = dpudeck("zoo", "list", "--repo", site.repo, *words, "--json")
    return {model["name"]: model for model in run.result["models"]}


def model(site, name=FACES):
    return read_model(site.repo / name / "model.yaml", recipe_files())


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--task", "DETECTION"], [FACES, "dk_cars"]),
        (["--framework", "Darknet"], ["dk_cars"]),
        (["--framework", "tensorflow"], ["tf_unknown"]),
        (["--max-gops", "700M"], [FACES, "tf2_words"]),
        (["--buildable", "--max-gops", "1"], [FACES]),
        (["yolo", "CARS"], ["dk_cars"]),
    ],
)
def test_filters(site, words, expected):
    site.add()
    site.add("dk_cars", ["yolo_tiny"], task="Detection", float_ops="34G")
    site.add("tf2_words", [], task="sentiment", float_ops="2.7M")
    site.add("tf_unknown", task="other", float_ops="?", description="")
    assert list(listed(site, *words)) == expected


def test_each_unusable_model_has_its_reason_and_leaves_the_rest_alone(site):
    site.add()
    site.add("pt_cloud", [])
    site.add("onnx_new")
    site.add("pt_pair", ["first", "second"])
    for name, field, value in (("cf_name", "name", "../up"), ("cf_sum", "checksum", "a" * 33)):
        tree = site.read(site.add(name))
        tree["files"][1][field] = value
        site.write(name, tree)
    (site.repo / site.add("cf_torn") / "model.yaml").write_text("task: a\nfiles: [\n")
    reasons = {name: each["reason"] for name, each in listed(site).items()}
    assert reasons == {
        FACES: None,
        "cf_name": "the name '../up' needs to be letters, digits and _.+- only",
        "cf_sum": "model.yaml has no valid MD5 for faces",
        "cf_torn": "model.yaml is not valid YAML at line 3",
        "onnx_new": "no compiler in models.toml has this name's prefix",
        "pt_cloud": "Xilinx publishes no build for Zynq UltraScale+",
        "pt_pair": "it has several networks, and models.toml does not say where they are",
    }
    assert "x pt_cloud cannot be built: Xilinx" in dpudeck("zoo", "list", "--repo", site.repo).out


def test_a_model_in_parts_costs_their_sum(site):
    tree = site.read(site.add())
    del tree["float ops"]
    site.write(FACES, {**tree, "float ops 1": "112G", "float ops 2": "560M"})
    assert model(site).gops == 112.56


def test_a_sum_of_digits_alone_stays_text(site):
    path = site.repo / site.add() / "model.yaml"
    path.write_text(path.read_text().replace(model(site).build.source.md5, "01234567" * 4))
    assert model(site).build.source.md5 == "01234567" * 4


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(site, encoding):
    path, clean = site.repo / site.add() / "model.yaml", model(site)
    path.write_bytes(codecs.encode(path.read_text().replace("\n", "\r\n\r\n"), encoding))
    assert model(site) == clean


@given(st.text("abf ilesk:-[]{}&*!\n'\"0", max_size=60))
def test_any_text_gives_a_model_with_a_reason(tmp_path, text):
    (tmp_path / "model.yaml").write_text(f"files:{text}")
    assert read_model(tmp_path / "model.yaml", recipe_files()).why_not


@given(st.integers(0, 10**6), st.sampled_from([("M", 1e-3), ("G", 1), (" GOPs", 1), ("", 1)]))
def test_costs(hundredths, unit):
    assert parse_gops(f"{hundredths / 100}{unit[0]}") == pytest.approx(hundredths / 100 * unit[1])


def test_the_users_recipe_wins(site):
    site.add("pt_resnet50_imagenet")
    assert model(site, "pt_resnet50_imagenet").build.networks[0].inputs == {"-x": "qat/*int.xmodel"}
    config_dir().mkdir(parents=True)
    (config_dir() / "models.toml").write_text('[[models]]\nmatch = "pt_res*"\ninput = "a.xmodel"')
    assert model(site, "pt_resnet50_imagenet").build.networks[0].inputs == {"-x": "a.xmodel"}


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        (["--repo", "nowhere"], 2, "is not a folder"),
        (["--repo", Path(__file__).parent], 3, "holds no NAME/model.yaml"),
        (["--framework", "cafe"], 2, "Did you mean 'caffe'?"),
        (["--max-gops", "1,5"], 2, "'1,5' is not a cost"),
    ],
)
def test_mistakes(site, words, status, text):
    site.add()
    run = dpudeck("zoo", "list", *words, env={"DPUDECK_ZOO": str(site.repo)})
    assert (run.status, text in run.err) == (status, True)


@pytest.mark.slow
def test_it_makes_a_sparse_clone_once(site, hub, lab):
    clone = cache_dir() / "zoo/Vitis-AI"
    assert "git clone --branch 2.0" in dpudeck("zoo", "list", "--dry-run").out
    assert dpudeck("zoo", "list", "--json").result["error"]["kind"] == "clone-failed"
    assert not list(clone.parent.glob("Vitis-AI*"))

    files = {
        f"{MODEL_LIST}/{FACES}/model.yaml": (site.repo / site.add() / "model.yaml").read_text(),
        "setup/docker/dockerfiles/PROMPT.txt": "terms",
        "demo/large.bin": "not wanted",
    }
    repository(hub / "Xilinx/Vitis-AI", {"2.0": files, "master": {}})
    assert FACES in dpudeck("zoo", "list").out
    assert not (clone / "demo").exists()

    hub.rename(hub.with_name("offline"))
    asked = dpudeck("zoo", "build", "faces", "--arch", "u96v2").err
    assert str(clone / "setup/docker/dockerfiles/PROMPT.txt") in asked
    assert FACES in dpudeck("zoo", "list", "--repo", clone).out
