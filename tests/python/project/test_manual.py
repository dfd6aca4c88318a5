"""The commands and examples in the README and in docs/."""

import os
import re
import shutil
import sys

import manual
import pytest
from standalone import ROOT, built, execute

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", [*filter(manual.read_blocks, PAGES)], ids=lambda page: page.name)
def test_the_blocks_of_a_page_run(page, tmp_path, monkeypatch):
    built("all")
    for name in ("examples", "tools", "tests/c/data"):
        shutil.copytree(ROOT / name, tmp_path / name)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    for name in [name for name in os.environ if name.startswith(("JAX_", "XLA_"))]:
        monkeypatch.delenv(name)
    execute(sys.executable, manual.__file__, page, cwd=tmp_path)


@pytest.mark.parametrize("pattern", manual.STAND_INS)
def test_each_stand_in_is_still_needed(pattern):
    blocks = [block for page in PAGES for block in manual.read_blocks(page)]
    assert any(re.search(pattern, block.text) for block in blocks if block.language == "sh")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
