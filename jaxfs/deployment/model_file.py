"""A model's two files: a description in JSON, and the fitted estimator in skops's format.

jaxfs's own parts of the estimator are stored as their classes' names and their values. So an objective's own
model is nothing but arrays, lists and text, whichever versions of jaxfs and scikit-learn open it.
"""

import hashlib
import io
import json
import zipfile
from collections.abc import Callable, Collection
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from sklearn.pipeline import Pipeline

import jaxfs
from jaxfs import migrations
from jaxfs._utils.files import Damaged, parse_versioned, write_whole
from jaxfs._utils.text import file_name
from jaxfs.core.checks import listing
from jaxfs.data.aliases import Estimator
from jaxfs.deployment.contents import check_trees
from jaxfs.migrations import models
from jaxfs.migrations.classes import CLASSES, find
from jaxfs.migrations.modules import MODEL_TYPES

FORMAT, VERSION = "jaxfs.model", 2
DESCRIPTION, ESTIMATOR = "model.json", "model.skops"

_CLASS = "jaxfs class"
_INPUT = {
    "name": str,
    "position": int,
    "kind": str,
    "categories": list,
    "is_categorical": bool,
    "has_missing": bool,
}
_HEADER = "format", "version", "written_by", "sha256"
_SHAPE = {
    "written_by": {"scikit-learn": str},
    "inputs": [_INPUT],
    "n_features": int,
    "n_numbered": int,
    "targets": [str],
    "classes": list,
    "sha256": str,
}
# Beside the types that skops trusts, by their modules. `check_trees` looks at their indices.
_TRUSTED = {
    "functools": "partial",
    "numpy": "dtype mean",
    "scipy.optimize._optimize": "OptimizeResult",
    "scipy.sparse._csr": "csr_array csr_matrix",
    "sklearn._loss.loss": "HalfTweedieLossIdentity",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif f_regression",
    "sklearn.gaussian_process._gpc": "_BinaryGaussianProcessClassifierLaplace",
    "sklearn.gaussian_process.kernels": "ConstantKernel DotProduct Matern Product RBF Sum WhiteKernel",
    "sklearn.impute._iterative": "_ImputerTriplet",
    "sklearn.metrics._dist_metrics": "EuclideanDistance64 ManhattanDistance64 MinkowskiDistance64",
    "sklearn.metrics._scorer": "_PassthroughScorer",
    "sklearn.model_selection._split": "GroupKFold KFold StratifiedKFold TimeSeriesSplit",
    "sklearn.neighbors._ball_tree": "BallTree",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils._bunch": "Bunch",
    "sklearn.utils.validation": "check_array",
    "types": "SimpleNamespace",
}


def write(folder: Path, description: dict[str, Any], estimator: Estimator) -> None:
    """Replacing the description is the one step that replaces the model.

    Until then the new estimator waits beside the old, under a name by which `read` finds it.
    """
    import skops.io  # which is slow to import

    try:
        content = skops.io.dumps(_as_values(estimator), compression=zipfile.ZIP_DEFLATED)
    except TypeError as error:
        raise ValueError(f"The model cannot be stored without pickle: {error}") from error
    versions = {"jaxfs": jaxfs.__version__} | {name: version(name) for name in ("scikit-learn", "skops")}
    header = {"format": FORMAT, "version": VERSION, "written_by": versions}
    document = header | description | {"sha256": _digest(description, content)}
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(waiting := _waiting(folder, document), content)
    try:
        write_whole(folder / DESCRIPTION, json.dumps(document, indent=1) + "\n")
    except OSError:
        waiting.unlink()
        raise
    waiting.replace(folder / ESTIMATOR)
    for left_by_a_kill in folder.glob(f".*.{ESTIMATOR}"):
        left_by_a_kill.unlink()


def _waiting(folder: Path, document: dict[str, Any]) -> Path:
    return folder / f".{file_name(document['sha256'])}.{ESTIMATOR}"


def read(folder: Path, trusted: Collection[str]) -> tuple[dict[str, Any], Estimator]:
    folder = folder.parent if folder.name in {DESCRIPTION, ESTIMATOR} else folder
    try:
        path = folder / DESCRIPTION
        document = parse_versioned(path, path.read_bytes(), FORMAT, VERSION, _SHAPE)
        waiting = _waiting(folder, document)
        content = (waiting if waiting.exists() else folder / ESTIMATOR).read_bytes()
        description = {key: value for key, value in document.items() if key not in _HEADER}
        if document["sha256"] != _digest(description, content):
            raise Damaged(f"{ESTIMATOR} and {DESCRIPTION} do not match their checksum.")
    except (FileNotFoundError, NotADirectoryError) as error:
        lacking = f"{str(folder)!r} holds no {Path(error.filename).name}"
        raise ValueError(
            f"{lacking if folder.is_dir() else f'There is no folder {str(folder)!r}'}. A model is written by "
            "Model.save, or by jaxfs select --out, which needs --store-rows for a k-NN."
        ) from error
    except Damaged as error:
        raise ValueError(f"The model in {str(folder)!r} is damaged: {error} Copy or fit it again.") from error
    try:
        return description, _opened(content, document, trusted)
    except Exception as error:  # another version of a library may raise anything
        problem = f"The model in {str(folder)!r} cannot be opened: {str(error).removesuffix('.')}."
        raise ValueError(f"{problem} It was written by {document['written_by']}.") from error


def _opened(content: bytes, document: dict[str, Any], trusted: Collection[str]) -> Estimator:
    import skops.io

    content = models.without_scikit_learn(content) if document["version"] == 1 else content
    then, now = document["written_by"]["scikit-learn"], version("scikit-learn")
    schema = zipfile.ZipFile(io.BytesIO(content)).read("schema.json")
    if b'"__module__": "sklearn.' in schema and then.split(".")[:2] != now.split(".")[:2]:
        raise ValueError(
            f"it holds an estimator of scikit-learn {then}, which may predict otherwise under {now}. "
            f"Run pip install scikit-learn=={then}, or fit it again."
        )
    needed = skops.io.get_untrusted_types(data=content)
    if unknown := [name for name in needed if name not in trusted and not _is_trusted(name)]:
        raise ValueError(
            f"it holds types that could run code: {listing(unknown, 20)}. If you trust them, list them in "
            "trusted (--trust)."
        )
    estimator = _from_values(skops.io.loads(content, trusted=needed))
    estimator = Pipeline(models.steps(estimator)) if isinstance(estimator, SimpleNamespace) else estimator
    check_trees(estimator)
    return estimator


def _is_trusted(path: str) -> bool:
    """jaxfs's own classes appear under their paths where another library's estimator holds them."""
    module, _, name = path.rpartition(".")
    is_listed = path in MODEL_TYPES or name in _TRUSTED.get(module, "").split()
    return is_listed or (module.startswith("jaxfs.") and find(name).__module__ == module)


def _as_values(part: Any) -> Any:
    if type(part) is Pipeline:
        return {_CLASS: "Pipeline", "state": {"steps": _as_values(part.steps)}}
    if migrations.is_own(part):
        return {_CLASS: type(part).__name__, "state": _as_values(part.__getstate__())}
    if isinstance(part, tuple) and type(part) in CLASSES.values():
        return {_CLASS: type(part).__name__, "values": _as_values(list(part))}
    return _within(part, _as_values)


def _from_values(part: Any) -> Any:
    if not isinstance(part, dict) or _CLASS not in part:
        return _within(part, _from_values)
    if part[_CLASS] == "Pipeline":
        return Pipeline(**_from_values(part["state"]))
    if "values" in part:
        return migrations.new(part[_CLASS], *_from_values(part["values"]))
    made = migrations.new(part[_CLASS])
    made.__setstate__(_from_values(part["state"]))
    return made


def _within(part: Any, function: Callable[[Any], Any]) -> Any:
    if type(part) is dict:
        return {name: function(each) for name, each in part.items()}
    return type(part)(map(function, part)) if type(part) in {list, tuple} else part


def _digest(description: dict[str, Any], content: bytes) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode() + content).hexdigest()
