"""Folders of recordings: what their names say, and what must not depend on any one of them."""

import numpy as np
import pytest

from phiq.core.errors import InputError
from phiq.core.logs import readers
from phiq.core.logs.file_names import file_labels
from phiq.core.logs.reading import read_training
from support import DATA


def folder_of(path, files):
    for name, text in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(text)
    return [path]


def table(rows, header="x,y", row="{},{}"):
    return "".join(f"{line}\n" for line in [*[header] * bool(header), *(row.format(*each) for each in rows)])


def noise(seed, rows=30, columns=2):
    return np.random.default_rng(seed).integers(-900, 900, (rows, columns))


@pytest.mark.parametrize(
    ("names", "known", "labels"),
    [
        ("close.anna0 close.bob open.anna0", "", "close close open"),
        ("b007.load0 b007.load1 b014.load0 b014.3", "", "b007 b007 b014 b014"),
        ("squat.20000101T000322 b1.20000101T000322 walk-3 walk.3", "", "squat b1 walk walk"),
        ("up-down.json.2abc.ingestion-5c4-x.s1 b1.3r7ufsr5.ingestion-5c4-x", "", "up-down b1"),
        ("speed-1.1 speed-2.1 off.1", "", "speed-1 speed-2 off"),
        ("load0.5 load0.7", "", "load0.5 load0.7"),
        ("load0.5 load1.5", "load0.5", "load0.5 load1"),
        ("0.5kg 1.5kg 1.0kg.anna 1.0kg-2", "", "0.5kg 1.5kg 1.0kg 1.0kg"),
        ("log.walk.1 log.run.1", "", "log.walk log.run"),
        ("high.1 highweight.1", "high low", "high highweight"),
        ("highweight.1", "high highweight", "highweight"),
        ("highweight.1 highweight.2", "high low", "highweight.1 highweight.2"),
        ("left.1 left-right.1 left_fast", "left", "left left-right left"),
        ("close.anna close.bob", "close open", "close close"),
    ],
)
def test_a_name_begins_with_the_class(names, known, labels):
    assert file_labels([f"logs/{name}.csv" for name in names.split()], known.split()) == labels.split()


@pytest.mark.parametrize(
    ("header", "row"), [("x,y", "{},{}"), ("", "{}\t{}"), ("x;y;note", "{};{};ok"), ("x y", "[12:00:01] {} {}")]
)
def test_files_that_are_alike_have_their_layout_worked_out_once(tmp_path, monkeypatch, header, row):
    calls, choose = [], readers.choose_reader
    monkeypatch.setattr(readers, "choose_reader", lambda *args: calls.append(args[0]) or choose(*args))
    parts = [noise(k, 20 + k) for k in range(6)]
    files = {f"{'ab'[k // 3]}.{k}.csv": table(rows, header, row) for k, rows in enumerate(parts)}
    log = read_training(folder_of(tmp_path, files), label="file")
    assert len(calls) == 1 and np.array_equal(log.readings, np.vstack(parts))
    assert np.bincount(log.recordings).tolist() == [20, 21, 22, 23, 24, 25]
    assert log.place(41) == f"{tmp_path / 'a.2.csv'}, line {1 + bool(header)}"


@pytest.mark.parametrize(
    ("header", "row"),
    [("y;x", "{1};{0}"), ("x;y", "{},0;{},0"), ("x;y", "{};{};"), ("x;y\nV;V", "{};{}"), ("", "x={} y={}")],
)
def test_a_file_that_is_unlike_the_last_is_read_in_its_own_way(tmp_path, header, row):
    files = {"a.1.csv": table(noise(0), "x;y", "{};{}"), "a.2.csv": table(noise(1), header, row)}
    log = read_training(folder_of(tmp_path, files | {"b.1.csv": table(noise(2), "x;y", "{};{}")}), label="file")
    assert np.array_equal(log.readings, np.vstack([noise(k) for k in range(3)]))


@pytest.mark.parametrize("odd", ["5,6,,", '5,"6', "5,oops", "5", "restarting"])
def test_an_odd_line_in_a_long_file_moves_no_row_to_another_file(tmp_path, odd):
    lines = table(noise(1, 2000)).split("\n")
    lines.insert(3, odd)  # where no sample of the lines has it
    files = {"a.1.csv": table(noise(0)), "a.2.csv": "\n".join(lines), "b.1.csv": table(noise(2))}
    log = read_training(folder_of(tmp_path, files), label="file")
    assert np.array_equal(log.readings[log.recordings == 2], noise(2))
    assert np.array_equal(log.readings[(log.recordings == 1) & (log.lines != 4)], noise(1, 2000))


def test_a_later_file_is_still_refused_if_its_numbers_are_ambiguous(tmp_path):
    files = {"a.csv": "x;y\n" + "987;1\n" * 5, "b.csv": "x;y\n" + "987;1\n1.234;2\n" * 5}
    with pytest.raises(InputError, match=r"b\.csv.*may be thousands"):
        read_training(folder_of(tmp_path, files), label="file")


@pytest.mark.parametrize("short", [[(20, 5), (21, 5), (22, 5)], [(22, 1), (21, 2), (20, 3)], [(20, 5)]])
def test_one_short_file_does_not_make_a_sensor_a_clock_or_a_constant(tmp_path, short):
    files = {"a.1.csv": table(short, "T,y"), "a.2.csv": table(noise(0), "T,y"), "b.1.csv": table(noise(1), "T,y")}
    log = read_training(folder_of(tmp_path, files), label="file")
    assert log.times is None and np.array_equal(log.readings, np.vstack([short, noise(0), noise(1)]))


@pytest.mark.parametrize("part", ["train", "test"])
@pytest.mark.parametrize(("name", "classes"), [("cgestures", 4), ("emg", 7), ("exercise", 4), ("wand", 13)])
def test_public_folders_of_recordings(name, classes, part):
    if not (files := sorted((DATA / "waves" / name / part).glob("*.csv"))):
        pytest.skip("PHIQ_DATA lacks this set")
    log = read_training([files[0].parent], label="file")
    assert len(log.labels.names) == classes and len(log.paths) == len(files)
    assert ",".join(log.names) == files[0].read_text().split()[0]
