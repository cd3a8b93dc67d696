"""What a fitted scikit-learn model costs on the ATmega328P, as emlearn exports it."""

from contextlib import chdir
from copy import deepcopy
from tempfile import TemporaryDirectory

import emlearn
import numpy as np
from on_avr import cost
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

np.seterr(all="ignore")  # importing emlearn makes numpy raise


def _on_raw_codes(scaler, network):
    """The network with the scaling folded into its first layer, so that the chip spends nothing on it."""
    network = deepcopy(network)
    network.coefs_[0] /= scaler.scale_[:, None]
    network.intercepts_[0] -= scaler.mean_ @ network.coefs_[0]
    return network


def emlearn_cost(model, codes):
    """`model` is a tree, a forest, or a pipeline of a StandardScaler and an MLP."""
    width = codes.shape[1]
    if isinstance(model, Pipeline):
        with TemporaryDirectory() as folder, chdir(folder):  # it compiles a copy in the current folder
            export = emlearn.convert(_on_raw_codes(*model), method="loadable")
        body = f"float x[{width}]; for (int i = 0; i < {width}; i++) x[i] = codes[i]; return model_predict(x, {width});"
    else:
        export = emlearn.convert(model, method="inline", dtype="int16_t")
        # For a lone tree, model_predict would spend most of its time in counting one vote.
        body = f"return model_{'tree_0' if isinstance(model, DecisionTreeClassifier) else 'predict'}(codes, {width});"
    wrapper = f'#include <stdint.h>\n#include "model.h"\nuint8_t decide(const int16_t *codes) {{ {body} }}\n'
    return cost({"model.h": export.save(name="model"), "model.c": wrapper}, "decide", codes, [emlearn.includedir])
