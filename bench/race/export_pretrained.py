"""Writes pretrained models as ONNX files, each with named sets of realistic inputs.

A model's folder holds `model.onnx` and one `<row>.npz` for each set, keyed by input name.
It needs conda-forge's pytorch-cpu and torchvision, and requirements/torch.txt.
"""

import argparse
import os
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

# The libraries read these as they are imported.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
# The kernels.py beside this script would hide a package of that name, which transformers imports.
if Path(sys.path[0]) == Path(__file__).resolve().parent:
    del sys.path[0]

import huggingface_hub
import numpy as np
import onnxruntime
import timm
import torch
import transformers

Feeds = dict[str, Any]
Rows = dict[str, Feeds]

SEED = 2015
# Named, so that a newer exporter does not change which ops the tests meet.
OPSET = 20
# Of an output's largest magnitude.
TOLERANCE = 1e-3
SAMPLE_RATE = 16_000
SENTENCES = (
    "The old mill stands where the river bends, a mile below the last houses of the village.",
    "A narrow channel leaves the weir and carries the water along the hillside to the wheel.",
    "Every morning the miller walks its whole length and clears the leaves from the grating.",
    "In a dry summer there is barely enough water to turn one pair of stones for an hour.",
    "After the autumn rains he has to open the sluice, or the cellar would flood by nightfall.",
    "Farmers bring wheat, barley and rye, and they wait in the yard to talk about prices.",
    "His daughter keeps the accounts in a green ledger that once belonged to her grandmother.",
    "Last year an engineer came from the city to ask whether the wheel could drive a generator.",
    "She measured the fall, timed a floating stick, and filled three pages with figures.",
    "Her answer was twelve kilowatts in winter, which is enough for the school and the bakery.",
    "The council argued for months about the cost, the fish, and who would pay for repairs.",
    "In the end they voted to try it, provided that the mill still ground flour on Saturdays.",
    "The new gears arrived in March, packed in straw, on a truck too wide for the bridge.",
    "Half of the village turned out to carry them over the footpath, one crate at a time.",
    "When the lamps in the classroom first came on, the children ran outside to watch the wheel.",
    "Nobody has complained since, although the heron has moved to a quieter pool upstream.",
)


def _text(start: int, count: int = len(SENTENCES)) -> str:
    """Each member of a batch starts at another sentence, so that mixing them up shows."""
    return " ".join((SENTENCES[start:] + SENTENCES[:start])[:count])


def _images(random: np.random.Generator, batch: int, size: int) -> Any:
    """Values in [0, 1], with most energy at low frequencies as in a photograph."""

    def octave(cells: int) -> Any:
        coarse = torch.from_numpy(random.standard_normal((batch, 3, cells, cells), np.float32))
        return torch.nn.functional.interpolate(coarse, (size, size), mode="bicubic") / cells

    return torch.sigmoid(3 * sum(octave(cells) for cells in (3, 6, 12, 24, 48)))


def _voice(random: np.random.Generator, seconds: int) -> Any:
    """Harmonics of a gliding pitch, in bursts as long as syllables, over faint noise."""
    time = np.arange(seconds * SAMPLE_RATE) / SAMPLE_RATE
    pitch = random.uniform(100, 220) * (1 + 0.2 * np.sin(random.uniform(1, 4) * time))
    phase = 2 * np.pi * np.cumsum(pitch) / SAMPLE_RATE
    tone = sum(np.sin(k * phase) * random.uniform(0.3, 1) / k for k in range(1, 25))
    bursts = np.maximum(np.sin(2 * np.pi * random.uniform(2, 4) * time), 0)
    return (0.2 * tone * bursts + 0.003 * random.standard_normal(time.size)).astype(np.float32)


def _session(path: Path) -> Any:
    return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])


def _export(
    model: Any,
    forward: Callable[..., list[Any]],
    rows: Rows,
    example: Feeds,
    axes: list[dict[int, Any]],
    outputs: list[str],
    path: Path,
) -> None:
    """No open axis of `example` may be 0 or 1 long: the exporter would fix it at that."""

    class Flat(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *inputs: Any) -> list[Any]:
            return forward(*inputs)

    torch.onnx.export(
        Flat().eval(),
        tuple(map(torch.from_numpy, example.values())),
        path,
        input_names=list(example),
        output_names=outputs,
        dynamic_shapes=(tuple(axes),),
        opset_version=OPSET,
        dynamo=True,
        verbose=False,
    )
    # A trace can bake in a branch that holds only for the example's shapes.
    session = _session(path)
    for row, feeds in rows.items():
        expected = forward(*map(torch.from_numpy, feeds.values()))
        for name, got, want in zip(outputs, session.run(outputs, feeds), expected, strict=True):
            limit = TOLERANCE * float(want.abs().max())
            np.testing.assert_allclose(got, want.numpy(), 0, limit, err_msg=f"{row}: {name}")


def _minilm(file: str, path: Path) -> Rows:
    repository = "Xenova/all-MiniLM-L6-v2"
    shutil.copyfile(huggingface_hub.hf_hub_download(repository, file), path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)

    def encode(texts: list[str], length: int) -> Feeds:
        tokens = tokenizer(texts, max_length=length, padding="max_length", truncation=True)
        return {name: np.array(ids, np.int64) for name, ids in tokens.items()}

    return {
        "1x19": encode([_text(0)], 19),
        "1x256": encode([_text(0)], 256),
        "16x64": encode([_text(start, 1 + start % 4) for start in range(16)], 64),
    }


def _resnet18(path: Path) -> Rows:
    model = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    mean, std = (torch.tensor(model.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    random = np.random.default_rng(SEED)
    rows = {
        f"{batch}x{size}": {"pixel_values": ((_images(random, batch, size) - mean) / std).numpy()}
        for batch, size in ((1, 224), (16, 224), (2, 160))
    }
    axes = [{0: "batch", 2: "height", 3: "width"}]
    _export(model, lambda x: [model(x)], rows, rows["2x160"], axes, ["logits"], path)
    return rows


def _whisper_encoder(path: Path) -> Rows:
    repository = "openai/whisper-tiny"
    model = transformers.WhisperModel.from_pretrained(repository, dtype=torch.float32).encoder
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(repository)
    random = np.random.default_rng(SEED)

    def log_mel(batch: int) -> Feeds:
        signals = [_voice(random, 30) for _ in range(batch)]
        return dict(extractor(signals, sampling_rate=SAMPLE_RATE, return_tensors="np"))

    def forward(features: Any) -> list[Any]:
        return [model(features).last_hidden_state]

    rows = {f"{batch}x30s": log_mel(batch) for batch in (1, 2)}
    # The position embeddings fix the length at 30 seconds.
    _export(model, forward, rows, rows["2x30s"], [{0: "batch"}], ["last_hidden_state"], path)
    return rows


def _language_model(repository: str, path: Path) -> Rows:
    # Eager attention has no branch on the number of new tokens: one graph prefills and decodes.
    model = transformers.AutoModelForCausalLM.from_pretrained(
        repository, dtype=torch.float32, attn_implementation="eager"
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    layers = range(model.config.num_hidden_layers)
    slots = [f"{layer}.{part}" for layer in layers for part in ("key", "value")]

    def forward(ids: Any, mask: Any, positions: Any, *past: Any) -> list[Any]:
        cache = transformers.DynamicCache(config=model.config)
        for layer, (key, value) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(key, value, layer)
        logits = model(
            ids, attention_mask=mask, position_ids=positions, past_key_values=cache, use_cache=True
        ).logits
        return [logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))]

    def step(batch: int, past: int, new: int) -> Feeds:
        total = past + new
        ids = torch.tensor([tokenizer(_text(i)).input_ids[:total] for i in range(batch)])
        mask, positions = torch.ones_like(ids), torch.arange(total).repeat(batch, 1)
        # Attention is causal, so the start of this cache is what a prefill of `past` leaves.
        _, *cache = forward(ids, mask, positions)
        feeds = {
            "input_ids": ids[:, past:],
            "attention_mask": mask,
            "position_ids": positions[:, past:],
        }
        for slot, tensor in zip(slots, cache, strict=True):
            feeds[f"past_key_values.{slot}"] = tensor[:, :, :past]
        return {name: tensor.numpy().copy() for name, tensor in feeds.items()}

    rows = {
        "decode_1x19": step(1, 19, 1),
        "decode_1x256": step(1, 256, 1),
        "decode_16x19": step(16, 19, 1),
        "prefill_1x128": step(1, 0, 128),
    }
    tokens = {0: "batch", 1: "sequence"}
    axes = [tokens, {0: "batch", 1: "total"}, tokens, *[{0: "batch", 2: "past"}] * len(slots)]
    outputs = ["logits", *(f"present.{slot}" for slot in slots)]
    _export(model, forward, rows, step(2, 7, 5), axes, outputs, path)
    return rows


# Each writes its model to the path and returns the rows.
MODELS: dict[str, Callable[[Path], Rows]] = {
    "minilm": partial(_minilm, "onnx/model.onnx"),
    "minilm_int8": partial(_minilm, "onnx/model_quantized.onnx"),
    "resnet18": _resnet18,
    "whisper_encoder": _whisper_encoder,
    "distilgpt2": partial(_language_model, "distilbert/distilgpt2"),
    "smollm2": partial(_language_model, "HuggingFaceTB/SmolLM2-135M-Instruct"),
}


def export(name: str, output: Path) -> None:
    folder = output / name
    if (folder / "model.onnx").exists():
        print(f"{name}: already in {folder}")
        return
    # The folder gets its name last, so an interrupted run leaves none that looks complete.
    unfinished = output / f".{name}.unfinished"
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    with torch.no_grad():
        rows = MODELS[name](unfinished / "model.onnx")
    session = _session(unfinished / "model.onnx")
    for row, feeds in rows.items():
        results = session.run(None, feeds)
        if not all(np.isfinite(result).all() for result in results):
            raise AssertionError(f"{name} gives values that are not finite on {row}")
        np.savez(unfinished / f"{row}.npz", **feeds)
        print(f"{name}: {row} gives {results[0].shape}", flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    unfinished.rename(folder)


def main() -> None:
    parser = argparse.ArgumentParser(prog="export_pretrained", description=__doc__)
    parser.add_argument("--only", choices=list(MODELS), help="export one model")
    parser.add_argument("--output", type=Path, default=Path("build/pretrained"))
    options = parser.parse_args()
    for name in [options.only] if options.only else MODELS:
        export(name, options.output)


if __name__ == "__main__":
    main()
