"""Error on four sets whose rows have no order in time: phiq with its defaults and with 8 kB, beside its rivals."""

import numpy as np
from public_logs import TABLES, table_codes
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from phiq import PhiqClassifier
from phiq.core.model.cost import decision_cost

LEAVES = {"max_leaf_nodes": [8, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384]}
METHODS = {
    "Tree, leaves by validation": GridSearchCV(DecisionTreeClassifier(random_state=0), LEAVES),
    "Boosting": HistGradientBoostingClassifier(random_state=0),
    "phiq, defaults": PhiqClassifier(),
    "phiq, `--max-flash 8192`": PhiqClassifier(max_flash=8192),
}


def main():
    print(f"| Error, % | {' | '.join(TABLES)} | Geometric mean |")
    splits = [table_codes(name) for name in TABLES]
    for title, model in METHODS.items():
        errors, cells = [], []
        for split in splits:
            errors.append(100 * np.mean(model.fit(split.x, split.y).predict(split.test_x) != split.test_y))
            size = f" ({decision_cost(model.design_).flash:,} B)" if isinstance(model, PhiqClassifier) else ""
            cells.append(f"{errors[-1]:.1f}{size}")
        print(f"| {title} | {' | '.join(cells)} | {gmean(errors):.1f} |", flush=True)


if __name__ == "__main__":
    main()
