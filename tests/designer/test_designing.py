"""From a log to an integer design."""

import numpy as np
import pytest

from phiq.core import reference
from phiq.core.errors import InputError
from phiq.core.formats.design_file import design_text
from phiq.core.formats.spec import Spec
from phiq.designer.pipeline import design_log
from phiq.designer.problem.folds import assign_folds
from phiq.designer.problem.scales import choose_scales
from support import log_of


def noisy(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    positive = rng.random(rows) < 0.4
    return log_of(rng.normal(size=(rows, 3)) + np.outer(positive, [2, 1, 0]), positive)


def decisions(design, log):
    return reference.answer(design, log.codes(design)[0]).decision


@pytest.mark.parametrize(("low", "high", "threshold"), [(10, 11, 11), (-11, -10, -10), (100, 200, 150)])
def test_a_threshold_goes_to_the_middle_of_its_gap(low, high, threshold):
    log = log_of([low, high], [False, True])
    design = design_log(log, Spec())
    assert design.channels[0].thresholds == (threshold,)
    assert decisions(design, log).tolist() == [0, 1]
    assert design.made.held_out is None


def test_equal_evidence_decides_0():
    log = log_of([1, 1, 1, 2, 2, 3, 3, 3], [0, 0, 0, 0, 1, 1, 1, 1])
    design = design_log(log, Spec(tune=False), assess=False)
    assert decisions(design, log).tolist() == [0, 0, 0, 0, 0, 1, 1, 1]


def test_the_same_log_gives_the_same_bytes_on_any_number_of_workers():
    log = noisy(2000)
    assert design_text(design_log(log, Spec(bits=1), jobs=1)) == design_text(design_log(log, Spec(bits=1), jobs=2))


@pytest.mark.parametrize("fusion", ["table", "additive", "pairs"])
def test_training_figures_are_those_of_the_integer_design(fusion):
    log = noisy()
    design = design_log(log, Spec(fusion=fusion, tune=False))
    assert design.made.training.error == np.mean(decisions(design, log) != log.positive)
    assert design.made.training.error < design.made.held_out.error < 0.2
    assert all(channel.levels <= 4 for channel in design.channels)


def test_too_large_a_table_is_refused():
    with pytest.raises(InputError, match="--fusion additive"):
        design_log(noisy(), Spec(fusion="table", bits=5, tune=False))


@pytest.mark.parametrize(
    ("columns", "gains", "low", "high"),
    [
        ([[19.0, 23.18, 21.5]], [100], -32768, 32767),
        ([[0, 200, 7]], [1], 0, 65535),
        ([[-5, 200, 7]], [1], -32768, 32767),
        ([[0, 4_000_000_000, 7]], [1], 0, 2**32 - 1),
        ([[0, 1023, 7], [0.0026, 0.0065, 0.004]], [1, 1e6], -32768, 32767),
        ([[0, 30000, 7], [0.5, 1.5, 1]], [1, 1e4], -(2**31), 2**31 - 1),
        ([[101325.1, 101325.7, 101326.2]], [1e4], -(2**31), 2**31 - 1),
    ],
)
def test_scales(columns, gains, low, high):
    scales = choose_scales(log_of(np.transpose(columns), [0, 1, 0]))
    assert [scale.gain for scale in scales] == gains
    assert (scales[0].low, scales[0].high) == (low, high)


def test_one_glitch_sets_no_scale_and_later_saturates_and_is_counted(caplog):
    log = noisy(5000)
    log.readings[17, 0] = 1e9
    design = design_log(log, Spec(tune=False), assess=False)
    assert design.channels[0].scale.gain == 1000
    assert "left out 1 row with ch0 far from the rest" in caplog.text
    codes, [note] = log.codes(design)
    assert codes[17, 0] == design.channels[0].scale.high and "ch0: 1 of 5,000 readings lie outside" in note


def test_a_stated_adc_transfer_is_kept():
    spec = Spec(tune=False, channel={"CH0": {"gain": -50, "offset": 512, "range": [0, 1023], "unit": "V"}})
    channel = design_log(noisy(), spec, assess=False).channels[0]
    assert (channel.scale.codes([0, 2, 100]).tolist(), channel.unit) == ([512, 412, 0], "V")


def test_folds_are_contiguous_within_each_class():
    positive = np.arange(100) % 10 < 3
    fold = assign_folds(positive, np.zeros(100, int)).of_row
    assert fold[positive].tolist() == np.repeat(range(5), 6).tolist()
    assert fold[~positive].tolist() == np.repeat(range(5), 14).tolist()


def test_whole_files_stay_together_when_there_are_enough():
    files = np.repeat(range(8), [10, 20, 30, 40, 10, 20, 30, 40])
    fold, how, *_ = assign_folds(files < 4, files)
    assert how == "whole files"
    assert all(len(set(fold[files == file])) == 1 for file in range(8))
    assert all(set(files[fold == each] < 4) == {True, False} for each in range(4))
    assert assign_folds(files < 2, files)[1] != "whole files"
