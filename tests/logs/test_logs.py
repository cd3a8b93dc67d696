"""Logs as people really save them."""

import numpy as np
import pytest

from phiq.core.errors import InputError
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.fusion import Fusion
from phiq.core.model.inputs import Input, Scale
from phiq.core.model.labels import Labels
from phiq.logs.reading import read_for, read_training
from support import DATA, needs_data

RNG = np.random.default_rng(0)
HEAT, LIGHT, FIRE = RNG.normal(20, 30, 40).round(2), RNG.integers(100, 5000, 40), np.arange(40) % 3 == 1
ROWS = [(f"{h}", f"{x}", "fire" if f else "calm") for h, x, f in zip(HEAT, LIGHT, FIRE, strict=True)]
HEADER = ("heat", "light", "state")


def text(rows=ROWS, header=HEADER, separator=",", end="\n", before=""):
    return before + "".join(separator.join(row) + end for row in [header, *rows] if row is not None)


def led_by(first, name):
    return text([(first(k), *row) for k, row in enumerate(ROWS)], (*name, *HEADER))


COMMAS = [(h.replace(".", ","), x, s) for h, x, s in ROWS]
FORMS = {
    "semicolons": text(separator=";"),
    "tabs": text(separator="\t"),
    "blanks": text(separator="   "),
    "padded": text(separator=" , "),
    "decimal commas": text(COMMAS, separator=";"),
    "decimal commas and blanks": text(COMMAS, separator=" "),
    "quoted decimal commas": text([[f'"{cell}"' for cell in row] for row in COMMAS]),
    "thousands": text([(h, f"{int(x):,}".replace(",", "."), s) for h, x, s in COMMAS], separator=";"),
    "crlf": text(end="\r\n"),
    "cr": text(end="\r"),
    "no last line end": text().rstrip(),
    "trailing separators": text(end=",,\n"),
    "blank rows": text(end="\n,,\n\n"),
    "title": text(before="Boiler room, logger 3, May\n\n"),
    "title from Excel": text(before="sep=,\nBoiler room,,\n"),
    "units": text([("°C", "lux", ""), *ROWS]),
    "commented header": text(before="# made by logger 2.1\n# "),
    "repeated header": text([*ROWS[:9], HEADER, *ROWS[9:]]),
    "cased": text([(h, x, f" {s.upper()} " if k % 5 == 0 else s) for k, (h, x, s) in enumerate(ROWS)]).title(),
    "arduino": "".join(f"12:00:01.123 -> {line}\n" for line in text().splitlines()),
    "putty": text(before="=~=~=~=~=~=~=~=~=~=~=~= PuTTY log 2024.05.01 12:00:01 =~=~=~=~=~=~=~=~=~=~=~=\n"),
    "cut first and last lines": text(before="2,fire\n") + "21.5,3",
    "cut label": text() + "21.5,300,fi",
    "debug prints": text([*ROWS[:9], ("battery low",), ('say "hi', "1", "2", "3"), *ROWS[9:]]),
    "typographic minus": text().replace("-", "\u2212"),
    "units in cells": text([(f"{h} °C", x, s) for h, x, s in ROWS]),
    "timestamps": led_by(lambda k: f"01/02/2024 12:00:{k:02}", ["when"]),
    "unnamed row numbers": led_by(str, []),
    "millis": led_by(lambda k: str(1000 + 250 * k + k % 3), ["a"]),
    "ids": led_by(lambda k: str(k * 7 % 4), ["Mote-ID"]),
    "bom": text().encode("utf-8-sig"),
    "unicode text from Excel": text(separator="\t", end="\r\n").encode("utf-16"),
    "windows": text([("°C", "µW", "-"), *ROWS], separator=";").encode("cp1252"),
    "boot noise": b"\xff\x00\xe2\x81 boot\r\n" + text().encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "log.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_training([path], **{"label": "state"} | options).labelled()

    return read


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file(read, form):
    log = read(FORMS[form], positive=["fire"])
    assert [name.lower() for name in log.names] == ["heat", "light"]
    assert log.readings.tolist() == np.column_stack([HEAT, LIGHT]).tolist()
    assert log.positive.tolist() == FIRE.tolist()


def test_units_come_from_a_row_or_from_the_name(read):
    assert read(FORMS["windows"]).units == ("°C", "µW")
    assert read(text(header=("heat (°C)", "light [lx]", "state")), channels=["HEAT"]).units == ("°C",)


def test_with_no_header_columns_have_numbers(read):
    log = read(text(header=None), label="last")
    assert (log.names, log.labels.column, len(log.readings)) == (("1", "2"), "3", 40)


def test_what_is_left_out_is_counted_and_named(read):
    rows = [(str(k), "7", "", *row) for k, row in enumerate(ROWS)]
    rows[4:4] = [("4", "7", "", "", "1", "calm"), ("4", "7", "1", "calm"), ("4", "7", "", "1", "1", "test")]
    log = read(text(rows, ("n", "stuck", "spare", *HEADER)), positive=["fire"], negative=["calm"])
    notes = "\n".join(log.notes)
    assert len(log.readings) == 40
    for words in ("n: a time", "stuck: constant", "spare: empty", "fields (line 7)", "heat, from", "line 6", "is test"):
        assert words in notes


def test_a_counter_is_a_channel_if_asked_for_or_alone(read):
    assert read(FORMS["millis"], channels=["a"]).names == ("a",)
    assert read("x,state\n" + "".join(f"{k},{int(k > 20)}\n" for k in range(40))).names == ("x",)


@pytest.mark.parametrize(
    ("quiet", "alarm"), [("3", "7"), ("0.0", "1.0"), ("not fire", "fire"), ("NoGas", "Gas"), ("off", "on")]
)
def test_labels_keep_their_spelling_and_find_their_side(read, quiet, alarm):
    log = read(f"x,state\n10,{quiet}\n11,{alarm}\n13,{alarm}\n")
    assert (log.labels.names, log.positive.tolist()) == ((quiet, alarm), [False, True, True])


def test_one_file_a_class(tmp_path):
    for name in ("punch-1", "punch-2", "rest"):
        (tmp_path / f"{name}.csv").write_text("x\n1,5\n2,25\n")
    log = read_training(sorted(tmp_path.iterdir()), label="file", positive=["punch"])
    assert (log.labels.names, log.positive.sum(), log.readings[1, 0]) == (("rest", "punch"), 4, 2.25)
    x = Channel.raw(Input(name="X", scale=Scale(low=0, high=9)), [], [0])
    design = Design(name="d", labels=log.labels, channels=[x], fusion=Fusion(bias=[0], tables=[]))
    assert read_for(design, [tmp_path / "punch-2.csv"]).positive.all()
    with pytest.raises(InputError, match="no row can be used"):
        read_for(design.replace(labels=Labels(column="file")), [tmp_path / "rest.csv"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("heat,state\n", "no rows of numbers"),
        (b"PK\x03\x04", "workbook"),
        (text(COMMAS), "decimal commas"),
        (text(header=("heat", "light", "status")), "did you mean status"),
        (text(header=("state", "light", "State")), "two columns"),
        (text().replace("fire", "calm"), "two classes"),
        (text() + "1,2,smoke\n", "--positive"),
        ("x;state\n987;0\n1.234;1\n", "thousands"),
        (text(separator=" ").replace("fire", "on fire"), "quote"),
        ("x,state\n" + "1" * 200_000, "characters"),
    ],
)
def test_what_cannot_be_read_names_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@needs_data
@pytest.mark.parametrize(
    ("files", "options", "shape", "share"),
    [
        ("occupancy/*.txt", {"label": "Occupancy"}, (20560, 5), 0.231),
        ("room_occupancy/*.csv", {"label": "last", "negative": ["0"]}, (10129, 16), 0.188),
        ("ionosphere/*.csv", {"label": "last", "positive": ["b"]}, (351, 33), 0.359),
        ("telosb/*.txt", {"label": "label"}, (37674, 2), 0.008),
        ("magic/*.data", {"label": "11", "positive": ["g"]}, (19020, 10), 0.648),
        ("algerian_fires/*.csv", {"label": "classes"}, (243, 10), 0.564),
        ("gas_mq/*.csv", {"label": "Gas", "positive": ["Perfume"], "negative": ["NoGas"]}, (3200, 7), 0.5),
        ("gestures/*.csv", {"label": "file"}, (4165, 6), 2142 / 4165),
    ],
)
def test_public_logs_read_as_published(files, options, shape, share):
    log = read_training(sorted(DATA.glob(files)), **options).labelled()
    assert log.readings.shape == shape
    assert log.positive.mean() == pytest.approx(share, abs=0.001)


@pytest.mark.parametrize(
    "line", ["heat:{},smoke:{},state:{}", "heat={} smoke={} state={}", "heat: {}\tsmoke: {}\tstate: {}"]
)
def test_named_cells_are_read_as_columns(tmp_path, line):
    rows = [(640, -3.5, "fire"), (12, 7, "calm"), (500, 1, "fire"), (3, 9, "calm")] * 3
    (tmp_path / "log.txt").write_text("booting\n" + "".join(line.format(*row) + "\n" for row in rows))
    log = read_training([tmp_path / "log.txt"], label="state", positive=["fire"])
    assert (log.names, log.readings.tolist()) == (("heat", "smoke"), [list(row[:2]) for row in rows])
