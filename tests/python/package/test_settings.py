"""Reading and changing the settings from Python."""

import concurrent.futures
import gc
import itertools
import weakref
from pathlib import Path

import numpy as np
import pytest

import sprat
from sprat import _settings


@pytest.fixture(autouse=True)
def unchanged():
    before = sprat.describe_settings()
    yield
    sprat.configure(**{k: v if origin == "global" else None for k, (v, origin) in before.items()})
    assert sprat.describe_settings() == before


def elsewhere(function):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def test_the_innermost_value_wins_and_says_where_it_is_from():
    def seen():
        return sprat.describe_settings()["jit_cache_size"]

    assert seen() == (256, "default")
    sprat.configure(jit_cache_size=1)
    with sprat.settings(jit_cache_size=2):
        with sprat.settings(jit_cache_size=3):
            sprat.configure(jit_cache_size=4)
            assert seen() == (3, "thread")
            assert elsewhere(seen) == (4, "global")
        assert seen() == (2, "thread")
    assert seen() == (4, "global")
    sprat.configure(jit_cache_size=None)
    assert seen() == (256, "default")


@pytest.mark.parametrize(
    ("name", "given", "read"),
    [
        ("vectorize", False, False),
        ("vectorize", "OFF", False),
        ("vectorize", np.True_, True),
        ("vectorize", 0, False),
        ("threads", np.int64(3), 3),
        ("threads", "3", 3),
        ("target", "x86-64-v4", "x86-64-v4"),
        ("dump_dir", Path("a/é"), "a/é"),
        ("post_hook", print, print),
    ],
)
def test_values_are_typed(name, given, read):
    with sprat.settings(**{name: given}):
        assert sprat.get_setting(name) == read and type(sprat.get_setting(name)) is type(read)


def test_none_overrides_only_what_can_be_none():
    sprat.configure(extra_context="a", threads=2, post_hook=print, vectorize=False)
    names = ["extra_context", "threads", "post_hook", "vectorize"]
    with sprat.settings(**dict.fromkeys(names)):
        with sprat.settings(extra_context="b", threads=1, post_hook=id, vectorize=True):
            pass
        assert list(map(sprat.get_setting, names)) == [None, None, None, False]
    assert list(map(sprat.get_setting, names)) == ["a", 2, print, False]


def block(**fields):
    with sprat.settings(**fields):
        yield


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_blocks_may_end_in_any_order(order):
    values = [{"threads": 1, "extra_context": "a"}, {"threads": 2}, {"threads": 3, "dump_dir": "c"}]
    blocks = [block(**each) for each in values]
    with sprat.settings(extra_context="outside"):
        for each in blocks:
            next(each)
        for index in order:
            blocks[index].close()
            values[index] = {}
            wanted = {"threads": None, "extra_context": "outside", "dump_dir": None}
            wanted |= values[0] | values[1] | values[2]
            assert {name: sprat.get_setting(name) for name in wanted} == wanted


def test_a_block_may_end_on_another_thread():
    generator = block(threads=3)
    next(generator)

    def finish():
        with sprat.settings(threads=5):
            generator.close()
            return sprat.get_setting("threads")

    assert elsewhere(finish) == 5
    assert sprat.get_setting("threads") is None


def test_an_override_decorates_and_ends_on_any_exit():
    @sprat.settings(extra_context="inside")
    def descend(depth):
        assert sprat.get_setting("extra_context") == "inside"
        if depth == 0:
            raise KeyboardInterrupt
        descend(depth - 1)

    with pytest.raises(KeyboardInterrupt):
        descend(2)
    assert sprat.describe_settings()["extra_context"] == (None, "default")


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ({"thread": 1}, "no setting 'thread'; the settings are target, .*threads"),
        ({"threads": 0}, "from 1 to 1024"),
        ({"threads": 2.5}, "from 1 to 1024"),
        ({"threads": True}, "from 1 to 1024"),
        ({"target": 3}, "x86-64-v3, x86-64-v4"),
        ({"vectorize": "maybe"}, "true, on or yes"),
        ({"dump_dir": 3}, "a path"),
        ({"dump_dir": "a\0b"}, "null"),
        ({"post_hook": "print"}, "a function"),
    ],
)
@pytest.mark.parametrize("change", [sprat.configure, sprat.settings])
def test_a_wrong_field_changes_nothing_and_lists_what_is_valid(change, field, message):
    with pytest.raises(ValueError, match=message):
        change(extra_context="first", **field)
    assert sprat.get_setting("extra_context") is None


def test_reading_a_wrong_name_lists_the_right_ones():
    with pytest.raises(ValueError, match="flush_denormals"):
        sprat.get_setting("flush")


def test_the_description_prints_as_a_table():
    with sprat.settings(threads=7):
        lines = str(sprat.describe_settings()).splitlines()
    assert ["threads", "7", "thread"] in map(str.split, lines)


def test_a_hook_is_released_even_by_a_thread_that_ends():
    def hook():
        pass

    alive = weakref.ref(hook)
    sprat.configure(post_hook=hook)
    assert elsewhere(lambda: sprat.get_setting("post_hook")) is hook
    with sprat.settings(post_hook=hook):
        del hook
        sprat.configure(post_hook=None)
        gc.collect()
        assert alive()
    while alive():  # A thread frees its values just after it has been joined.
        sprat.get_setting("post_hook")


def test_listeners_hear_of_what_a_compile_reads(monkeypatch):
    monkeypatch.setattr(_settings, "_listeners", list(_settings._listeners))
    heard = []
    sprat.configure(vectorize=False)
    with sprat.settings(extra_context="a", threads=1):
        _settings.watch(lambda *change: heard.append(change))
        assert _settings.compile_snapshot().items() >= {("vectorize", "false"), ("dump_dir", "")}
    sprat.configure(vectorize=None, threads=1)
    assert heard == [
        ("vectorize", False, "false"),
        ("extra_context", True, "a"),
        ("extra_context", True, None),
        ("vectorize", False, None),
    ]
