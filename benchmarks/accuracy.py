"""Balanced error on each public task's later rows: phiq with `balanced`, beside its rivals."""

import numpy as np
from public_logs import TASKS, earlier_and_later
from scipy.stats import gmean
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from phiq import PhiqClassifier
from phiq.designer.objectives.losses import LOGISTIC
from phiq.designer.problem.sample import Sample
from phiq.designer.search.exact import design_alone

LEVELS = 4


def uniform(x, y):
    return np.linspace(x.min(), x.max(), LEVELS + 1)[1:-1]


def lloyd_max(x, y):
    means = KMeans(min(LEVELS, len(np.unique(x))), n_init=3, random_state=0).fit(x[:, None])
    centres = np.sort(means.cluster_centers_.ravel())
    return (centres[1:] + centres[:-1]) / 2


def alone(x, y):
    values, ranks = np.unique(x, return_inverse=True)
    sample = Sample(ranks[:, None], y, 0.5 / np.where(y, y.mean(), 1 - y.mean()))
    cuts = design_alone(sample, 0, LOGISTIC.least_risk, LEVELS, LEVELS, 1024).thresholds
    return (values[cuts - 1] + values[cuts]) / 2


def quantized(place):
    """Every channel cut by `place`, then logistic regression on the symbols."""

    def predict(log, later):
        cuts = [place(column, log.positive) for column in log.readings.T]

        def one_hot(x):
            return np.hstack([np.eye(LEVELS)[np.searchsorted(c, v, "right")] for c, v in zip(cuts, x.T, strict=True)])

        model = LogisticRegression(max_iter=1000, class_weight="balanced")
        return model.fit(one_hot(log.readings), log.positive).predict(one_hot(later))

    return predict


def tree(log, later):
    """Its depth is chosen on five contiguous stretches of each class."""
    model = DecisionTreeClassifier(class_weight="balanced", random_state=0)
    search = GridSearchCV(model, {"max_depth": range(1, 11)}, scoring="balanced_accuracy", cv=5)
    return search.fit(log.readings, log.positive).predict(later)


def boosting(log, later):
    model = HistGradientBoostingClassifier(early_stopping=False, class_weight="balanced")
    return model.fit(log.readings, log.positive).predict(later)


def ours(log, later):
    return PhiqClassifier(balanced=True).fit(log.readings, log.positive, log.files).predict(later)


METHODS = {
    "Evenly spaced": quantized(uniform),
    "Lloyd-Max": quantized(lloyd_max),
    "Each alone": quantized(alone),
    "Tree": tree,
    "Boosting": boosting,
    "phiq": ours,
}


def row(title, cells):
    print(f"| {title} | " + " | ".join(cells) + " |", flush=True)


def main():
    row("Task", METHODS)
    table = []
    for name in TASKS:
        earlier, later = earlier_and_later(name)
        decisions = (method(earlier, later.readings) for method in METHODS.values())
        table.append([100 - 100 * balanced_accuracy_score(later.positive, each) for each in decisions])
        row(name, [f"{error:.1f}" for error in table[-1]])
    means = gmean(table)
    row("**Geometric mean**", [f"{mean:.2f}" for mean in means])
    row("phiq is lower by", [*(f"{1 - means[-1] / mean:.0%}" for mean in means[:-1]), ""])


if __name__ == "__main__":
    main()
