"""Losses, divergences and experiments, against known answers."""

import json
import math
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

import phiq
from phiq import Divergence, InputError, Loss
from phiq.core.formats.spec import Spec
from phiq.designer.assessment.bounds import interval_labellings
from phiq.designer.objectives.losses import LOSSES
from phiq.designer.objectives.theory import MARGINS, TWINS
from phiq.designer.pipeline import design_log
from support import KNOWN, cli, counted_log, log_of, write_log

CONVERSION, BLACKWELL = KNOWN["loss_from_divergence"], KNOWN["blackwell"]
NAMED = {loss: name for name, loss in TWINS.items()} | {"symmetric_kl": "symmetric_kl"}
G = {
    "v": None,
    "v^2": lambda v: v**2,
    "exp(v-1)": lambda v: math.exp(v - 1),
    "ln(1+exp(v)/2)": lambda v: np.log1p(np.exp(v) / 2),
    "exp(v)+v-1": lambda v: np.exp(v) + v - 1,
}


def known(values):
    return pytest.approx(values, abs=CONVERSION["tol"])


@pytest.mark.parametrize("name", NAMED)
def test_psi_and_its_fixed_point(name):
    divergence, case = Divergence(NAMED[name]), CONVERSION["divergences"][name]
    assert divergence(CONVERSION["u"]) == known(case["f"])
    assert divergence.psi(CONVERSION["beta"]) == known(case["Psi"])
    assert divergence.u_star == known(case["u_star"])
    assert (divergence.psi(-0.5) == np.inf) == (name != "symmetric_kl")


@pytest.mark.parametrize("case", CONVERSION["constructed"], ids=lambda case: f"{case['f']} {case['g']}")
def test_a_loss_made_from_a_divergence_has_that_divergence(case):
    loss = Divergence(NAMED[case["f"]]).loss(G[case["g"]])
    assert loss(CONVERSION["alpha"]) == known(case["phi"])
    assert (loss.convex, loss.calibrated) == (case["convex"], True)
    assert loss.f(CONVERSION["u"]) == pytest.approx(CONVERSION["divergences"][case["f"]]["f"], abs=1e-7)


def test_kl_has_no_loss_but_a_tilted_hellinger_has():
    with pytest.raises(InputError, match="treats the classes alike"):
        Divergence("kl").loss()
    assert Divergence(lambda u: 3 * (u - 1) - 2 * math.sqrt(u)).psi(2) == known(0.5)
    with pytest.raises(InputError, match="not convex"):
        Divergence(np.sqrt)
    with pytest.raises(InputError, match="g must be"):
        Divergence("hellinger").loss(np.exp)


@pytest.mark.parametrize("name", MARGINS)
def test_best_scores_convexity_and_calibration(name):
    table, loss = KNOWN["loss_table"], Loss(name)
    assert (loss.convex, loss.calibrated) == (name not in ("zero_one", "sigmoid"), True)
    if loss.convex:
        assert loss.best_score(table["mu"], table["pi"]) == pytest.approx(table["losses"][name]["gamma"], abs=1e-6)


def test_a_loss_that_is_flat_at_0_is_not_calibrated_and_is_refused():
    perceptron = Loss(lambda margin: max(-margin, 0))
    assert perceptron.convex and not perceptron.calibrated
    with pytest.raises(InputError, match="not calibrated"):
        design_log(counted_log([1, 2], [2, 1]), Spec(loss=perceptron))


def test_universal_equivalence():
    expected = {(pair["f1"], pair["f2"]): pair["c_a_b"] for pair in KNOWN["universal_equivalence"]["pairs"]}
    for pair in combinations(KNOWN["loss_table"]["losses"], 2):
        found = Loss(pair[0]).equivalence(Loss(pair[1]))
        assert found == (pytest.approx(expected[pair], abs=1e-6) if pair in expected else None), pair


def test_excess_risk_bounds():
    assert Loss("hinge").excess_error(0.1) == pytest.approx(0.1, abs=1e-4)
    assert Loss("least_squares").excess_error(0.04) == pytest.approx(0.2, abs=1e-4)
    assert Loss("exponential").excess_error(0.2) == pytest.approx(0.6, abs=1e-4)


@pytest.mark.parametrize("name", LOSSES)
def test_risk_is_minus_the_divergence_and_garbling_never_lowers_it(name):
    rng, risk = np.random.default_rng(0), LOSSES[name].cell_risk
    for _ in range(20):
        masses = rng.dirichlet(np.ones(10)).reshape(2, 5)
        assert risk(*masses).sum() == pytest.approx(-masses[1] @ Loss(name).f(masses[0] / masses[1]), abs=1e-8)
        assert risk(*masses @ rng.dirichlet(np.ones(3) / 2, 5)).sum() >= risk(*masses).sum() - 1e-12


@pytest.mark.parametrize("case", KNOWN["capacity"]["interval_growth"])
def test_capacity(case):
    assert interval_labellings(case["points"], case["K"]) == case["labelings"]


@pytest.mark.parametrize(
    "own",
    [lambda a: math.exp(-a), Loss(lambda a: np.exp(-a / 3)), Divergence(lambda u: (u**0.5 - 1) ** 2), "Hellinger"],
)
def test_a_users_own_loss_or_divergence_designs_like_the_built_in_one(own):
    log = counted_log([2, 5, 30, 60, 90, 70, 43], [80, 95, 60, 35, 20, 7, 3])
    theirs, ours = (design_log(log, Spec(loss=loss, tune=False), assess=False) for loss in (own, "exponential"))
    assert theirs.channels == ours.channels
    assert theirs.made.training == ours.made.training


def test_a_users_loss_drives_a_tuned_joint_design():
    rng = np.random.default_rng(0)
    y = rng.random(600) < 0.5
    log = log_of(rng.normal(size=(600, 10)) + np.outer(y, [2, 2] + [0] * 8), y)
    design = design_log(log, Spec(loss=lambda a: np.logaddexp(0, 1 - a), fusion="additive"), assess=False)
    assert [channel.name for channel in design.channels] == ["ch0", "ch1"]
    assert design.made.training.error < 0.11


@pytest.mark.parametrize("name", ["kl", "symmetric_kl", "chernoff", "triangular", "capacitory", "variational"])
@pytest.mark.parametrize("seed", range(3))
def test_a_named_divergence_is_maximised(name, seed):
    counts = np.random.default_rng(seed).multinomial(400, np.random.default_rng(seed).dirichlet(np.ones(6) * 2, 2)) + 1
    laws = counts / counts.sum(axis=1, keepdims=True)
    cuts = {str(cut): np.add.reduceat(laws, [0, cut], axis=1) for cut in range(1, 6)}
    found = {each.name: each.divergences[name] for each in phiq.compare(cuts).experiments}
    design = design_log(counted_log(*counts), Spec(loss=name, bits=1, cells="interval", tune=False), assess=False)
    assert found[str(design.channels[0].thresholds[0])] == pytest.approx(max(found.values()))


def test_blackwell():
    result = phiq.compare(BLACKWELL["experiments"])
    for pair in BLACKWELL["pairs"]:
        assert ((pair["first"], pair["second"]) in result.dominates) == pair["first_dominates"]
    assert result.experiments[0].name == "X"


def test_compare_says_at_which_priors_each_design_wins(tmp_path):
    log = counted_log([30, 30, 40], [70, 25, 5])
    for name, loss in (("a", "hinge"), ("b", "exponential")):
        phiq.save_design(design_log(log, Spec(bits=1, loss=loss, tune=False)), tmp_path / f"{name}.json")
    files = [
        tmp_path / "a.json",
        tmp_path / "b.json",
        write_log(tmp_path / "l.csv", ch0=log.readings[:, 0], label=log.positive),
    ]
    result = json.loads(cli("compare", *files, "--json").out)
    assert result["dominates"] == []
    assert [each["error"] for each in result["experiments"]] == pytest.approx([0.3, 0.325])
    assert np.array(result["experiments"][1]["roc"]) == pytest.approx(np.array([[0, 0], [0.05, 0.4], [1, 1]]))
    # They cross where 0.3 = 0.6 p + 0.05 (1 - p).
    leads = [(lead["high"], lead["names"]) for lead in result["leads"] if len(lead["names"]) == 1]
    assert leads == [(0.454, [str(files[1])]), (0.699, [str(files[0])])]
    assert "None is best in every case" in cli("compare", *files).out


def test_set_ups_are_ranked_from_densities():
    gains = {f"gain {g}": {"x": {"positive": stats.norm(g), "negative": stats.norm()}} for g in (1, 3, 2)}
    result = phiq.compare(gains, tune=False)
    assert [each.name for each in result.experiments] == ["gain 3", "gain 2", "gain 1"]
    assert result.experiments[1].error == pytest.approx(stats.norm.cdf(-1), abs=0.002)
    assert ("gain 3", "gain 1") in result.dominates
