"""netCDF 3."""

import io
from collections.abc import Iterator

from quatlearn.io.formats.arrays import Variable, tables_of, variables_in
from quatlearn.io.source import Source
from quatlearn.io.table import Table


def read(source: Source) -> Iterator[Table]:
    from scipy.io import netcdf_file

    # From memory, since a file would allocate whatever a false header asks for before it found the bytes missing.
    with netcdf_file(io.BytesIO(source.stream.read()), mmap=False) as file:
        variables = list(variables_in(file._attributes))
        for name, own in file.variables.items():
            if own.data.dtype.kind in "iuf":
                axis = 0 if own.isrec else own.dimensions.index("time") if "time" in own.dimensions else None
                variables.append(Variable(name, own.shape, own.data.view, own._attributes, axis))
    return tables_of(source, variables)
