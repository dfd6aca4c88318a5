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

# Within a layer, these folders may not include those. The reader's halves meet only in mlir.h.
MAY_NOT_USE: dict[str, tuple[str, ...]] = {
    "reader/bytecode": ("reader/translate/", "reader/sharding/"),
    "reader/sharding": ("reader/bytecode/", "reader/translate/"),
    "reader/translate": ("reader/bytecode/",),
}


def reachable(layer: str) -> set[str]:
    return {layer}.union(*map(reachable, MAY_USE[layer]))


def faults(path: Path) -> Iterator[str]:
    layer = path.relative_to(SOURCE).parts[0]
    if layer not in MAY_USE:
        yield f"{path}: {layer} is not a known layer"
        return
    folder = path.parent.relative_to(SOURCE).as_posix()
    allowed = reachable(layer)
    allowed.update(header.name for header in (SOURCE.parent / "include").iterdir())
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if match := INCLUDE.match(line):
            parts = Path(match[1]).parts
            if parts[0] not in allowed or ".." in parts:
                yield f"{path}:{number}: {layer} may not include {match[1]}"
            elif match[1].startswith(MAY_NOT_USE.get(folder, ())):
                yield f"{path}:{number}: {folder} may not include {match[1]}"


def main() -> int:
    sources = [*SOURCE.rglob("*.[ch]"), *SOURCE.rglob("*.cc")]
    found = [fault for path in sorted(sources) for fault in faults(path)]
    print(*found or ["includes follow the layers"], sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
