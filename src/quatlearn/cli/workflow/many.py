"""Forecasting many files into one summary table, on this machine's cores or on a Dask cluster."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import SoftFileLock, Timeout

from quatlearn import __version__
from quatlearn.cli.workflow.request import Request
from quatlearn.cli.workflow.single import Progress, finite, forecast_file
from quatlearn.cli.workflow.stopping import undivided
from quatlearn.errors import InputError
from quatlearn.io.output import check_outputs, write_table
from quatlearn.io.text.rows import EXACT

Row = dict[str, Any]

_SAVE_EVERY = 5.0  # seconds; a run that is killed loses no more than that
_LOCK_WAIT = 60.0  # seconds


def _fingerprint(path: Path, request: Request) -> str:
    """It changes with the file, the options and the release."""
    stamp = (path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None
    return "v" + hashlib.sha256(repr((stamp, request, __version__)).encode()).hexdigest()[:16]


def _failure(path: Path, error: BaseException) -> list[Row]:
    reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return [{"file": str(path), "status": "failed", "notes": reason}]


def summarise(path: Path, request: Request) -> list[Row]:
    """A row for each horizon. Whatever goes wrong with one file must not stop the others."""
    try:
        fingerprint, summary = _fingerprint(path, request), finite(forecast_file(path, request).summary())
    except Exception as error:
        return _failure(path, error)
    about = {"file": str(path), "status": "done", "rows": summary["rows"], "columns": ",".join(summary["columns"])}
    return [
        {
            **about,
            "horizon": each["horizon"],
            **{f"{model}_{key}": value for model, scores in each["models"].items() for key, value in scores.items()},
            "notes": " ".join(summary["notes"]),
            "fingerprint": fingerprint,
        }
        for each in summary["horizons"]
    ]


def _on_cores(paths: list[Path], request: Request, jobs: int) -> Iterator[list[Row]]:
    from joblib import Parallel, delayed

    return Parallel(jobs, return_as="generator_unordered")(delayed(summarise)(path, request) for path in paths)


def _on_cluster(paths: list[Path], request: Request, scheduler: str) -> Iterator[list[Row]]:
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise InputError('--scheduler needs the dask extra; in the checkout, run: pip install ".[dask]"') from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}; check the address") from error
    with client:
        futures = dict(zip(client.map(summarise, paths, request=request, pure=False), paths, strict=True))
        for future in as_completed(futures, loop=client.loop):
            crash = future.exception()  # such as a file that killed its worker
            yield _failure(futures[future], crash) if crash else future.result()


def _earlier_rows(out: Path) -> dict[str, list[Row]]:
    """By file."""
    rows: dict[str, list[Row]] = {}
    if not out.is_file():
        return rows
    with out.open(errors="replace") as stream:
        if not stream.readline(1000).startswith("file,status,"):
            raise InputError(f"{out} exists and is no summary of quatlearn's; choose another name for --out")
    kinds = {"rows": "Int64", "horizon": "Int64", "file": str, "columns": str, "notes": str, "fingerprint": str}
    for row in pd.read_csv(out, dtype=kinds, **EXACT).to_dict("records"):
        rows.setdefault(row["file"], []).append(row)
    return rows


def _table(rows: dict[str, list[Row]], files: list[str]) -> pd.DataFrame:
    frame = pd.DataFrame([row for file in files for row in rows[file]], dtype=object)
    return frame[sorted(frame, key=lambda name: name in ("notes", "fingerprint"))]


def _merge(new: dict[str, list[Row]], out: Path) -> None:
    """Another run may be writing the same summary, so its rows are read again under a lock."""
    target = out.resolve()
    lock = SoftFileLock(target.with_name(f".{target.name}.lock"), timeout=_LOCK_WAIT)
    try:
        with undivided(), lock if out.is_file() or not out.exists() else nullcontext():
            rows = _earlier_rows(out) | new
            write_table(_table(rows, sorted(rows)), out)
    except Timeout:
        raise InputError(f"another run has locked {out}; if none is running, delete {lock.lock_file}") from None


def forecast_many(
    given: list[Path],
    request: Request,
    out: Path,
    jobs: int,
    scheduler: str | None,
    progress: Progress,
    remark: Callable[[str], None],
) -> pd.DataFrame:
    """Bring the summary `out` up to date, and return its rows for these files. Folders stand for their files."""
    rows = _earlier_rows(out)
    inside = (
        sorted(p for p in path.iterdir() if p.is_file() and p.name[0] != ".") if path.is_dir() else [path]
        for path in given
    )
    paths = list(dict.fromkeys(path.resolve() for paths in inside for path in paths))
    paths = [path for path in paths if not (rows and path == out.resolve())]  # a wildcard finds the summary too
    if not paths:
        raise InputError("there are no files to forecast")
    check_outputs([out], paths)
    pending = [path for path in paths if rows.get(str(path), [{}])[0].get("fingerprint") != _fingerprint(path, request)]
    if len(pending) < len(paths):
        remark(f"Skipping {len(paths) - len(pending):,} files that are finished in {out}.")

    new: dict[str, list[Row]] = {}
    saved = time.monotonic()
    try:
        results = _on_cluster(pending, request, scheduler) if scheduler else _on_cores(pending, request, jobs)
        for done, result in enumerate(results, 1):
            new[result[0]["file"]] = result
            if result[0]["status"] == "failed":
                remark(f"Failed: {result[0]['file']}: {result[0]['notes'].removeprefix(result[0]['file'] + ': ')}")
            progress(f"Forecasting {len(pending):,} files, {done * 10 // len(pending) * 10}% done", done / len(pending))
            if time.monotonic() - saved > _SAVE_EVERY:
                _merge(new, out)
                saved = time.monotonic()
    finally:
        if new:
            _merge(new, out)
    return _table(rows | new, [str(path) for path in paths])
