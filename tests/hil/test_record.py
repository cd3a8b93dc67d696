"""Recording from sketches that phiq did not write."""

import os
import re
import signal
import tty

import pytest

from phiq.hil.transport.link import Link
from phiq.logs.reading import read_training
from support import cli


def untimed(log):
    """A new log's text, less the time that must end each line."""
    text, found = re.subn(r",(host_time|\d{10}\.\d{6})\n", "\n", log.read_text())
    assert found == text.count("\n")
    return text


@pytest.fixture
def sketch(monkeypatch):
    """A port that prints some text after a silence, and does something once that is read and all is quiet.

    It keeps step with the reader and not with the clock, so a busy machine changes nothing.
    """
    read = Link.read
    monkeypatch.setattr("phiq.hil.bench.listener.HEADER_SECONDS", 0)

    def start(text, then=lambda device: None):
        device, host = os.openpty()
        tty.setraw(host)
        silences, unread = 0, len(text)

        def in_step(link, wanted):
            nonlocal silences, unread
            unread -= len(data := read(link, wanted))
            if not data and (not silences or not unread):
                silences += 1
                if silences == 1:
                    os.write(device, text)
                elif silences == 3:
                    then(device)
            return data

        monkeypatch.setattr(Link, "read", in_step)
        return os.ttyname(host)

    return start


@pytest.mark.parametrize(
    ("text", "header"),
    [
        (b"Ready.\r\n1,2.5\r\n3,-4\r\noops\r\n5,6\r\n7,", "ch1,ch2"),
        (b"=1+1, b\n1, 2.5\n3, -4\n9\n5, 6\n", "'=1+1,b"),
        (b"t:1 h:2.5\nt:3 h:-4\nt:5 h:6\n", "t,h"),
        (b"t: 1 C, h: 2.5 %\nt: 3 C, h: -4 %\nretry: 1, err: 5\nt: 5 C, h: 6 %\n", "t,h"),
        (b"1,2.5,\n3,-4,\n5,6,\n", "ch1,ch2"),
    ],
)
@pytest.mark.parametrize("ending", ["ctrl-c", "cable"])
def test_any_sketch_is_recorded_and_no_ending_loses_a_row(tmp_path, sketch, text, header, ending):
    then = os.close if ending == "cable" else lambda _: os.kill(os.getpid(), signal.SIGINT)
    done = cli("record", "--port", sketch(text, then), "--label", "=on", "-o", tmp_path / "log.csv")
    assert done.code == (3 if ending == "cable" else 0)
    assert untimed(tmp_path / "log.csv") == f"{header},label\n1,2.5,'=on\n3,-4,'=on\n5,6,'=on\n"


def test_rows_follow_the_columns_of_the_log(tmp_path, sketch):
    (tmp_path / "log.csv").write_text("state,heat,smoke\nfire,600,1")
    port = sketch(b"smoke:1,heat:2\nsmoke:3,heat:4\n")
    assert cli("record", "--port", port, "--label", "calm", "--rows", 2, "-o", tmp_path / "log.csv").code == 0
    assert (tmp_path / "log.csv").read_text() == "state,heat,smoke\nfire,600,1\ncalm,2,1\ncalm,4,3\n"


def test_a_log_with_other_columns_is_left_alone(tmp_path, sketch):
    (tmp_path / "log.csv").write_text("a,b,c,label\n1,2,3,x")
    done = cli("record", "--port", sketch(b"1,2\n3,4\n"), "--label", "y", "-o", tmp_path / "log.csv")
    assert done.code == 2 and (tmp_path / "log.csv").read_text() == "a,b,c,label\n1,2,3,x"


@pytest.mark.parametrize(
    ("text", "flags", "recorded"),
    [
        (
            b"heat:21,smoke:400\n" * 2,
            ["--channels", "smoke,heat"],
            "smoke,heat,label\n400,21,'-fault\n400,21,'-fault\n",
        ),
        (b"Air: 1 V\nDamp: 2\nAir: 300 mV\nDamp: 4\n" * 2, [], "Air,Damp,label\n1,2,'-fault\n0.3,4,'-fault\n"),
        (b"[09:00:01.100] (1.5, 2)\n" * 2, [], "ch1,ch2,label\n1.5,2,'-fault\n1.5,2,'-fault\n"),
    ],
)
def test_it_records_what_the_reader_reads_and_a_label_comes_back(tmp_path, sketch, text, flags, recorded):
    log = tmp_path / "log.csv"
    done = cli("record", "--port", sketch(text), "--label=-fault", "--rows", 2, "-o", log, *flags)
    assert untimed(log) == recorded, done.err
    log.write_text(f"{recorded}7,7,ok\n")
    assert read_training([log], label="label").labels.names == ("ok", "-fault")


def test_rows_are_added_in_the_logs_own_dialect_or_refused(tmp_path, sketch):
    (log := tmp_path / "log.csv").write_text("a;b;label\n1,5;2;x\n")
    assert cli("record", "--port", sketch(b"3.25,4\n" * 2), "--label", "y", "--rows", 1, "-o", log).code == 0
    assert log.read_text() == "a;b;label\n1,5;2;x\n3,25;4;y\n"
    log.write_text("a;b;label;host_time\n1,5;2;x;1700000000,000000\n")
    assert cli("record", "--port", sketch(b"3.25,4\n" * 2), "--label", "y", "--rows", 1, "-o", log).code == 0
    assert re.search(r"\n3,25;4;y;\d{10},\d{6}\n$", log.read_text())
    log.write_bytes(before := "a,b,label\n1,2,x\n".encode("utf-16"))
    done = cli("record", "--port", "loop://", "--label", "y", "-o", log)
    assert (done.code, log.read_bytes()) == (2, before) and "UTF-8" in done.err
