"""Check that each folder of src/ includes only headers of the layers below it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"
INCLUDE = re.compile(r'\s*#\s*include\s*"([^"]+)"')

# A folder may use itself, those that it names, and whatever they may use.
MAY_USE: dict[str, list[str]] = {
    "base": [],
    "format": ["base"],
    "target": ["format"],
    "tensor": ["format"],
    "reader": ["tensor"],
    "passes": ["tensor", "target"],
    "plan": ["tensor", "target"],
    "kernel": ["target"],
    "lower": ["plan", "kernel"],
    "emit": ["kernel"],
    "compiler": ["reader", "passes", "lower", "emit"],
    "runtime": ["format"],
    "client": ["compiler", "runtime"],
    "pjrt": ["client"],
    "cli": ["client"],
}


def reachable(layer: str) -> set[str]:
    return {layer}.union(*map(reachable, MAY_USE[layer]))


def faults(path: Path) -> Iterator[str]:
    layer = path.relative_to(SOURCE).parts[0]
    if layer not in MAY_USE:
        yield f"{path}: {layer} is not a known layer"
        return
    allowed = reachable(layer)
    allowed.update(header.name for header in (SOURCE.parent / "include").iterdir())
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if match := INCLUDE.match(line):
            parts = Path(match[1]).parts
            if parts[0] not in allowed or ".." in parts:
                yield f"{path}:{number}: {layer} may not include {match[1]}"


def main() -> int:
    sources = [*SOURCE.rglob("*.[ch]"), *SOURCE.rglob("*.cc")]
    found = [fault for path in sorted(sources) for fault in faults(path)]
    print(*found or ["includes follow the layers"], sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
