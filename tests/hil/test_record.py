"""Recording from sketches that phiq did not write."""

import os
import signal
import threading
import time
import tty

import pytest

from support import cli


@pytest.fixture
def sketch():
    """A port that prints some text after a moment, and then does something."""

    def start(text, then=lambda device: None):
        device, host = os.openpty()
        tty.setraw(host)
        name = os.ttyname(host)

        def speak():
            time.sleep(0.5)
            os.write(device, text)
            time.sleep(1.5)
            then(device)

        threading.Thread(target=speak, daemon=True).start()
        return name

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
    assert (tmp_path / "log.csv").read_text() == f"{header},label\n1,2.5,'=on\n3,-4,'=on\n5,6,'=on\n"


def test_rows_follow_the_columns_of_the_log(tmp_path, sketch):
    (tmp_path / "log.csv").write_text("state,heat,smoke\nfire,600,1")
    port = sketch(b"smoke:1,heat:2\nsmoke:3,heat:4\n")
    assert cli("record", "--port", port, "--label", "calm", "--rows", 2, "-o", tmp_path / "log.csv").code == 0
    assert (tmp_path / "log.csv").read_text() == "state,heat,smoke\nfire,600,1\ncalm,2,1\ncalm,4,3\n"


def test_a_log_with_other_columns_is_left_alone(tmp_path, sketch):
    (tmp_path / "log.csv").write_text("a,b,c,label\n1,2,3,x")
    done = cli("record", "--port", sketch(b"1,2\n3,4\n"), "--label", "y", "-o", tmp_path / "log.csv")
    assert done.code == 2 and (tmp_path / "log.csv").read_text() == "a,b,c,label\n1,2,3,x"
