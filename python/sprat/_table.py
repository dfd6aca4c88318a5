"""A table of measured collectives, as `sprat.collectives` shows it."""

import collections
import functools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sprat import _errors, _native
from sprat._errors import ArgumentError
from sprat._executables import Executable, LoadedExecutable


class Row(NamedTuple):
    """One point. The last five figures are 0 if it was not measured, as in a dry run."""

    device: str  # The key of the machine, such as "x86-64-v3".
    collective: str
    replica_groups: str  # For a permute, its {source,target} pairs.
    data_type: str
    shape: str  # Of the result on one device.
    fingerprint: str
    group_count: int
    group_size: int
    size_bytes: int  # The larger of one device's operand and result.
    seconds: float
    algorithm_bandwidth: float  # Both are in bytes per second.
    bus_bandwidth: float
    spread: float  # The interquartile range of the repeats, as a fraction of `seconds`.
    repeats: int


def groups_text(groups: Any) -> str:
    """Replica groups as a string. Lists such as [[0, 1], [2, 3]] become "{{0,1},{2,3}}"."""
    if isinstance(groups, str | bytes) or not isinstance(groups, Iterable):
        return str(groups)
    return "{" + ",".join(map(groups_text, groups)) + "}"


class Table:
    """A sequence of rows, which never changes.

    `data` is XLA's format, as text or binary. Fields that Sprat has no use for are kept.
    """

    __module__ = "sprat.collectives"

    def __init__(self, data: bytes | bytearray | memoryview | str = b"") -> None:
        self._handle = _native.parse_table(data.encode() if isinstance(data, str) else data)

    @classmethod
    def _of(cls, handle: object) -> "Table":
        table = cls()
        table._handle = handle
        return table

    @classmethod
    def read(cls, path: _errors.Path) -> "Table":
        """Read XLA's format, as text or binary, whatever the file's name."""
        with _errors.reading(path) as data:
            return cls(data)

    def write(self, path: _errors.Path) -> None:
        """Replace the file in one step. Its suffix is the format: .pbtxt, .pb or .csv."""
        with _errors.writing(path) as encoded:
            _native.write_table(self._handle, encoded, False)

    def append(self, path: _errors.Path) -> None:
        """As `write`, but keep the rows that the file has, duplicates too."""
        with _errors.writing(path) as encoded:
            _native.write_table(self._handle, encoded, True)

    def serialize(self, format: str = "pb") -> bytes:
        """What `write` puts in a file with the suffix `format`."""
        return _native.format_table(self._handle, format)

    def merge(self, *others: "Table | _errors.Path") -> "Table":
        """These rows, then the others'. Of rows with one device and fingerprint, the first."""
        tables = [each if isinstance(each, Table) else Table.read(each) for each in (self, *others)]
        return Table._of(_native.merge_tables(tuple(table._handle for table in tables)))

    def estimate(
        self,
        collective: str,
        size_bytes: float,
        replica_groups: Any,
        *,
        data_type: str | None = None,
        device: str | None = None,
    ) -> float:
        """The seconds that one collective takes, with its size counted as a row's is.

        `data_type` is f32 by default. `device` is needed if several have measured the collective.

        Raises:
            LookupError: The table has nothing to estimate from.
        """
        if not 0 <= size_bytes < 2**63:
            raise ArgumentError(f"{size_bytes} is not a possible size in bytes")
        groups = groups_text(replica_groups)
        return _native.estimate(
            self._handle, collective, round(size_bytes), groups, data_type, device
        )

    def predict(self, executable: Executable | LoadedExecutable) -> float:
        """The seconds that one run of the executable spends in collectives."""
        if not isinstance(executable, Executable | LoadedExecutable):
            raise ArgumentError(
                f"predict takes a sprat.Executable, not {type(executable).__name__}; for JAX's, "
                "use the setting collective_table and cost_analysis()"
            )
        return _native.predict(self._handle, executable._handle)

    def plot(self, path: _errors.Path | None = None, *, axes: Any = None) -> Any:
        """Draw bus bandwidth against size with matplotlib, and return the axes.

        With a `path`, the figure is saved there. Otherwise it is pyplot's to show.
        """
        curves = self._curves()
        if not curves:
            raise ArgumentError("the table has no measured rows to plot")
        axes = _new_axes(is_shown=path is None) if axes is None else axes
        for label, points in curves.items():
            axes.plot(*zip(*sorted(points), strict=True), marker=".", label=label)
        axes.set_xscale("log", base=2)
        axes.set(xlabel="size (bytes)", ylabel="bus bandwidth (GB/s)")
        axes.set_ylim(bottom=0)
        legend = axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
        for text in legend.get_texts():
            text.set_parse_math(False)
        if path is not None:
            axes.figure.savefig(path)
        return axes

    def _curves(self) -> dict[str, list[tuple[int, float]]]:
        """A label names the type and the device only if the table has several."""
        rows = [row for row in self if row.seconds > 0]
        keys = ["collective", "replica_groups"]
        keys += [k for k in ("data_type", "device") if len({getattr(r, k) for r in rows}) > 1]
        curves = collections.defaultdict(list)
        for row in rows:
            label = " ".join(getattr(row, key) for key in keys)
            curves[label].append((row.size_bytes, row.bus_bandwidth / 1e9))
        return curves

    @functools.cached_property
    def rows(self) -> tuple[Row, ...]:
        return tuple(Row(*row) for row in _native.table_rows(self._handle))

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __getitem__(self, index: int) -> Row:
        return self.rows[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and self.rows == other.rows

    def __hash__(self) -> int:
        return hash(self.rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.serialize(),)

    def __str__(self) -> str:
        return self.serialize("readable").decode(errors="backslashreplace").rstrip("\n")

    def __repr__(self) -> str:
        return f"<sprat.collectives.Table of {len(self)} rows>"


def _new_axes(*, is_shown: bool) -> Any:
    """A figure that is only saved needs no window, and stays out of pyplot's list."""
    from matplotlib import figure, pyplot

    create = pyplot.figure if is_shown else figure.Figure
    return create(figsize=(10, 5.5), layout="constrained").add_subplot()
