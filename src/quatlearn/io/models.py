"""Model files: an npz archive with a JSON header. Nothing in one is ever executed."""

import hashlib
import json
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from quatlearn._core.model import Model, restore
from quatlearn.errors import InputError
from quatlearn.io.archives import DAMAGE, check_zip
from quatlearn.io.output import PathLike, atomic_write

FORMAT, VERSION = "quatlearn model", 1

# The names in this table are part of the format. Only these classes can come out of a file.
_KINDS = {
    **dict.fromkeys(["QLMS", "HRQLMS", "IQLMS", "GenericQLMS", "NQLMS", "QRLS", "FilterBank"], "quatlearn.filters"),
    "LinearRegression": "quatlearn.estimators",
    "QuaternionMLP": "quatlearn.networks",
    "Forecaster": "quatlearn.forecast",
}


def _class_of(kind: str) -> type[Model]:
    return getattr(import_module(_KINDS[kind]), kind)


def _encode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """A JSON tree for `value`, with its arrays moved into `arrays`."""
    if isinstance(value, Model):
        kind = type(value).__name__
        if kind not in _KINDS or _class_of(kind) is not type(value):
            raise InputError(f"{kind} is not one of quatlearn's own models; pickle it instead")
        return {"$model": kind, **_encode({"params": value.get_params(), "state": value.get_state()}, arrays)}
    if isinstance(value, np.ndarray):
        name = f"array{len(arrays)}"
        arrays[name] = value
        return {"$array": name}
    if isinstance(value, dict):
        return {key: _encode(item, arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_encode(item, arrays) for item in value]
        return items if isinstance(value, list) else {"$tuple": items}
    return value.item() if isinstance(value, np.generic) else value


def _decode(tree: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(tree, list):
        return [_decode(item, arrays) for item in tree]
    if not isinstance(tree, dict):
        return tree
    items = {key: _decode(item, arrays) for key, item in tree.items()}
    if "$model" in items:
        return restore(_class_of(items["$model"]), items["params"], items["state"])
    if "$array" in items:
        return arrays[items["$array"]]
    return tuple(items["$tuple"]) if "$tuple" in items else items


def _digest(content: Any, arrays: dict[str, np.ndarray]) -> str:
    """The archive's own checksums would not notice an edit that was packed anew."""
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(f"{name} {arrays[name].dtype.str} {arrays[name].shape}".encode())
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


def save(model: Model, path: PathLike, context: dict[str, Any] | None = None) -> None:
    """Write a filter, estimator, network or forecaster, so that `load` resumes it exactly.

    An earlier file at `path` stays whole until the new one is. `context` is kept beside the model, for
    `load_with_context`.
    """
    if not isinstance(model, Model):
        raise InputError(f"save takes a quatlearn model and then a path, not {type(model).__name__}")
    arrays: dict[str, Any] = {}
    content = _encode({"model": model, "context": context or {}}, arrays)
    header = {"format": FORMAT, "version": VERSION, "sha256": _digest(content, arrays), "content": content}
    with atomic_write(path) as stream:
        np.savez(stream, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def load(path: PathLike) -> Any:
    """The model that `save` wrote. A truncated, altered, foreign or newer file raises `InputError`."""
    return load_with_context(path)[0]


def load_with_context(path: PathLike) -> tuple[Any, dict[str, Any]]:
    """The model, and the context that was saved with it."""
    if not Path(path).is_file():
        raise InputError(f"there is no model file {path}; check the path")
    try:
        with zipfile.ZipFile(path) as archive:
            check_zip(archive)
            if "header.npy" not in archive.namelist():
                raise InputError("it is not a quatlearn model file")
        with np.load(path, allow_pickle=False) as members:
            arrays = dict(members)
        header = json.loads(arrays.pop("header").tobytes())
        if header["format"] != FORMAT:
            raise InputError("it is not a quatlearn model file")
        if header["version"] > VERSION:
            raise InputError(f"it has the newer format version {header['version']}; upgrade quatlearn")
        if header["sha256"] != _digest(header["content"], arrays):
            raise InputError("it was altered after it was saved")
        content = _decode(header["content"], arrays)
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from None
    except DAMAGE as error:
        raise InputError(f"cannot load {path}: it is truncated, damaged or not a quatlearn model file") from error
    return content["model"], content["context"]
