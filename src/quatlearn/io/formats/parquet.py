"""Parquet."""

from collections.abc import Iterator

from quatlearn.io.source import Source, extra
from quatlearn.io.table import Table


def read(source: Source) -> Iterator[Table]:
    file = extra("pyarrow.parquet", "a Parquet file").ParquetFile(source.stream)
    groups = [file.metadata.row_group(at) for at in range(file.metadata.num_row_groups)]
    chunks = (group.column(at) for group in groups for at in range(group.num_columns))
    source.check_size(sum(max(8 * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks))
    # Text stays in its dictionary, where a long word that every row repeats takes its room once.
    texts = [column.path for column in file.schema if column.physical_type == "BYTE_ARRAY"]
    frame = type(file)(source.stream, read_dictionary=texts).read().to_pandas()
    frame = frame.reset_index(drop=frame.index.name is None and frame.index.dtype.kind != "M")
    columns = [
        c.to_numpy(float, na_value=float("nan")) if c.dtype.kind in "iuf" and c.hasnans else c for _, c in frame.items()
    ]
    yield Table.of([str(name) for name in frame], columns)
