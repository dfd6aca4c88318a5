"""The command `python -m sprat`."""

import argparse
import os
import sys

from sprat._compare import script


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m sprat")
    commands = parser.add_subparsers(dest="command", required=True)
    summary = "Run a JAX script, and compare XLA and Sprat on each function that it compiles."
    compare = commands.add_parser("compare", help=summary, description=summary)
    compare.add_argument("--every-call", action="store_true", help="compare all, not a sample")
    compare.add_argument("--eager", action="store_true", help="give each eager operation a row")
    compare.add_argument("script", help="a Python file")
    rest = compare.add_argument("arguments", nargs=argparse.REMAINDER, help="for the script")
    rest.required = False
    options = parser.parse_args()
    if not os.path.exists(options.script):
        compare.error(f"there is no file {options.script!r}")
    return script.compare(
        options.script, options.arguments, every_call=options.every_call, list_eager=options.eager
    )


if __name__ == "__main__":
    sys.exit(main())
