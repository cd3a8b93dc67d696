"""Held-out error of phiq's defaults at 2 bits a channel, beside four baselines, on seven public logs."""

import numpy as np
from public_logs import SETS, magic_codes, splits
from scipy.stats import gmean
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from phiq import PhiqClassifier
from phiq.designer.losses.builtin import LOGISTIC
from phiq.designer.problem.sample import Sample
from phiq.designer.search.quantizers import design_alone


def uniform(x, y, levels):
    return np.linspace(x.min(), x.max(), levels + 1)[1:-1]


def lloyd_max(x, y, levels):
    means = KMeans(min(levels, len(np.unique(x))), n_init=3, random_state=0).fit(x[:, None])
    centres = np.sort(means.cluster_centers_.ravel())
    return (centres[1:] + centres[:-1]) / 2


def alone(x, y, levels):
    values, ranks = np.unique(x, return_inverse=True)
    sample = Sample(ranks[:, None], y, np.ones(len(y)))
    cuts = design_alone(sample, 0, LOGISTIC.cell_risk, levels, levels, 1024).thresholds
    return (values[cuts - 1] + values[cuts]) / 2


def quantized(place):
    """Every channel cut by `place`, then logistic regression on the symbols."""

    def predict(split, bits):
        cuts = [place(column, split.y, 2**bits) for column in split.x.T]

        def one_hot(x):
            return np.hstack([np.eye(2**bits)[np.searchsorted(c, v, "right")] for c, v in zip(cuts, x.T, strict=True)])

        return LogisticRegression(max_iter=1000).fit(one_hot(split.x), split.y).predict(one_hot(split.test_x))

    return predict


def tree(split, bits):
    return DecisionTreeClassifier(max_depth=4, random_state=0).fit(split.x, split.y).predict(split.test_x)


def ours(split, bits):
    return PhiqClassifier(bits, n_jobs=-1).fit(split.x, split.y, split.files).predict(split.test_x)


METHODS = {
    "uniform": quantized(uniform),
    "Lloyd-Max": quantized(lloyd_max),
    "each alone": quantized(alone),
    "tree, depth 4": tree,
    "phiq": ours,
}


def errors(parts, bits):
    truth = np.concatenate([part.test_y for part in parts])
    return [100 * np.mean(np.concatenate([m(part, bits) for part in parts]) != truth) for m in METHODS.values()]


def row(title, cells):
    print(f"| {title:34} | " + " | ".join(f"{cell:>13}" for cell in cells) + " |", flush=True)


def main():
    row("Held-out error, %", METHODS)
    table = {}
    for name in SETS:
        table[name] = errors(splits(name), 2)
        row(name, [f"{error:.1f}" for error in table[name]])
    for title, names in (("all seven", SETS), ("without telosb", SETS.keys() - {"telosb"})):
        means = gmean([table[name] for name in names])
        row(f"geometric mean, {title}", [f"{mean:.2f}" for mean in means])
        row("  phiq is lower by", [*(f"{1 - means[-1] / mean:.0%}" for mean in means[:-1]), ""])
    for bits in (2, 3):
        row(f"magic as 10-bit codes, {bits} bits", [f"{error:.2f}" for error in errors([magic_codes()], bits)])


if __name__ == "__main__":
    main()
