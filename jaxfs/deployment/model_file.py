"""A model's two files: a description in JSON, and the fitted estimator in skops's format.

jaxfs's own parts of the estimator are stored as their classes' names and their values. So an objective's own
model is nothing but arrays, lists and text, whichever versions of jaxfs and scikit-learn open it.
"""

import hashlib
import json
import zipfile
from collections.abc import Callable, Collection
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sklearn.pipeline import Pipeline

import jaxfs
from jaxfs import migrations
from jaxfs._utils.files import Damaged, parse_versioned, write_whole
from jaxfs.core.checks import listing
from jaxfs.data.aliases import Estimator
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
_SHAPE = {
    "inputs": [_INPUT],
    "n_features": int,
    "n_numbered": int,
    "targets": [str],
    "classes": list,
    "sha256": str,
}
# Beside the types that skops trusts.
_TRUSTED = (
    *MODEL_TYPES,
    "functools.partial",
    "numpy.dtype",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.tree._tree.Tree",
    "sklearn.utils.validation.check_array",
)


def write(folder: Path, description: dict[str, Any], estimator: Estimator) -> None:
    import skops.io  # which is slow to import

    try:
        content = skops.io.dumps(_as_values(estimator), compression=zipfile.ZIP_DEFLATED)
    except TypeError as error:
        raise ValueError(f"The model cannot be stored without pickle: {error}") from error
    versions = {"jaxfs": jaxfs.__version__} | {name: version(name) for name in ("scikit-learn", "skops")}
    header = {"format": FORMAT, "version": VERSION, "written_by": versions}
    document = header | description | {"sha256": _digest(description, content)}
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / ESTIMATOR, content)
    write_whole(folder / DESCRIPTION, json.dumps(document, indent=1) + "\n")


def read(folder: Path, trusted: Collection[str]) -> tuple[dict[str, Any], Estimator]:
    import skops.io

    folder = folder.parent if folder.name in {DESCRIPTION, ESTIMATOR} else folder
    for name in DESCRIPTION, ESTIMATOR:
        if not (folder / name).is_file():
            problem = (
                f"{str(folder)!r} holds no {name}"
                if folder.is_dir()
                else f"There is no folder {str(folder)!r}"
            )
            raise ValueError(f"{problem}. A model is written by jaxfs select --out, or by Model.save.")
    content, path = (folder / ESTIMATOR).read_bytes(), folder / DESCRIPTION
    try:
        document = parse_versioned(path, path.read_bytes(), FORMAT, VERSION, _SHAPE)
        description = {key: document[key] for key in _SHAPE if key != "sha256"}
        if document["sha256"] != _digest(description, content):
            raise Damaged(f"{ESTIMATOR} and {DESCRIPTION} do not match their checksum.")
    except Damaged as error:
        raise ValueError(f"The model in {str(folder)!r} is damaged: {error} Copy or fit it again.") from error
    try:
        needed = skops.io.get_untrusted_types(data=content)
        if not (unknown := [name for name in needed if name not in {*_TRUSTED, *trusted}]):
            return description, _from_values(skops.io.loads(content, trusted=needed))
    except Exception as error:  # another version of a library may raise anything
        origin = f"It was written by {document.get('written_by')}."
        raise ValueError(f"The model in {str(folder)!r} cannot be opened: {error}. {origin}") from error
    raise ValueError(
        f"The model in {str(folder)!r} holds types that could run code: {listing(unknown, 20)}. If you trust "
        "them, list them in trusted (--trust)."
    )


def _as_values(part: Any) -> Any:
    if type(part) is Pipeline:
        return {_CLASS: "Pipeline", "state": _as_values(part.get_params(deep=False))}
    if migrations.is_own(part):
        return {_CLASS: type(part).__name__, "state": _as_values(part.__getstate__())}
    return _within(part, _as_values)


def _from_values(part: Any) -> Any:
    if not isinstance(part, dict) or _CLASS not in part:
        return _within(part, _from_values)
    if part[_CLASS] == "Pipeline":
        return Pipeline(**_from_values(part["state"]))
    made = migrations.new(part[_CLASS])
    made.__setstate__(_from_values(part["state"]))
    return made


def _within(part: Any, function: Callable[[Any], Any]) -> Any:
    if type(part) is dict:
        return {name: function(each) for name, each in part.items()}
    return type(part)(map(function, part)) if type(part) in {list, tuple} else part


def _digest(description: dict[str, Any], content: bytes) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode() + content).hexdigest()
