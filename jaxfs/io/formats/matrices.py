"""Formats that hold a matrix and its labels: libsvm, MATLAB and NumPy. Nothing is ever unpickled."""

import io
import math
import zipfile
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from jaxfs.core.checks import listing
from jaxfs.data.aliases import TableLike, TargetLike
from jaxfs.data.sparse import as_sparse_frame
from jaxfs.io.formats.source import Loaded, Source, numbered

_ROLES = {
    "X": ("x", "data", "fea"),
    "y": ("y", "target", "label", "labels", "gnd"),
    "names": ("feature_names",),
}


def read_libsvm(source: Source) -> Loaded:
    from sklearn.datasets import load_svmlight_file

    source.measure(lambda part: part.count(":"))
    content = io.BytesIO()
    with source.text() as file:
        content.writelines(map(str.encode, file))
    content.seek(0)
    with source.parsed_as("libsvm"):
        X, y = load_svmlight_file(content, zero_based=True)
    first = int(X.indices.min(initial=1) > 0)
    source.check_size(0, X.shape[1] - first)
    return labelled(source, X[:, first:], y, numbered(X.shape[1] - first, first))._replace(lists_entries=True)


def read_matlab(source: Source) -> Loaded:
    from scipy.io import matlab

    with source.parsed_as("a MATLAB file"):
        if matlab.matfile_version(str(source.path))[0] == 2:
            raise ValueError("it has version 7.3. Save it with save(..., '-v7').")
        contents = matlab.whosmat(source.path)
    stored_sparsely = [name for name, _, kind in contents if kind == "sparse"]
    keys = _keys({name: shape for name, shape, _ in contents}, source, stored_sparsely)
    with source.parsed_as("a MATLAB file"):
        arrays = matlab.loadmat(source.path, variable_names=list(keys.values()), spmatrix=False)
    if arrays[keys["X"]].dtype.names:
        raise ValueError(f"In {source.name}, {keys['X']} is a struct. Save its fields, with '-struct'.")
    loaded = labelled(source, **{role: _without_cells(arrays[key]) for role, key in keys.items()})
    return loaded._replace(lacks_target=_unread([name for name, _, _ in contents], keys, source))


def read_npz(source: Source) -> Loaded:
    with source.path.open("rb") as file:
        with source.parsed_as("a NumPy archive"):
            archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
            members = zipfile.ZipFile(file)
            shapes = {name: _shape_of(members, name) for name in archive.files}
        keys = _keys(shapes, source)
        with source.parsed_as("a NumPy archive of numbers or text"):
            for key in keys.values():  # each text takes as much room as the longest
                source.check_text(members.getinfo(f"{key}.npy").file_size, math.prod(shapes[key]))
            arrays = {role: _native(archive[key]) for role, key in keys.items()}
    return labelled(source, **arrays)._replace(lacks_target=_unread(shapes, keys, source))


def labelled(
    source: Source, X: TableLike, y: TargetLike = None, names: np.ndarray | list[str] | None = None
) -> Loaded:
    if sparse.issparse(X) and not source.keeps_sparse(X.shape[0], X.shape[1], X.nnz):
        X = X.toarray()
    X = X.T if source.transpose else X
    index = pd.RangeIndex(1, X.shape[0] + 1)
    names = numbered(X.shape[1]) if names is None else [str(name) for name in np.ravel(names)]
    if len(names) != X.shape[1]:
        raise ValueError(f"{source.name} has {len(names)} feature names, but {X.shape[1]} columns.")
    frame = (
        as_sparse_frame(X, index, names) if sparse.issparse(X) else pd.DataFrame(X, index, names, copy=False)
    )
    if y is None:
        return Loaded(frame, is_turned=True)
    y = y.toarray() if sparse.issparse(y) else y
    if y.size != len(frame):
        hint = " Pass --transpose if X has a column for each sample." if y.size == X.shape[1] else ""
        raise ValueError(
            f"In {source.name}, X has {len(frame)} rows, but the labels have shape {y.shape}.{hint}"
        )
    target = pd.Series(y.ravel(), frame.index, name="target")
    return Loaded(pd.concat([target, frame], axis=1), ["target"], is_turned=True)


def _keys(
    shapes: dict[str, tuple[int, ...]], source: Source, stored_sparsely: Sequence[str] = ()
) -> dict[str, str]:
    """The arrays to load, once their sizes are known to be within the limits."""
    spelt = {key.casefold(): key for key in reversed(shapes)}  # reversed, so that the first match wins
    keys = {role: spelt[name] for role, names in _ROLES.items() for name in reversed(names) if name in spelt}
    if len(shapes.get(keys.get("X", ""), ())) != 2:
        held = ", ".join(f"{name} {shape}" for name, shape in shapes.items()) or "nothing"
        raise ValueError(f"{source.name} should hold a matrix X and labels Y, but it holds {held}.")
    is_sparse, (n_rows, n_columns) = keys["X"] in stored_sparsely, shapes[keys["X"]]
    source.check_size(n_rows, n_columns, n_stored=n_rows + n_columns if is_sparse else None)
    for key in set(keys.values()) - {keys["X"]}:
        source.check_size(math.prod(shapes[key]) * (not source.transpose), 1)
    return keys


def _unread(arrays: Collection[str], keys: dict[str, str], source: Source) -> str:
    """Any other array may hold the labels, so X's last column is not taken for them."""
    others = [name for name in arrays if name not in keys.values()]
    return f"{source.name} has no array named Y. If {listing(others)} holds the labels, save it as Y." * bool(
        others
    )


def _shape_of(members: zipfile.ZipFile, name: str) -> tuple[int, ...]:
    with members.open(f"{name}.npy") as member:
        if np.lib.format.read_magic(member) == (1, 0):
            return np.lib.format.read_array_header_1_0(member)[0]
        return np.lib.format.read_array_header_2_0(member)[0]


def _native(array: np.ndarray) -> np.ndarray:
    """pandas takes neither bytes as text nor another machine's byte order."""
    if array.dtype.kind == "S":
        return np.char.decode(array, "utf-8")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _without_cells(array: TableLike) -> TableLike:
    """MATLAB keeps a list of words as cells, each an array of one."""
    if sparse.issparse(array) or array.dtype != object:
        return array
    return np.frompyfunc(lambda cell: cell.item() if cell.size == 1 else None, 1, 1)(array)
