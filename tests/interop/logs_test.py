"""Kindling's logs, as TensorBoard's reader and Python's CSV and XML parsers see them. `./dev parity` runs this."""

import csv
import os
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from xml.etree import ElementTree

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

LOGGER = Path(os.environ["KINDLING_BUILD"]).resolve() / "tests/kindling-interop-logs"
NAMES = ["loss", 'a,"b"', "<script>x</script>", "&amp; ]]>", "é/😀", "long" * 50]


class Logs(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def log(self, first_step, names):
        subprocess.run([LOGGER, self.folder, str(first_step), *names], check=True)

    def test_tensorboard_reads_a_resumed_run_as_one(self):
        started = time.time()
        self.log(0, NAMES)
        self.log(2**40, NAMES)
        reader = EventAccumulator(str(self.folder)).Reload()
        self.assertEqual(reader.file_version, 2)
        self.assertEqual(reader.Tags()["scalars"], NAMES)
        steps = [0, 1, 2, 2**40, 2**40 + 1, 2**40 + 2]
        for position, name in enumerate(NAMES):
            events = reader.Scalars(name)
            self.assertEqual([event.step for event in events], steps)
            self.assertEqual([event.value for event in events[:4]], [position * step / 4 for step in steps[:4]])
            self.assertTrue(all(started - 1 <= event.wall_time <= time.time() + 1 for event in events))

    def test_csv_keeps_its_columns(self):
        self.log(4, [*NAMES, "=1+1", "a\nb"])
        with (self.folder / "history.csv").open(newline="", encoding="utf-8") as file:
            header, *rows = csv.reader(file, strict=True)
        self.assertEqual(header, ["step", *NAMES, "'=1+1", r"a\nb"])
        self.assertEqual([float(field) for field in rows[0]], [4, *range(8)])
        self.assertEqual(len(rows), 3)

    def test_svg_is_well_formed_and_self_contained(self):
        self.log(1, [*NAMES, b"\x01\xff", "\uffff"])
        elements = list(ElementTree.parse(self.folder / "curves.svg").iter())
        self.assertEqual({e.tag.split("}")[1] for e in elements}, {"svg", "rect", "g", "text", "path", "circle"})
        self.assertLessEqual({*NAMES[:-1], "long" * 9 + "…", r"\u0001\xff", "\ufffd"}, {e.text for e in elements})
