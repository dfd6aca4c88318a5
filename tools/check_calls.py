"""Check that no source files call each other in a circle.

usage: check_calls.py BUILD

It asks `nm` which symbols each object file of the CMake build in BUILD defines and uses. So a
function that a table points to counts as called, and one that is passed as an argument does not
count against its receiver.
"""

import graphlib
import itertools
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# For each file, the symbols that it takes from each other file.
Calls = dict[str, dict[str, list[str]]]


def object_files(build: Path) -> dict[str, str]:
    """The product's source file for each object file. Those of deleted sources are left out."""
    return {
        str(path): str(source)
        for folder in build.glob("CMakeFiles/*.dir")
        for path in folder.rglob("*.c.o")
        if (source := path.relative_to(folder).with_suffix("")).parts[0] in ("src", "python")
        and (ROOT / source).exists()
    }


def find_calls(sources: dict[str, str]) -> Calls:
    command = ["nm", "--portability", "--print-file-name", "--extern-only", *sources]
    homes, uses = {}, []
    for line in subprocess.check_output(command, text=True).splitlines():
        path, entry = line.rsplit(": ", 1)
        symbol, kind = entry.split()[:2]
        if kind == "U":
            uses.append((sources[path], symbol))
        else:
            homes[symbol] = sources[path]
    calls: Calls = {source: {} for source in sources.values()}
    for caller, symbol in uses:
        if symbol in homes:
            calls[caller].setdefault(homes[symbol], []).append(symbol)
    return calls


def find_circle(calls: Calls) -> list[str]:
    """Files of which each calls the next, and the last is the first. Empty if there are none."""
    try:
        graphlib.TopologicalSorter(calls).prepare()
    except graphlib.CycleError as error:
        return list(reversed(error.args[1]))
    return []


def main(build: str) -> int:
    sources = object_files(Path(build))
    if not sources:
        sys.exit(f"{build} has no object files: build it first")
    calls = find_calls(sources)
    status = 0
    while circle := find_circle(calls):
        status = 1
        print("These files call each other in a circle:")
        for caller, callee in itertools.pairwise(circle):
            print(f"  {caller} uses {', '.join(calls[caller].pop(callee))} of {callee}")
    if not status:
        print(f"no circles among {len(calls)} files")
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 2 else __doc__)
