"""Labels as people make them: spans of time, Edge Impulse's files, numbered takes, and awkward names."""

import json
import time
import wave

import numpy as np
import pandas as pd
import pytest

import phiq
from phiq.core.errors import InputError
from phiq.logs.files.names import file_labels, numbers_note
from phiq.logs.reading import read_for, read_training
from support import cli

TRUTH = ["idle"] * 30 + ["drill"] * 35 + [None] * 10 + ["idle"] * 45
"""Of a log with a row a second."""
SPANS = [(0, 30, "idle"), (30, 65, "drill"), (75, 120, "idle")]
MORNING = pd.Timestamp("2026-03-04 10:00:00")
UNIX = int(MORNING.timestamp())


def at(form, start=MORNING):
    return lambda second: (start + pd.Timedelta(seconds=second)).strftime(form)


def minutes(second):
    return f"{second // 60}:{second % 60:02}"


def write_log(path, heading="time (s)", clock=str, truth=TRUTH, seed=0):
    noise = np.random.default_rng(seed).integers(0, 90, len(truth))
    rows = [(clock(k), 500 * (label == "drill") + noise[k]) for k, label in enumerate(truth)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{t},{x}\n" if heading else f"{x}\n" for t, x in [(heading, "x"), *rows]))
    return path


def lines(form="{0}\t{1}\t{2}", clock=str, spans=SPANS):
    return "".join(form.format(clock(a), clock(b), label, b - a) + "\n" for a, b, label in spans)


def names_of(log):
    return [log.labels.names[k] if k >= 0 else None for k in log.classes]


def read(folder, text, heading="time (s)", clock=str, **options):
    (folder / "marks.txt").write_text(text)
    return read_training([write_log(folder / "log.csv", heading, clock)], label=str(folder / "marks.txt"), **options)


@pytest.fixture(autouse=True)
def _zone(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    "text",
    [
        lines(clock="{:.6f}".format),
        lines(clock="{},000000".format).replace("\n", "\r\n"),
        lines("{0}\t{1}\t{2}\n\\\t-1.000000\t440.5") + "70\t70\tlook here\n",
        lines("{0},{1},{2}", spans=SPANS[::-1]),
        lines("{2};{0};{1}", "{},0".format),
        lines("{0},{3},{2}", spans=[*SPANS[:2], (75, 100, "idle"), (100, 120, "idle")]),
        lines("{0} - {1} {2}", minutes),
        lines("{0},{1},{2}", lambda second: f"0:0{minutes(second)}.0"),
        lines("{0},{1},{2}", spans=[(0, 29, "idle"), (30, 64, "drill"), (65, 74, ""), (75, 119, "idle")]),
        lines(spans=[*SPANS, (5, 20, "IDLE")]),
        "Bench, Tuesday\n\nstart,end,label\n" + lines("{0},{1},{2}") + ",,\n",
        "Activity;End Time;Start Time;Notes\n" + lines("{2};{1};{0};felt fine"),
        "onset\tduration\ttrial_type\n" + lines("{0}\t{3}\t{2}"),
        "start_ms,stop_ms,class\n" + lines("{0}000,{1}000,{2}"),
        "From (min),To (min),What\n" + lines("{0},{1},{2}", lambda second: f"{second / 60:.9f}"),
        "start_sample,end_sample,label\n" + lines("{0},{1},{2}"),
        "file,start,end,label\n" + lines("LOG.csv,{0},{1},{2}") + "other.csv,0,99,saw\n",
        "# Timed with the wall clock\n" + lines('"{0}","{1}","{2}\n"'),
        "time,label\n0,idle\n30,drill\n65,\n75,idle\n",
        "0\t0\tidle\n30\t30\tdrill\n65\t65\t\n75\t75\tidle\n",
        "start,end,label\n0,30,idle\n30,1:05,drill\n75 s,,idle\n",
    ],
)
def test_spans_in_any_usual_spelling(tmp_path, text):
    assert names_of(read(tmp_path, text)) == TRUTH


ISO, LATE = at("%Y-%m-%d %H:%M:%S"), pd.Timestamp("2026-03-04 23:59:00")


@pytest.mark.parametrize(
    ("heading", "log", "spans"),
    [
        ("time (s)", lambda k: k + 1000, str),
        ("time (s)", lambda k: k + 1000, lambda k: k + 1000),
        ("time (s)", lambda k: k + 7, str),
        ("time (s)", lambda k: k + 7, lambda k: k + 7),
        ("millis", lambda k: 1000 * k, str),
        ("millis", lambda k: 1000 * k + 52_000, lambda k: 1000 * k + 52_000),
        ("time", str, str),
        ("time", ISO, str),
        ("time", ISO, minutes),
        ("time", ISO, ISO),
        ("time", ISO, at("%H:%M:%S")),
        ("time", ISO, at("%I:%M:%S %p")),
        ("time", ISO, at("%d.%m.%Y %H:%M:%S")),
        ("time", ISO, at("%m/%d/%Y %H:%M:%S")),
        ("time", ISO, lambda k: UNIX + k),
        ("time", ISO, lambda k: f"{25569 + (UNIX + k) / 86400:.10f}"),
        ("time", ISO, lambda k: 1000 * (UNIX + k)),
        ("time", at("%H:%M:%S", LATE), at("%H:%M:%S", LATE)),
        ("time", at("%Y-%m-%d %H:%M:%S", LATE), at("%H:%M:%S", LATE)),
        ("time", at("%Y-%m-%dT%H:%M:%S+02:00"), ISO),
        ("time", at("%Y-%m-%dT%H:%M:%S+02:00"), at("%H:%M:%S")),
        ("time", at("%Y-%m-%dT%H:%M:%S+02:00"), at("%Y-%m-%dT08:%M:%SZ")),
        ("host_time", lambda k: UNIX + k, ISO),
        ("host_time", lambda k: UNIX + k, at("05:%M:%S")),
    ],
)
def test_the_log_shows_which_clock_the_spans_are_on(tmp_path, heading, log, spans):
    assert names_of(read(tmp_path, lines("{0},{1},{2}", spans), heading, log)) == TRUTH


def test_a_date_may_have_its_own_column_and_hours_need_no_seconds(tmp_path):
    slow = lambda k: ISO(60 * k)  # noqa: E731
    text = lines("{0},{1},{2}", lambda k: at("%H:%M")(60 * k))
    assert names_of(read(tmp_path, text, "time", slow)) == TRUTH
    dated = "".join(f"2026-03-04,{line}\n" for line in text.splitlines())
    assert names_of(read(tmp_path, f"date,start,end,label\n{dated}", "time", slow)) == TRUTH


def test_spans_that_fit_both_clocks_are_refused_until_the_file_says_which(tmp_path):
    text, late = "20,40,idle\n40,60,drill\n", lambda k: k + 7
    with pytest.raises(InputError, match="add the line `# from the start` or `# on the log's clock`"):
        read(tmp_path, text, clock=late)
    assert names_of(read(tmp_path, f"# from the start\n{text}", clock=late)).index("drill") == 40
    assert names_of(read(tmp_path, f"{text}# on the log's clock\n", clock=late)).index("drill") == 33


def test_a_log_with_no_time_needs_a_rate(tmp_path):
    text = lines(clock=lambda k: k / 50)
    assert names_of(read(tmp_path, text, heading="", rate=50)) == TRUTH
    with pytest.raises(InputError, match="give --rate"):
        read(tmp_path, text, heading="")
    log, marks = tmp_path / "log.csv", str(tmp_path / "marks.txt")
    design = phiq.design(log, label=marks, period_ms=20, tune=False)
    assert names_of(read_for(design, [log], label=marks)) == TRUTH


@pytest.mark.parametrize(
    ("text", "clock", "cause"),
    [
        ("0,40,idle\n30,60,drill\n", str, "lines 1 and 2: idle and drill overlap from 30"),
        ("0,90,idle\n5,9,idle\n30,60,drill\n", str, "lines 1 and 3: idle and drill overlap"),
        ("500,540,idle\n540,560,drill\n", str, "from 500 to 560, and none lies in .*log.csv, which runs from 0 to 120"),
        (lines("{0},{1},{2}", at("2025-07-20 %H:%M:%S")), ISO, "none lies in"),
        ("0,30,idle\n60,40,drill\n70,80,idle\n", str, "line 2: the span from 60 ends before it starts"),
        ("0,3o,idle\n30,60,drill\n60,70,idle\n", str, "line 1: its end is '3o'"),
        ("0,30,idle\n#DIV/0!,60,drill\n60,70,idle\n", str, "line 2: its start is '#DIV/0!'"),
        ("5\t5\tknock\n9\t9\tknock\n", str, "its labels are points"),
        ("file,start,end,label\nother.csv,0,9,a\n", str, "are for other.csv, and not for"),
        ("some notes\n", str, "it has no times"),
        ("", str, "it has no spans"),
        (lines(), lambda k: k % 70, "line 72: its time starts again"),
        ("12:00:00,13:00:00,idle\n13:00:00,14:00:00,drill\n", lambda k: ISO(1800 * k), "write them in full"),
    ],
)
def test_bad_spans_get_one_clear_error(tmp_path, text, clock, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text, "time" if clock(0) == ISO(0) else "time (s)", clock)


@pytest.mark.parametrize(
    ("label", "options", "names"),
    [
        ("drill", {}, ("not drill", "drill")),
        ("", {}, ("not event", "event")),
        ("drill", {"negative": ["idle"]}, ("idle", "drill")),
    ],
)
def test_the_rest_is_the_opposite_of_an_only_class(tmp_path, label, options, names):
    log = read(tmp_path, f"30\t65\t{label}\n", **options)
    assert (log.labels.names, log.classes.tolist()) == (names, [each == "drill" for each in TRUTH])
    assert f"taking the other 85 rows as {names[0]}" in " ".join(log.notes)


def test_random_spans_label_the_rows_that_lie_in_them(tmp_path):
    for rng in map(np.random.default_rng, range(12)):
        edges, step = np.sort(rng.choice(np.arange(1, 240), 8, replace=False)) / 2, rng.choice([0.001, 0.02, 1, 60])
        spans = [(a, b, "ab"[k % 2]) for k, (a, b) in enumerate(edges.reshape(4, 2))]
        text = lines(clock=lambda k, step=step: f"{k * step:.6f}", spans=spans)
        log = read(tmp_path, text, clock=lambda k, step=step: f"{k * step:.3f}")
        assert names_of(log) == [next((label for a, b, label in spans if a <= k < b), None) for k in range(120)]


@pytest.mark.parametrize("name", ["{}.txt", "{}_labels.csv", "{}.csv.TXT"])
@pytest.mark.parametrize("label", ["file", None])
def test_spans_beside_each_log_are_its_labels_and_never_a_log(tmp_path, name, label):
    for stem, spans in (("one", SPANS[::-1]), ("two", [(0, 120, "drill")])):
        write_log(tmp_path / f"{stem}.csv", seed=len(spans))
        (tmp_path / name.format(stem)).write_text(lines(spans=spans))
    for paths in ([tmp_path], sorted(tmp_path.iterdir())):
        assert names_of(read_training(paths, label=label)) == TRUTH + ["drill"] * 120
    write_log(tmp_path / "z_idle.csv").rename(tmp_path / "idle3.csv")
    assert names_of(read_training([tmp_path], label=label))[:120] == ["idle"] * 120
    write_log(tmp_path / "three.csv")
    with pytest.raises(InputError, match=r"three\.csv: other logs have a file of spans"):
        read_training([tmp_path], label=label)


def test_a_sound_file_takes_audacitys_labels(tmp_path):
    with wave.open(str(tmp_path / "bench.wav"), "wb") as sound:
        sound.setparams((1, 2, 44_100, 0, "NONE", ""))
        sound.writeframes(np.random.default_rng(0).integers(-999, 999, 120, np.int16).tobytes())
    (tmp_path / "bench.txt").write_text(lines(clock=lambda k: f"{k / 44_100:.6f}"))
    assert names_of(read_training([tmp_path], label="file")) == TRUTH


@pytest.mark.parametrize("window", [None, 32])
def test_a_prediction_for_a_sound_file_has_its_time(tmp_path, window):
    for name, size in (("hum", 100), ("knock", 5000)):
        with wave.open(str(tmp_path / f"{name}.wav"), "wb") as sound:
            sound.setparams((1, 2, 8000, 0, "NONE", ""))
            sound.writeframes(np.random.default_rng(size).integers(0, size, 640, np.int16).tobytes())
    table = phiq.predict(phiq.design(tmp_path, label="file", window=window, tune=False), tmp_path)
    last = (window or 1) - 1
    assert table.time.tolist() == pytest.approx([k / 8000 for k in range(last, 640, window or 1)] * 2)


def test_two_logs_with_one_stem_are_both_logs(tmp_path):
    for name, label in (("day.csv", "on"), ("day.txt", "off")):
        (tmp_path / name).write_text("".join(f"{k * 7 % 11}\t{20 + k * 5 % 13}\t{label}\n" for k in range(30)))
    assert len(read_training([tmp_path], label="last").lines) == 60


def test_one_file_of_spans_for_several_logs_must_tell_them_apart(tmp_path):
    marks = tmp_path / "marks.csv"
    for k, name in enumerate("ab"):
        write_log(tmp_path / name / "log.csv", seed=k)
    marks.write_text("label,start,end,file\n" + lines("{2},{0},{1},a\\log") + "drill,0,120,/home/me/b/log.csv\n")
    assert names_of(read_training([tmp_path], label=str(marks))) == TRUTH + ["drill"] * 120
    marks.write_text("file,label\na/log.csv,idle\nb/log.csv,drill\n")
    assert names_of(read_training([tmp_path], label=str(marks))) == ["idle"] * 120 + ["drill"] * 120
    marks.write_text(lines())
    with pytest.raises(InputError, match="add a column called file"):
        read_training([tmp_path], label=str(marks))
    for k, name in enumerate("ab"):
        write_log(tmp_path / name / "log.csv", "time", lambda s, k=k: ISO(s + 600 * k), seed=k)
    marks.write_text(lines(clock=ISO, spans=[*SPANS, (600, 720, "drill")]))
    assert names_of(read_training([tmp_path], label=str(marks))) == TRUTH + ["drill"] * 120


def test_a_design_never_takes_its_own_spans_to_another_log(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    (folder / "marks.txt").write_text(lines())
    (folder / "spec.toml").write_text('label = "marks.txt"\ntune = false\n')
    design = phiq.design(write_log(folder / "log.csv"), spec=folder / "spec.toml")
    assert phiq.design(folder / "log.csv", label=folder / "marks.txt", tune=False).hash == design.hash
    phiq.save_design(design, saved := tmp_path / "design.json")
    later = write_log(folder / "drill.csv", truth=["drill"] * 50 + ["idle"] * 70, seed=1)
    monkeypatch.chdir(folder)
    done = cli("evaluate", saved, later)
    assert done.code == 2 and "give its own with --label FILE" in done.err
    (folder / "own.csv").write_text("0,50,drill\n")
    result = phiq.evaluate(saved, later, label=folder / "own.csv")
    assert (result.rows, result.error) == (120, 0)
    assert cli("report", saved, later, "--label", "own.csv", "-o", tmp_path / "report.html").code == 0
    (folder / "own.csv").rename(folder / "drill.txt")
    assert phiq.evaluate(saved, later) == result
    assert len(phiq.predict(saved, [later, folder / "drill.txt"])) == 120
    assert cli("generate", saved, "--spec", "spec.toml", "--board", "host", "--force", "-o", tmp_path / "out").code == 0


def test_an_anomaly_design_learns_from_outside_the_spans_of_faults(tmp_path):
    log, marks = write_log(tmp_path / "log.csv"), tmp_path / "log.txt"
    marks.write_text("30\t65\tleak\n")
    design = phiq.design(log, label=marks, anomaly=True, tune=False)
    marks.write_text("30\t65\tgrinding\n")
    assert read_for(design, [log]).classes.tolist() == [each == "drill" for each in TRUTH]


def impulse(folder, labels, name="info.labels"):
    for k, path in enumerate(("idle.a1.json", "spin.b2.json", "shift.c3.json")):
        values = np.random.default_rng(k).integers(0, 99, (10, 1)).tolist()
        payload = {"interval_ms": 16, "sensors": [{"name": "x"}], "values": values}
        (folder / "training").mkdir(exist_ok=True)
        (folder / "training" / path).write_text(json.dumps({"protected": {}, "payload": payload}))
    (folder / name).write_text(json.dumps({"version": 1} | labels))
    return read_training([folder / "training"], label="file")


HALVES = [{"label": "idle", "startIndex": 0, "endIndex": 3}, {"label": "spin", "startIndex": 4, "endIndex": 9}]


@pytest.mark.parametrize(("name", "prefix"), [("info.labels", "training/"), ("training/info.labels", "./")])
def test_edge_impulses_labels_win_over_the_names(tmp_path, name, prefix):
    labels = {
        "idle.a1.json": {"type": "label", "label": "spin"},
        "shift.c3.json": {"type": "multi-label", "labels": HALVES},
        "spin.b2.json": {"type": "unlabeled"},
    }
    log = impulse(tmp_path, {"files": [{"path": prefix + path, "label": own} for path, own in labels.items()]}, name)
    assert names_of(log) == ["spin"] * 10 + ["idle"] * 4 + ["spin"] * 6 + [None] * 10
    assert "another class than the name does" in " ".join(log.notes)


def test_edge_impulses_structured_labels_and_damaged_ones(tmp_path):
    name = "training/structured_labels.labels"
    log = impulse(tmp_path, {"type": "structured-labels", "structuredLabels": {"shift.c3.json": HALVES}}, name)
    assert names_of(log) == ["idle"] * 14 + ["spin"] * 16
    with pytest.raises(InputError, match=r"structured_labels\.labels: not labels that phiq reads"):
        impulse(tmp_path, {"structuredLabels": {"shift.c3.json": [{"label": "idle"}]}}, name)


TAKES = [
    *("{c}{n}", "{c}_0{n}", "{c} ({n})", "{c}({n})", "{c} copy {n}", "{c} - Copy ({n})", "{c} #{n}", "{c}00{n}"),
    *("{c}_2026-03-0{n}", "2026-03-0{n}_{c}", "2026030{n}-101500_{c}", "{c}_0{n}.03.2026", "{c}-2026-03-04_10-15-0{n}"),
    *("{c} 2026-03-04 at 10.15.0{n}", "{c}_2026-03-04T10-15-0{n}Z", "{c}_177261840{n}", "{c}_{n}Mar2026"),
    *("0{n}_{c}", "{n}-{c}", "{n}. {c}", "{c}_take{n}", "{c}_run{n}", "{c}-Trial-{n}", "take{n}_{c}", "{c}Take{n}"),
    *("{c}_2026-03-04_{n}", "2026-03-04_{c}{n}", "2026.03.0{n} {c}", "0{n}_{c}_2026-03-04", "{c}2026030{n}"),
    *("{c}/2026-03-0{n}/data", "{c}/0{n}/data", "{c}/take{n}/log", "{c}/2026-03-0{n}", "{c}/take{n}", "{c}/data ({n})"),
    *("{c}{n}/data", "{c}_2026-03-0{n}/data", "{c}/2026-03-04/run{n}/data", "2026-03-0{n}/{c}", "0{n}_{c}/data"),
]


@pytest.mark.parametrize("form", TAKES)
def test_takes_are_numbered_or_dated_in_any_usual_way(form):
    classes = ["walk", "run", "sit down"]
    paths = [f"logs/{form.format(c=c, n=n)}.csv" for c in classes for n in (1, 2, 3)]
    expected = [c for c in classes for _ in range(3)]
    assert file_labels(paths, ()) == file_labels(paths, classes) == expected
    assert [file_labels([path], classes)[0] for path in paths] == expected


@pytest.mark.parametrize(
    ("names", "labels", "note"),
    [
        ("open1 open2 shut1", "open open shut", "taking open1, open2 as takes of open; if each number is a class"),
        ("walk walk2 run run2", "walk walk run run", "as takes of walk"),
        ("speed1 speed2", "speed1 speed2", "taking speed1, speed2 as different classes; if they are takes"),
        ("10kg 20kg empty", "10kg 20kg empty", "10kg, 20kg as different classes"),
        ("1_kg 2_kg empty", "1_kg 2_kg empty", "as different classes"),
        ("rpm100 rpm200 off", "rpm100 rpm200 off", "as different classes"),
        ("speed1_1 speed1_2 speed2_1 off_1", "speed1 speed1 speed2 off", "as different classes"),
        ("speed1.1 speed2.1 off.1", "speed1 speed2 off", ""),
        ("speed1.1/a speed2.1/a off.1/a", "speed1 speed2 off", ""),
        ("co2 h2 air", "co2 h2 air", ""),
        ("slow_run_1 slow_run_2 walk_1", "slow_run slow_run walk", ""),
        ("walk_run3 walk_take2 walk_01 sit_1", "walk walk walk sit", ""),
        ("0/a 1/a", "0 1", ""),
        ("train/0/a train/1/a test/0/a", "0 1 0", ""),
    ],
)
def test_a_note_says_whether_numbers_were_taken_as_takes_or_classes(names, labels, note):
    paths = [f"logs/{name}.csv" for name in names.split()]
    assert file_labels(paths, ()) == labels.split()
    notes = numbers_note(paths, labels.split(), ())
    assert note in notes[0] if note else not notes


@pytest.mark.parametrize(
    "form", ["open{}", "walk ({})", "0{}_walk", "walk_2026-03-0{}", "walk_take{}", "open{}/data", "walk/2026-03-0{}/a"]
)
def test_an_earlier_design_keeps_its_numbered_classes(form):
    paths = [f"logs/{form.format(n)}.csv" for n in (1, 2, 3)]
    classes = [path.split("/")[-2] if "/" in form else path[5:-4] for path in paths]
    assert file_labels(paths, classes) == classes
    assert file_labels(paths[1:2], classes) == classes[1:2]


def column(folder, labels):
    rows = [f"{k * 7 % 11};{k * 5 % 13};{label}\n" for label in labels for k in range(20)]
    (folder / "log.csv").write_text("warmth;damp;Label\n" + "".join(rows))
    return [folder / "log.csv"]


@pytest.mark.parametrize(("cell", "label"), [("", None), (" NA", "label")])
def test_an_empty_label_column_is_all_normal(tmp_path, cell, label):
    design = phiq.design(column(tmp_path, [cell] * 3), anomaly=True, label=label, tune=False)
    assert [each.name for each in design.inputs] == ["warmth", "damp"]
    assert read_for(design, [tmp_path / "log.csv"]).classes.tolist() == [0] * 60


def test_rows_beside_a_marked_fault_are_the_normal_ones(tmp_path):
    log = read_training(column(tmp_path, ["", "fault"]), label=None, anomaly=True)
    assert log.counted.tolist() == [True] * 20 + [False] * 20


@pytest.mark.parametrize(
    ("labels", "options", "kept"),
    [
        ("walk run null", {}, 3),
        ("walk run None", {}, 3),
        ("fire NA", {}, 2),
        ("EU APAC NA", {}, 3),
        ("walk run NA", {"negative": ["NA"]}, 3),
        ("walk run NA", {}, 2),
        ("walk run NULL", {}, 2),
        ("0 1 null", {}, 2),
    ],
)
def test_null_is_a_class_where_it_plainly_is_one(tmp_path, labels, options, kept):
    log = read_training(column(tmp_path, labels.split()), label=None, **options)
    assert log.counted.tolist() == [True] * 20 * kept + [False] * 20 * (len(labels.split()) - kept)


def test_a_file_called_null_is_a_class_and_evaluates(tmp_path):
    for k, name in enumerate(("null", "NA", "drill")):
        write_log(tmp_path / f"{name}.csv", truth=[name] * 30, seed=k)
    design = phiq.design(tmp_path, label="file", tune=False)
    assert sorted(design.labels.names) == ["NA", "drill", "null"]
    assert names_of(read_for(design, [tmp_path / "null.csv"])) == ["null"] * 30
