"""HDF5, and the formats that are built on it: netCDF 4 and MATLAB v7.3."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from quatlearn.io.formats.arrays import Variable, tables_of, variables_in
from quatlearn.io.source import Source, extra
from quatlearn.io.table import Table, cell_text


def _attributes(item: Any) -> dict[str, Any]:
    """Those of one value. Others link dimensions, or could be large."""
    sizes = {key: item.attrs.get_id(key) for key in item.attrs}
    wanted = [key for key, own in sizes.items() if own.shape in ((), (1,)) and own.dtype.kind in "iufSO"]
    return {key: np.ravel(item.attrs[key])[0] for key in wanted if key != "DIMENSION_LIST"}


def _load(dataset: Any, field: str, is_matlab: bool) -> Any:
    array = dataset[field] if field else dataset[()]
    return array.T if is_matlab else array  # MATLAB stores its axes in reverse


def _datasets(name: str, dataset: Any, attributes: dict[str, Any], is_matlab: bool) -> Iterator[Variable]:
    is_text = cell_text(attributes.get("MATLAB_class")) in ("char", "string") or "MATLAB_empty" in attributes
    is_bare_dimension = cell_text(attributes.get("NAME")).startswith("This is a netCDF dimension")
    if is_text or is_bare_dimension or dataset.shape is None or dataset.external or dataset.is_virtual:
        return  # the last two would read other files
    for field in dataset.dtype.names or [""]:
        kind = dataset.dtype[field] if field else dataset.dtype
        if kind.base.kind in "iuf":
            shape, label = dataset.shape + kind.shape, name.rpartition(".")[0] + "." + field if field else name
            load = partial(_load, dataset, field, is_matlab)
            yield Variable(label.lstrip("."), shape[::-1] if is_matlab else shape, load, attributes)


def read(source: Source) -> Iterator[Table]:
    h5py, is_matlab = extra("h5py", "an HDF5, netCDF 4 or MATLAB v7.3 file"), source.head().startswith(b"MATLAB")
    with h5py.File(source.stream) as file:
        variables = list(variables_in(_attributes(file)))

        def visit(path: str, item: Any) -> None:
            if not path.startswith("#"):  # MATLAB's own bookkeeping
                name, attributes = path.replace("/", "."), _attributes(item)
                variables.extend(variables_in(attributes, f"{name}."))
                if isinstance(item, h5py.Dataset):
                    variables.extend(_datasets(name, item, attributes, is_matlab))

        file.visititems(visit)
        yield from tables_of(source, variables)
