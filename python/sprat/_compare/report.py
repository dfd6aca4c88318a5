"""What was measured of each compiled function, and the table that shows it."""

import collections
import dataclasses
import os
import statistics
from collections.abc import Iterable
from typing import NamedTuple

# Outside `jit`, these still run the user's own code.
_CONTROLS = ("scan", "while", "cond")
_LONGEST_SIGNATURE = 60


class Difference(NamedTuple):
    absolute: float = 0.0
    relative: float = 0.0  # To the largest finite magnitude in the same array.

    def __or__(self, other: "Difference") -> "Difference":
        return Difference(max(self.absolute, other.absolute), max(self.relative, other.relative))


class Seconds(NamedTuple):
    xla: float
    sprat: float


@dataclasses.dataclass
class Record:
    """One compile, and the calls of what it made."""

    name: str
    place: str = ""  # "file:line"
    signature: tuple[str, ...] = ()
    is_jaxs: bool = False  # The function is one of JAX's own.
    compile: Seconds | None = None  # None if a backend refused.
    calls: int = 0
    runs: list[Seconds] = dataclasses.field(default_factory=list)
    difference: Difference = Difference()  # noqa: RUF009
    notes: dict[str, None] = dataclasses.field(default_factory=dict)  # As an ordered set.

    def note(self, text: str) -> None:
        self.notes[text] = None


def render(records: list[Record], status: int, list_eager: bool) -> str:
    ending = [f"The script ended with status {status}."] if status else []
    if not records:
        return "\n".join([*ending, "The script compiled nothing with JAX on the CPU."])
    groups: dict[tuple[str, str, tuple[str, ...]], list[Record]] = collections.defaultdict(list)
    eager = []
    for record in list(records):
        if record.is_jaxs and not (list_eager or record.notes or record.name in _CONTROLS):
            eager.append(record)
        else:
            groups[record.name, record.place, record.signature].append(record)

    rows, notes = [], []
    short = _short_places({place for _, place, _ in groups if place})
    for (name, place, signature), group in groups.items():
        siblings = [key[2] for key in groups if key[:2] == (name, place)]
        label = " ".join(filter(None, [name, _distinction(signature, siblings), short.get(place)]))
        rows.append(_row(label, group, per_call=True))
        notes += [f"{label}: {text}" for text in {t: 0 for each in group for t in each.notes}]
    if eager:
        rows.append(_row("eager operations", eager, per_call=True))
    rows.append(_row("total", list(records), per_call=False))
    return "\n".join([*_table(rows), "", *map(_printable, notes), *ending, _LEGEND])


_LEGEND = (
    "Each compared call ran on both backends with the same inputs. A run time is the median of\n"
    "those calls; the total's is that times all calls. Gain is XLA's time over Sprat's. A\n"
    "difference is the largest in any element, also relative to its array's largest magnitude."
)
_GROUP_TITLES = {3: "compile", 6: "run", 9: "difference"}
_TITLES = ["function", "calls", "compared", *["XLA", "Sprat", "gain"] * 2, "absolute", "relative"]


def _distinction(signature: tuple[str, ...], siblings: list[tuple[str, ...]]) -> str:
    """The arguments in which it differs from the function's other signatures."""
    if len(siblings) == 1:
        return ""
    text = ", ".join(
        each
        for i, each in enumerate(signature)
        if any(other[i : i + 1] != (each,) for other in siblings)
    )
    return f"({text[:_LONGEST_SIGNATURE]}{'...' * (len(text) > _LONGEST_SIGNATURE)})"


def _short_places(places: set[str]) -> dict[str, str]:
    """Each "file:line", with as much of the file's path as tells it from the other files."""
    paths = {place: tuple(place.rpartition(":")[0].split(os.sep)) for place in places}
    ends = collections.Counter(path[i:] for path in set(paths.values()) for i in range(len(path)))
    short = {}
    for place, path in paths.items():
        first = max((i for i in range(len(path)) if ends[path[i:]] == 1), default=0)
        short[place] = f"at {os.sep.join(place.split(os.sep)[first:])}"
    return short


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _row(label: str, records: list[Record], per_call: bool) -> list[str]:
    compiled = [each.compile for each in records if each.compile]
    ran = [each for each in records if each.runs]
    calls = sum(each.calls for each in ran) if per_call else 1
    runs = [
        Seconds(
            *(
                statistics.median(times) * each.calls / calls
                for times in zip(*each.runs, strict=True)
            )
        )
        for each in ran
    ]
    difference = Difference()
    for each in ran:
        difference |= each.difference
    if per_call and len(records) > 1:
        label += f" ({len(records)} compiles)"
    return [
        _printable(label),
        str(sum(each.calls for each in records)),
        str(sum(len(each.runs) for each in records)),
        *_times(compiled),
        *_times(runs),
        *(f"{each:.2g}" if ran else "-" for each in difference),
    ]


def _times(parts: list[Seconds]) -> list[str]:
    if not parts:
        return ["-"] * 3
    xla, sprat = (sum(times) for times in zip(*parts, strict=True))
    return [_duration(xla), _duration(sprat), f"{_three_digits(xla / sprat)}x"]


def _duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{_three_digits(seconds * scale)} {unit}"


def _three_digits(number: float) -> str:
    return f"{number:.{(number < 10) + (number < 100)}f}"


def _table(rows: list[list[str]]) -> Iterable[str]:
    rows = [_TITLES, *rows]
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    heading = ""
    for first, title in _GROUP_TITLES.items():
        heading = heading.ljust(sum(widths[:first]))
        heading += f" {title} ".center(sum(widths[first : first + 3]) - 2, "-").rjust(
            sum(widths[first : first + 3])
        )
    yield heading
    for label, *cells in rows:
        yield label.ljust(widths[0]) + "".join(map(str.rjust, cells, widths[1:]))
