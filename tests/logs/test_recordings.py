"""Folders of recordings: what their names say, and what must not depend on any one of them."""

import numpy as np
import pytest

import phiq
from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.designer.steps.preparation import make_problem
from phiq.logs.files.names import file_labels, file_subjects
from phiq.logs.formats import text as text_format
from phiq.logs.reading import read_training
from support import DATA, cli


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
    calls, choose = [], text_format.choose_reader
    monkeypatch.setattr(text_format, "choose_reader", lambda *args: calls.append(args[0]) or choose(*args))
    parts = [noise(k, 20 + k) for k in range(6)]
    files = {f"{'ab'[k // 3]}.{k}.csv": table(rows, header, row) for k, rows in enumerate(parts)}
    log = read_training(folder_of(tmp_path, files), label="file")
    assert len(calls) == 1 and np.array_equal(log.readings, np.vstack(parts))
    assert np.bincount(log.recordings).tolist() == [20, 21, 22, 23, 24, 25]
    assert log.place(41) == f"{tmp_path / 'a.2.csv'}, line {1 + bool(header)}"


@pytest.mark.parametrize(
    ("header", "row"),
    [("y;x", "{1};{0}"), ("x;y", "{},0;{},0"), ("x;y", "{};{};"), ("x;y\n-;-", "{};{}"), ("", "x={} y={}")],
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


@pytest.mark.parametrize(
    ("names", "subjects"),
    [
        ("walk.Anna run.anna.2 walk-bob run.bob-2", "anna anna bob bob"),
        ("anna/walk anna/run.1 bob/walk-2", "anna anna bob"),
        ("walk/anna run/anna walk/bob", "anna anna bob"),
        ("anna/walk/1 anna/run/1 bob/walk/1", "anna anna bob"),
        ("early/walk.anna late/run.anna late/run.bob", "anna anna bob"),
        ("walk.p-1 run.p-1 walk.p-2", "p-1 p-1 p-2"),
        ("walk.1 run.1 walk.2", "1 1 2"),
        ("runa.1 runa.2 bob.1", "runa runa bob"),
        ("walk.anna walk.bob run", ""),
    ],
)
def test_a_name_or_a_folder_gives_the_subject(names, subjects):
    assert " ".join(file_subjects([f"logs/{name}.csv" for name in names.split()], ["walk", "run"])).strip() == subjects


def by_people(who):
    """A turn of each class from each, who goes by a number that tells the sensor nothing."""
    return [(*(row + 900 * k), k, name) for n, name in enumerate(who) for k in (0, 1) for row in noise(2 * n + k, 20)]


@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_subject_is_in_one_fold_and_is_no_channel(tmp_path, is_sorted):
    rows = by_people(["7", "3", "9", "7.0", "5"])
    rows = [(k, k, *row[2:]) for k, row in enumerate(rows)] if is_sorted else rows
    paths = folder_of(tmp_path, {"log.csv": table(rows, "x,y,label,Who", "{},{},{},{}")})
    log = read_training(paths, label=None, subject="who", channels=["x", "y"] * is_sorted)
    assert log.names == ("x", "y") and log.notes[0].startswith("Who has 4 subjects: 7")
    assert (log.subjects[::40].tolist(), log.recordings[::40].tolist()) == ([0, 1, 2, 0, 3], [0, 1, 2, 3, 4])
    problem = make_problem(log, Spec(), folded=True)
    pairs = set(zip(log.subjects[problem.sample.place], problem.folds.of_row, strict=True))
    assert (problem.folds.how, problem.folds.total, len(pairs)) == ("subjects", 4, 4)


def test_subjects_of_unequal_size_are_still_kept_whole(tmp_path):
    sizes = {"anna": 400, "bob": 20, "cy": 20}
    files = {
        f"{name}/{label}.csv": table(noise(size + k + len(name) * 2, size) + 900 * k)
        for name, size in sizes.items()
        for k, label in enumerate(("calm", "fire"))
    }
    held = phiq.design(folder_of(tmp_path, files), label="file", subject="file").made.held_out
    assert (held.folds, len(held.fold_errors)) == ("subjects", 3)


@pytest.mark.parametrize(
    ("who", "flags", "cause"),
    [
        (["a", "b", "a"], ["who"], "do not make 3 folds that each have every class (one class comes from only 2 of"),
        (["a", "", "c"], ["who"], "line 42: who is empty"),
        ("abc", ["whom"], "did you mean who?"),
        ("abc", ["label"], "both --subject and the label"),
        ("abc", ["x", "--channels", "x,y"], "both --subject and a channel"),
        ("abc", ["file"], "only 1 of the 1"),
    ],
)
def test_subjects_that_cannot_be_honoured_are_refused(tmp_path, who, flags, cause):
    rows = [(name, *rest) for *rest, name in by_people(who)]
    folder_of(tmp_path, {"log.csv": table(rows, "who,x,y,label", "{},{},{},{}")})
    done = cli("design", tmp_path / "log.csv", "--subject", *flags, "-o", tmp_path / "design.json")
    assert done.code == 2 and cause in " ".join(done.err.split())


STILL = np.zeros((40, 2), int)


@pytest.mark.parametrize(
    ("first", "second", "pair"),
    [
        (noise(0), noise(0), "b.csv from line 2 repeats a.1.csv from line 2"),
        (noise(0, 90)[25:60], noise(0, 90), "a.1.csv from line 2 repeats b.csv from line 27"),
        (
            np.vstack([STILL, noise(0)]),
            np.vstack([STILL[:30], noise(0)]),
            "b.csv from line 2 repeats a.1.csv from line 12",
        ),
        (noise(0), np.vstack([noise(0)[:-1], [1, 1]]), None),
        (noise(0), noise(0)[:, ::-1], None),
        (STILL, STILL, None),
        (noise(0, 5), noise(0, 5), None),
    ],
)
def test_a_recording_that_repeats_another_is_named(tmp_path, first, second, pair):
    files = {"a.1.csv": table(first), "a.2.csv": table(noise(5, 4)), "b.csv": table(second)}
    notes = [note.replace(f"{tmp_path}/", "") for note in read_training(folder_of(tmp_path, files), label="file").notes]
    assert [note.split(": ")[2].rpartition(". ")[0] for note in notes if "twice" in note] == [pair] * bool(pair)
