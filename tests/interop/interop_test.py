"""Files go between Kindling and Python's own libraries, with no conversion. `./dev parity` runs this."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from torch import nn

BUILD = Path(os.environ["KINDLING_BUILD"]).resolve()
TOOL = BUILD / "examples/tool/kindling"
TRAINER = BUILD / "tests/kindling-interop"
DTYPES = {"bool": "?", **{f"{kind}{8 * size}": f"{kind}{size}" for kind in "iuf" for size in (1, 2, 4, 8)}}
del DTYPES["f8"]


def specimen():
    """Every dtype that NumPy has, with its extremes and random bits."""
    random = np.random.default_rng(0)
    arrays = {"bool": random.random((2, 3, 5)) > 0.5, "scalar": np.array(42.0), 'é"/😀': np.zeros((3, 0), "f4")}
    for name, code in DTYPES.items():
        if name == "bool":
            continue
        array = np.frombuffer(random.bytes(3000 * np.dtype(code).itemsize), code).copy()
        if name.startswith("f"):
            array[np.isnan(array)] = np.nan
            array[:6] = [np.nan, np.inf, -np.inf, -0.0, np.finfo(code).smallest_subnormal, np.finfo(code).max]
        else:
            array[:2] = [np.iinfo(code).min, np.iinfo(code).max]
        arrays[name] = array.reshape(20, 30, 5)
    return arrays


def read_json(path):
    def refuse(word):
        raise ValueError(f"{word} is not JSON")

    def array(entry):
        elements = [float(element) if isinstance(element, str) else element for element in entry["data"]]
        return np.array(elements, DTYPES[entry["dtype"]]).reshape(entry["shape"])

    document = json.loads(path.read_bytes().decode("utf-8"), parse_constant=refuse)
    return {name: array(entry) for name, entry in document["tensors"].items()}


def write_json(arrays, path):
    def entry(array):
        dtype = next(name for name, code in DTYPES.items() if array.dtype == code)
        elements = [element if np.isfinite(element) else json.dumps(element) for element in array.ravel().tolist()]
        return {"dtype": dtype, "shape": array.shape, "data": elements}

    document = {"format": "kindling", "version": 1, "tensors": {name: entry(array) for name, array in arrays.items()}}
    path.write_text(json.dumps(document, allow_nan=False, sort_keys=True))


def read_npz(path):
    with np.load(path) as archive:
        return dict(archive)


def rearranged(array):
    return array.astype(array.dtype.newbyteorder(">"), order="F")


READERS = {"safetensors": safetensors.numpy.load_file, "json": read_json, "npz": read_npz}
WRITERS = {
    "plain.safetensors": safetensors.numpy.save_file,
    "sorted.json": write_json,
    "stored.npz": lambda arrays, path: np.savez(path, **arrays),
    "rearranged.npz": lambda arrays, path: np.savez_compressed(path, **{k: rearranged(v) for k, v in arrays.items()}),
}


class Net(nn.Module):
    """The model in main.cpp."""

    def __init__(self):
        super().__init__()
        self.register_buffer("tokens", torch.randint(11, [5]))
        self.register_buffer("keep", torch.rand(6) > 0.3)
        self.embedding = nn.Embedding(11, 6)
        self.blocks = nn.ModuleList([nn.Linear(6, 9), nn.Linear(9, 6)])
        self.norm = nn.LayerNorm(6)
        self.head = nn.Linear(6, 11)
        self.head.weight = self.embedding.weight

    def forward(self):
        x = self.embedding(self.tokens)
        for block in self.blocks:
            x = block(x).tanh()
        return self.head(torch.where(self.keep, self.norm(x), 0))


class Interop(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        torch.manual_seed(0)

    def call(self, *command, status=0):
        run = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(run.returncode, status, run.stdout + run.stderr)
        return run

    def convert(self, source, target):
        self.call(TOOL, "convert", source, target)
        return self.folder / target

    def assert_same_bits(self, actual, expected):
        self.assertEqual(actual.keys(), expected.keys())
        for name, array in expected.items():
            self.assertEqual((actual[name].dtype, actual[name].shape), (array.dtype, array.shape), name)
            self.assertTrue(actual[name].tobytes() == array.tobytes(), name)

    def test_each_writer_reaches_each_reader_through_kindling(self):
        arrays = specimen()
        for source, write in WRITERS.items():
            write(arrays, self.folder / source)
            for extension, read in READERS.items():
                with self.subTest(source=source, to=extension):
                    self.assert_same_bits(read(self.convert(source, f"ours.{extension}")), arrays)

    def test_npy_goes_both_ways(self):
        for name, array in specimen().items():
            np.save(self.folder / "theirs.npy", rearranged(array))
            self.assert_same_bits({name: np.load(self.convert("theirs.npy", "ours.npy"))}, {name: array})

    def test_numpy_opens_an_archive_of_any_length(self):
        for count in (0, 66_000):
            np.savez(self.folder / "theirs.npz", *np.arange(count))
            ours = self.convert("theirs.npz", "ours.npz")
            with np.load(ours) as archive, zipfile.ZipFile(ours) as zipped:
                self.assertEqual(archive.files, [f"arr_{i}" for i in range(count)])
                self.assertIsNone(zipped.testzip())

    def test_every_bf16_goes_both_ways(self):
        bits = torch.arange(-(2**15), 2**15, dtype=torch.int16)
        safetensors.torch.save_file({"x": bits.view(torch.bfloat16)}, self.folder / "theirs.safetensors")
        ours = safetensors.torch.load_file(self.convert("theirs.safetensors", "ours.safetensors"))["x"]
        self.assertEqual(ours.dtype, torch.bfloat16)
        self.assertTrue(torch.equal(ours.view(torch.int16), bits))

    def test_the_checksum_survives_rewriting_but_not_editing(self):
        np.savez(self.folder / "theirs.npz", **specimen())
        ours = self.convert("theirs.npz", "ours.safetensors")
        arrays = safetensors.numpy.load_file(ours)
        with safetensors.safe_open(ours, "numpy") as file:
            metadata = file.metadata()
        safetensors.numpy.save_file(arrays, self.folder / "again.safetensors", metadata)
        self.call(TOOL, "diff", ours, "again.safetensors")
        safetensors.numpy.save_file({**arrays, "scalar": np.array(7.0)}, self.folder / "edited.safetensors", metadata)
        self.assertIn("checksum", self.call(TOOL, "inspect", "edited.safetensors", status=2).stderr)

    def assert_kindling_trains_alike(self, model, weights):
        """Kindling takes a step from the weights in a file, and PyTorch loads the result and finds its own."""
        optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
        nn.functional.cross_entropy(model(), model.tokens).backward()
        optimizer.step()
        for extension, read in READERS.items():
            self.call(TRAINER, weights, f"model.{extension}", f"run.{extension}")
            loaded = Net()
            loaded.load_state_dict({k: torch.tensor(v) for k, v in read(self.folder / f"model.{extension}").items()})
            torch.testing.assert_close(loaded.state_dict(), model.state_dict())
            run = read(self.folder / f"run.{extension}")
            self.assertEqual(run["epoch"], 3)
            moment = optimizer.state[model.norm.weight]["exp_avg"]
            torch.testing.assert_close(torch.tensor(run["optimizer.norm.weight.exp_avg"]), moment)

    def test_a_state_dict_in_safetensors(self):
        model = Net()
        safetensors.torch.save_model(model, str(self.folder / "theirs.safetensors"))
        self.assert_kindling_trains_alike(model, "theirs.safetensors")

    def test_a_state_dict_in_npz(self):
        model = Net()
        np.savez(self.folder / "theirs.npz", **model.state_dict())
        self.assert_kindling_trains_alike(model, "theirs.npz")

    def test_a_state_dict_in_fortran_order(self):
        model = Net()
        WRITERS["rearranged.npz"]({k: v.numpy() for k, v in model.state_dict().items()}, self.folder / "theirs.npz")
        self.assert_kindling_trains_alike(model, "theirs.npz")

    def test_the_two_lines_convert_a_pickle(self):
        for name, zipped in [("model's.pt", True), ("pytorch_model.bin", True), ("old.ckpt", False)]:
            model = Net()
            torch.save(model.state_dict(), self.folder / name, _use_new_zipfile_serialization=zipped)
            refusal, *advice = self.call(TRAINER, name, "model.json", "run.json", status=1).stderr.splitlines()
            self.assertIn("PyTorch pickle", refusal)
            self.assertEqual(len(advice), 2)
            self.call(sys.executable, "-c", "\n".join(line.strip() for line in advice))
            self.assert_kindling_trains_alike(model, Path(name).with_suffix(".safetensors"))
