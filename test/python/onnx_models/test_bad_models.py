"""Models that we cannot run, and files that are damaged or are not ONNX."""

import json
import zipfile

import numpy as np
import pytest

import headrace as hr
from onnx_helpers import model_of, normal, onnx

PARTLY_KNOWN = """
g (float[2] x, bool c) => (float[2] good, float[2] after, float[2] odd, float[2] nested)
        <float[2] declared> {
    good = Relu(x)
    untyped = com.example.First(x)
    blocked = Neg(untyped)
    declared = com.example.Second(blocked)
    after = Abs(declared)
    odd = Tanh <sharpness = 2.0> (x)
    nested = If(c) <then_branch = t () => (float[2] a) { a = Third(blocked) },
                    else_branch = e () => (float[2] b) { b = Neg(x) }>
}"""


def test_all_that_we_lack_is_named_and_fails_only_a_run_that_needs_it():
    graph = hr.load(model_of(PARTLY_KNOWN))
    assert graph.unsupported_ops == [
        "ai.onnx.Tanh (attribute sharpness)",
        "ai.onnx.Third",
        "com.example.First",
        "com.example.Second",
    ]
    session = hr.Session(graph)
    assert session.run("good", {"x": [1.0, -1.0]}).tolist() == [1, 0]
    assert session.run("after", {"declared": [1.0, -1.0]}).tolist() == [1, 1]
    for fetch, cause in [("after", "com.example.Second"), ("odd", "attribute sharpness")]:
        with pytest.raises(hr.UnimplementedError, match=cause):
            session.run(fetch, {"x": [1.0, -1.0]})


@pytest.mark.parametrize(
    ("text", "opset", "cause"),
    [
        ("y = Neg(nothing)", 18, "'nothing'"),
        ("y = Neg(z) z = Neg(y)", 18, "cycle"),
        ("y = Neg(x) y = Abs(x)", 18, "duplicate name"),
        ("y = Concat(x, x)", 18, "'axis' is missing"),
        ('y = Softmax <axis = "last"> (x)', 18, "STRING, but must be INT"),
        ("y = Add(x)", 18, "takes 2 inputs"),
        ("y = Neg(x)", 6, "convert_version"),
        ("y = Neg(x)", 99, "from 7 to 29"),
    ],
)
def test_a_malformed_model_is_refused_with_the_cause(text, opset, cause):
    with pytest.raises(hr.Error, match=cause):
        hr.load(model_of(f"g (float[2] x) => (float[2] y) {{ {text} }}", opset))


def function(name, body):
    return (
        f'<domain: "local", opset_import: ["" : 18, "local" : 1]> {name} (a) => (b) {{ {body} }}\n'
    )


def test_functions_cannot_ask_for_any_number_of_nodes():
    main = "g (float[2] x) => (float[2] y) { y = local.F0(x) }\n"
    with pytest.raises(hr.ResourceExhaustedError, match="recursive"):
        hr.load(model_of(main + function("F0", "b = local.F0(a)")))
    doubling = [
        function(f"F{i}", f"t = local.F{i + 1}(a) b = local.F{i + 1}(t)") for i in range(40)
    ]
    with pytest.raises(hr.ResourceExhaustedError, match="more nodes"):
        hr.load(model_of(main + "".join(doubling) + function("F40", "b = Neg(a)")))


def test_every_cut_of_a_file_is_refused(root, tmp_path):
    whole = (root / "examples/block.onnx").read_bytes()
    graph_end = whole.rindex(onnx.load_from_string(whole).opset_import[0].SerializeToString())
    for length in range(0, graph_end, 997):
        (tmp_path / "cut.onnx").write_bytes(whole[:length])
        with pytest.raises(hr.InvalidArgumentError, match="cut off"):
            hr.load(tmp_path / "cut.onnx")


@pytest.fixture
def external(tmp_path):
    """Writes model/m.onnx, whose four weights are where the arguments say, and loads it."""
    (tmp_path / "model").mkdir()
    for path in ("model/w.bin", "secret.bin"):
        np.arange(6, dtype=np.float32).tofile(tmp_path / path)

    def load(**entries):
        model = model_of("g () => (float[4] y) { y = Neg(w) }", w=normal(4))
        tensor = model.graph.initializer[0]
        tensor.ClearField("raw_data")
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in entries.items():
            tensor.external_data.add(key=key, value=str(value))
        (tmp_path / "model/m.onnx").write_bytes(model.SerializeToString())
        return hr.load(tmp_path / "model/m.onnx")

    return load


def test_external_data_is_read_from_its_offset(external, tmp_path):
    (tmp_path / "model/alias.bin").symlink_to("w.bin")
    graph = external(location="./alias.bin", offset=8, length=16)
    assert hr.Session(graph).run("y").tolist() == [-2, -3, -4, -5]
    with pytest.raises(hr.InvalidArgumentError, match="by its path"):
        hr.load((tmp_path / "model/m.onnx").read_bytes())


def test_saving_spares_the_weights_of_a_loaded_model(external, tmp_path):
    (tmp_path / "link.pb").symlink_to(tmp_path / "model/w.bin")
    graph = external(location="w.bin")
    with pytest.raises(hr.InvalidArgumentError, match="would destroy the weights of"):
        graph.save(tmp_path / "link.pb")


def test_external_data_may_be_linked_as_in_a_download_cache(external, tmp_path):
    external(location="w.bin")
    (tmp_path / "snapshot").mkdir()
    for name in ("m.onnx", "w.bin"):
        (tmp_path / "snapshot" / name).symlink_to(tmp_path / "model" / name)
    assert hr.Session(hr.load(tmp_path / "snapshot/m.onnx")).run("y").sum() == -6


def test_external_data_cannot_leave_the_folder_or_its_file(external, tmp_path):
    (tmp_path / "model/link.bin").symlink_to(tmp_path / "secret.bin")
    (tmp_path / "model/up").symlink_to(tmp_path)
    for entries, cause in [
        ({"location": "../secret.bin"}, "inside the model's folder"),
        ({"location": tmp_path / "secret.bin"}, "inside the model's folder"),
        ({"location": "link.bin"}, "leads out"),
        ({"location": "up/secret.bin"}, "leads out"),
        ({"location": "."}, "not a regular file"),
        ({"location": "gone.bin"}, "gone.bin"),
        ({"location": "w.bin", "offset": 12}, "too few"),
        ({"location": "w.bin", "offset": 2**64 - 4}, "too few"),
        ({"location": "w.bin", "offset": -4}, "no number"),
        ({"location": "w.bin", "length": 24}, "takes 16 bytes"),
        ({}, "names no file"),
    ]:
        with pytest.raises(hr.Error, match=cause):
            external(**entries)


def test_other_kinds_of_model_get_the_line_that_converts_them(tmp_path):
    header = json.dumps({"w": {"dtype": "F32", "shape": [0], "data_offsets": [0, 0]}}).encode()
    (tmp_path / "m.safetensors").write_bytes(len(header).to_bytes(8, "little") + header)
    (tmp_path / "m.tflite").write_bytes(b"\x1c\0\0\0TFL3" + bytes(32))
    (tmp_path / "m.h5").write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(32))
    (tmp_path / "m.onnx").write_text("version https://git-lfs.github.com/spec/v1\n")
    for name, member in [("m.keras", "metadata.json"), ("m.pt", "m/data.pkl")]:
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr(member, "{}")
    advice = {
        "m.safetensors": "optimum-cli export onnx",
        "m.tflite": "tf2onnx.convert --tflite",
        "m.h5": "load_model",
        "m.keras": "load_model",
        "m.pt": "torch.onnx.export",
        "m.onnx": "git lfs pull",
    }
    for name, line in advice.items():
        with pytest.raises(hr.UnimplementedError, match=line):
            hr.load(tmp_path / name)
