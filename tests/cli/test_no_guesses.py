"""What a node depends on comes from the log or from the user, and is never guessed."""

import re
from pathlib import Path

import numpy as np
import pytest

import phiq
from phiq.core.model.channels import Channel
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.inputs import Input, Scale
from phiq.logs.labels.class_names import plain_alarms
from support import cli, wired_design, write_log

PINS = '[channel.heat]\npin = "A0"\n'


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def spec(text):
    Path("spec.toml").write_text(text)
    return "spec.toml"


def states(names, rows=240, top=600, **more):
    state = np.arange(rows) // 10 % len(names)
    heat = np.random.default_rng(0).normal(top * (state + 1) / len(names), top / 100).astype(int)
    return write_log("log.csv", **more, heat=heat, state=np.array(names)[state])


def sparks():
    """40 events of two samples each, at 100 ms."""
    fire = np.isin(np.arange(4000), [k * 97 + 50 + own for k in range(40) for own in (0, 1)])
    heat = np.random.default_rng(0).normal(400 + 300 * fire, 10).astype(int)
    return write_log("log.csv", millis=100 * np.arange(4000), heat=heat, state=np.where(fire, "fire", "calm"))


def design(log, **options):
    return phiq.design(log, **{"label": "state", "tune": False} | options)


def refused(*args, **options):
    with pytest.raises(phiq.InputError) as error:
        phiq.generate(*args, **options)
    return str(error.value)


def main_c(tmp_path):
    return (tmp_path / "out" / "src" / "main.c").read_text()


@pytest.mark.parametrize(
    ("names", "raised"),
    [
        ("idle,normal,fault", "fault"),
        ("OK,healthy,worn bearing,Overheat", "worn bearing,Overheat"),
        ("NoGas,Smoke,Gas", "Smoke,Gas"),
        ("ok,not_ok", "not_ok"),
        ("safe,unsafe", "unsafe"),
        ("fault free,fault", "fault"),
        ("running,fault", "fault"),
        ("pump on,leak", "leak"),
        ("person,no person", "person"),
        ("1,-1", "1"),
        ("running,bearing,imbalance", None),
        ("low,medium,high", None),
        ("idle,running,fault", None),
        ("off,on,fault", None),
        ("normal,no_flow,leak", None),
        ("0,1,2", None),
        ("1,2", None),
        ("left,right", None),
        ("stable,unstable", None),
        ("idle,normal", None),
        ("idle,running", "running"),
        ("kein Alarm,Alarm", "Alarm"),
        ("working,not working", None),
        ("flow,no flow", None),
        ("running,no oil", None),
        ("pump on,stalled", None),
        ("present,missing", None),
        ("kein Alarm,Feuer", None),
        ("sin gas,fuga", None),
        ("normal,kein Alarm,Alarm", None),
        ("before failure,seized", None),
        ("off,running ok", None),
        ("normal,smoke cleared", None),
    ],
)
def test_only_plain_names_settle_the_alarm(names, raised):
    names = names.split(",")
    assert plain_alarms(names) == (raised and tuple(name in raised.split(",") for name in names))


@pytest.mark.parametrize("values", [["0", "1"], ["no", "yes"], ["false", "true"]])
def test_a_column_that_names_health_does_not_alarm_on_health(values):
    state = np.arange(200) // 10 % 2
    for column, asks in (("healthy", True), ("is_ok", True), ("noFault", True), ("not_ok", False), ("leak", False)):
        log = write_log("log.csv", heat=300 + 300 * state + np.arange(200) % 7, **{column: np.array(values)[state]})
        assert design(log, label=column).alarm_withheld == asks
        if asks:
            with pytest.raises(phiq.InputError, match="--negative"):
                design(log, label=column, anomaly=True)


def test_every_quiet_class_is_spared_and_the_summary_says_so():
    done = cli("design", states(["idle", "normal", "fault"]), "--label", "state", "--no-tune", "--spec", spec(PINS))
    made = phiq.load_design("design.json")
    assert "The alarm is raised by: fault\n" in done.out
    assert dict(zip(made.labels.names, made.setup.alarms(made.labels), strict=True)) == {
        "idle": False,
        "normal": False,
        "fault": True,
    }
    phiq.generate(made, "out", board="uno")


@pytest.mark.parametrize(
    ("names", "flag", "answer"),
    [
        (["running", "bearing", "imbalance"], "--alarm-classes", 'alarm_classes = "bearing,imbalance"\n'),
        (["left", "right"], "--positive", 'positive = "right"\n'),
    ],
)
def test_no_pin_is_driven_on_a_guess(tmp_path, names, flag, answer):
    done = cli("run", states(names), "--label", "state", "--no-tune", "--spec", spec(PINS), "-o", "out")
    assert done.code == 2 and flag in done.err and not (tmp_path / "out").exists()
    phiq.generate(design("log.csv"), "out", board="uno")
    assert "phiq_port_output(" not in main_c(tmp_path)
    for wiring in (PINS, 'alarm_pin = "D7"'):
        assert flag in refused("out", "out", board="uno", spec=spec(wiring))
    phiq.generate(design("log.csv", spec=spec('alarm_pin = "none"\n' + PINS)), "quiet", board="uno")
    phiq.generate("out", "out", board="uno", spec=spec(answer + PINS))
    assert "phiq_port_output(" in main_c(tmp_path)


def test_more_rows_do_not_flip_two_neutral_names():
    assert len({design(states(names)).labels for names in (["a", "a", "b"], ["b", "b", "a"])}) == 1
    for options, setting in (({"max_false_alarm": 0.1}, "--positive"), ({"anomaly": True}, "--negative")):
        with pytest.raises(phiq.InputError, match=setting):
            design("log.csv", **options)


def test_an_estimator_drives_no_pin_for_the_class_called_normal():
    model = phiq.PhiqClassifier(tune=False).fit(np.arange(40.0)[:, None], ["fault"] * 20 + ["normal"] * 20)
    assert model.design_.setup.alarm_pin == "none"


def test_the_node_runs_at_the_logs_period(tmp_path):
    made = design(sparks(), spec=spec(PINS))
    phiq.generate(made, "out")
    assert re.search(r"define PERIOD_MS \D*(32_C\()?100\b", main_c(tmp_path)) and made.made.held_out.events.caught == 40
    assert "design again with --period-ms 1000" in refused(made, "slow", spec=spec("period_ms = 1000"))


@pytest.mark.parametrize("column", ["time", "uptime"])
def test_a_time_with_no_unit_gives_no_node_at_a_guessed_period(tmp_path, column):
    log = states(["calm", "fire"], **{column: 5000 + 100 * np.arange(240)})
    made = design(log)
    phiq.generate(made, "library")
    assert "--period-ms" in refused(made, "out", spec=spec(PINS))
    phiq.generate(made, "out", spec=spec("period_ms = 100\n" + PINS))
    phiq.generate(design(log, period_ms=100), "out", spec=spec(PINS))
    phiq.generate(design(states(["calm", "fire"], **{column: np.arange(240)})), "rows", spec=spec(PINS))


@pytest.mark.parametrize(("zeros", "watched"), [([0], True), ([50, 51, 200], True), ([50, 51, 52], False)])
def test_a_lone_zero_in_the_log_does_not_hide_an_unplugged_sensor(zeros, watched):
    state = np.arange(400) // 20 % 2
    heat = 300 + 300 * state + np.arange(400) % 7
    heat[zeros] = 0
    phiq.generate(design(write_log("log.csv", heat=heat, state=state), spec=spec(PINS)), "out")
    with phiq.connect("out") as mote:
        mote.set(heat=0)
        mote.advance(3)
        assert mote.alarm == watched


def test_a_slower_node_misses_the_events_between_its_samples():
    made = design(sparks(), period_ms=1000)
    seen = sum((k * 97 + 50) % 10 in (0, 9) for k in range(40))
    for events in (made.made.held_out.events, phiq.evaluate(made, "log.csv").events):
        assert events.total == 40 and seen <= events.caught <= seen + 2  # a false alarm may chance to follow one
    assert made.setup.period_ms == 1000 and made.made.verdict != "ready"
    assert "shorter period_ms" in made.made.reasons[0].advice and not made.made.held_out.operating_points
    with pytest.raises(phiq.InputError, match="too few are left"):
        design("log.csv", period_ms=600_000)


def test_a_faster_node_has_no_figures_in_time_and_no_rule():
    events = design(sparks(), period_ms=20).made.held_out.events
    assert (events.false_alarms_per_day, events.delay_seconds) == (None, None)
    for options in ({"debounce": "2/3", "period_ms": 20}, {"window": 8, "rate": 50}):
        with pytest.raises(phiq.InputError, match="the log"):
            design("log.csv", **options)


def test_logs_of_two_periods_give_a_rule_at_the_longer(tmp_path):
    states(["calm", "fire"], millis=100 * np.arange(240))
    (tmp_path / "log.csv").rename("slow.csv")
    made = design([states(["calm", "fire"], millis=50 * np.arange(240)), "slow.csv"], debounce="2/3")
    assert (made.setup.period_ms, made.made.training.rows) == (100, 240 + 120)


def test_a_window_with_no_rate_gives_no_firmware(tmp_path):
    made = design(states(["calm", "fire"]), window=5, features="heat: mean")
    assert "--rate" in refused(made, "out")
    phiq.generate(made, "out", spec=spec("rate = 50"))
    assert "PERIOD_US UINT32_C(20000)" in (tmp_path / "out/lib/mote/mote.h").read_text()


def test_a_design_does_not_load_into_an_image_with_another_period():
    phiq.generate(design(states(["calm", "fire"])), "out", loadable=True)
    log = states(["calm", "fire"], millis=500 * np.arange(240))
    for options in ({}, {"debounce": "2/3"}):
        with pytest.raises(phiq.InputError, match="period_ms is 500"):
            phiq.load("out", design(log, **options))
    shaped = design(log, shape="out", debounce="2/3")
    assert (shaped.made.period_ms, shaped.made.training.rows) == (1000, 120)


@pytest.mark.parametrize(("board", "pin", "top", "bits"), [("stm32f100", "PA0", 600, 12), ("uno", "A0", 3000, 10)])
def test_an_adc_that_could_differ_from_the_logs_is_asked_about(board, pin, top, bits):
    made, pins = design(states(["calm", "fire"], top=top)), PINS.replace("A0", pin)
    phiq.generate(made, "library", board=board)
    assert "add adc_bits" in refused(made, "out", board=board, spec=spec(pins))
    assert "gain = " in refused(made, "out", board=board, spec=spec(f"adc_bits = {22 - bits}\n{pins}"))
    phiq.generate(design(states(["calm", "fire"], top=2**bits * 0.6)), "out", board=board, spec=spec(pins))


def test_record_keeps_the_width_with_the_log(bench):
    phiq.generate(wired_design(), "before", board="uno")
    board = bench(phiq.build("before").elf)
    board.await_upload()
    phiq.record(board.port, "calm", "log.csv", rows=6, pins=["heat=A0"], board="uno", period_ms=10)
    with Path("log.csv").open("a") as file:
        file.writelines(f"100,fire,{4e9 + k / 100:.6f}\n" for k in range(6))
    made = design("log.csv", label="label", spec=spec(PINS))
    phiq.generate(made, "out", board="uno")  # the codes alone are too low to show ten bits
    assert "have 10 bits" in refused(made, "stm", board="stm32f100", spec=spec(PINS.replace("A0", "PA0")))
    assert design(states(["calm", "fire"])).setup.adc_bits is None  # another log, with the same name


def test_a_log_with_negative_codes_is_not_put_on_a_pin():
    state = np.arange(240) // 10 % 2
    log = write_log("log.csv", heat=-100 + 600 * state + np.arange(240) % 7, state=state)
    assert "goes down to -100" in refused(design(log, spec=spec(PINS)), "out", board="uno")


def test_a_log_of_only_faults_is_not_taken_as_normal():
    with pytest.raises(phiq.InputError, match="--negative"):
        design(states(["fire"]), anomaly=True)
    assert design("log.csv", anomaly=True, negative="fire").labels.negative == ("fire",)


def test_many_classes_whose_alarm_never_comes_are_useless():
    state = np.array(["idle", "normal", "normal", "fault", "normal"])[np.arange(600) // 10 % 5]
    log = write_log("log.csv", heat=np.where(state == "idle", 300, 600), state=state)
    with pytest.raises(phiq.PhiqError, match="Its alarm is little or no better"):
        phiq.generate(design(log), "out")
    assert design(log, alarm_classes=["normal", "fault"]).made.verdict == "doubtful"


def test_a_useless_design_goes_no_further_without_force(tmp_path):
    rng = np.random.default_rng(0)
    write_log("noise.csv", heat=rng.integers(0, 1000, 300), state=np.where(np.arange(300) // 5 % 4, "calm", "fire"))
    done = cli("run", "noise.csv", "--label", "state", "--no-tune", "-o", "out")
    assert done.code == 1 and "--force" in done.err
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"design.json", "report.html"}
    ways = [[], ["--force"], ["--spec", spec("force = true")]]
    assert [cli("generate", "out/design.json", "-o", "forced", *way).code for way in ways] == [1, 0, 0]
    phiq.generate(good := design(states(["calm", "fire"])), "out")
    assert cli("run", "noise.csv", "--label", "state", "--no-tune", "-o", "out").code == 1
    assert phiq.load_design("out/design.json") == good


@pytest.mark.parametrize("name", ["triggered", "node/design", "hysteresis"])
def test_generate_refuses_a_rule_that_the_design_cannot_have(request, name):
    stored = request.config.rootpath / "tests" / "stored" / "2" / f"{name}.json"
    assert "debounce" in refused(stored, "out", spec=spec('debounce = "3/5"'))


def test_a_rule_that_is_added_later_withdraws_the_figures():
    made = design(states(["calm", "fire"]))
    phiq.generate(made, "out", spec=spec('debounce = "3/5"'))
    later = phiq.load_design("out/design.json").made
    assert (made.made.verdict, later.verdict, later.held_out) == ("ready", "doubtful", None)
    assert "no figure counts it" in phiq.report("out", "log.csv").read_text()


def test_generate_takes_the_designs_own_spec_and_no_other_design_options():
    own = 'label = "STATE"\nbits = 1\nseed = 4\nmiss_cost = 2\n[channel.heat]\nbits = 1\nunit = "K"\n'
    made = phiq.design(states(["calm", "fire"]), spec=spec(own), seed=5, tune=False)
    phiq.generate(made, "out", spec="spec.toml")
    for key in ("bits = 2", "hysteresis = true", 'positive = "calm"', 'name = "x"', "channel.heat.noise = 3"):
        assert "design again" in refused(made, "out", spec=spec(key))
    for key in ('region = "EU868"', "spreading_factor = 9"):
        assert "needs nodes" in refused(made, "out", spec=spec(key))


def test_generating_again_does_not_drop_what_the_project_had(tmp_path):
    made = design(states(["calm", "fire"]))
    phiq.generate(made, "out", spec=spec(PINS + "[limits]\noffset = 40"), loadable=True, lock=True)
    assert phiq.load_design("out/design.json").setup.lock
    assert "would lose --loadable, a pin for heat, --lock, [limits]." in refused(made, "out")
    phiq.generate(made, "out", spec="spec.toml", loadable=True, lock=False)
    phiq.generate(made, "out", force=True)
    assert phiq.load_design("out/design.json") == made


def test_size_is_honoured_with_calibration():
    scale = Scale(low=0, high=1023)
    channels = [Channel.raw(Input(name=f"c{k}", scale=scale), [200, 400, 600], range(4)) for k in range(12)]
    tables = [Table(channels=[k], scores=[-900, -k, 40, 1000]) for k in range(12)]
    for style in ("speed", "size"):
        wide = phiq.Design(name="wide", channels=channels, fusion=Fusion(bias=[0], tables=tables))
        phiq.generate(wide, style, board="uno", optimize=style, calibration=True)
    assert phiq.build("size").decision_flash_bytes < phiq.build("speed").decision_flash_bytes
    assert phiq.verify("size").passed


def test_the_logistic_loss_has_any_letter_case():
    log = states(["idle", "normal", "fault"])
    assert design(log, loss=" Logistic").hash == design(log, loss="logistic").hash
