"""The known traps of compiling with Numba. The kernels are tiny, to keep this quick."""

import collections
import errno
import hashlib
import os
import shutil
import sys
import time
import types
from pathlib import Path
from textwrap import dedent

import numba
import numpy as np
import pytest
from filelock import FileLock

import cornered.engine
from cornered.engine import CorneredError, load_game, perft, playouts
from cornered.engine.jit.bits import ONE, bit_length, nth_bit, popcount, trailing_zeros
from cornered.engine.jit.record import Int8, Record
from cornered.engine.kernels import entry, kernel

from support.fresh_python import output_of, run_python, start_python

COUNT_COMPILING = """
import logging
compiled = []
logging.getLogger("cornered.compile").setLevel(logging.INFO)
logging.getLogger("cornered.compile").addFilter(
    lambda record: compiled.extend(record.args * record.msg.startswith("Compiling"))
)
"""
IMPORTS = "import enum, numba, numpy as np\nfrom cornered.engine.kernels import entry, kernel\n"
CALLER = "import callee\n@entry\ndef answer(): return callee.value()"
ONE_AND_TWO = "@kernel\ndef one(): return 1\n@kernel\ndef two(): return 2\n"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CORNERED_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def edited(monkeypatch):
    """Runs source as the new content of one module."""

    def load(source):
        monkeypatch.setitem(sys.modules, "edited", module := types.ModuleType("edited"))
        exec(IMPORTS + dedent(source), vars(module))
        return module

    return load


def write_modules(folder, **sources):
    for name, source in sources.items():
        (folder / f"{name}.py").write_text(IMPORTS + dedent(source))


def start(folder, expression="caller.answer()", modules="caller", **variables):
    code = f"{COUNT_COMPILING}import {modules}\nprint({expression}, compiled)"
    return start_python(code, cwd=folder, **variables)


def run(folder, *arguments, **variables):
    """The expression's value in a new process, then the names of what had to be compiled."""
    return output_of(start(folder, *arguments, **variables))


def test_an_edit_to_a_kernel_in_another_file_is_never_stale(tmp_path, cache):
    write_modules(tmp_path, caller=CALLER, callee="@kernel\ndef value(): return 1")
    assert run(tmp_path) == "1 ['answer']"
    assert run(tmp_path) == "1 []"
    stamp = (tmp_path / "callee.py").stat()
    write_modules(tmp_path, callee="@kernel\ndef value(): return 2")
    os.utime(tmp_path / "callee.py", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert run(tmp_path) == "2 ['answer']"


@pytest.mark.parametrize(
    "callee",
    [
        "N = {n}\n@kernel\ndef value(): return N",
        "TABLE = np.pad([{n}], 5000)\n@kernel\ndef value(): return TABLE[5000]",
        "def make(n): return kernel(lambda: n)\nvalue = make({n})",
        "@numba.njit\ndef value(): return {n}",
        "@numba.extending.register_jitable\ndef value(): return {n}",
        "class Rule(enum.Enum): STEPS = {n}\n@kernel\ndef value(): return Rule.STEPS.value",
        "class Rule(enum.Enum): STEPS = {n}\nN = Rule.STEPS\n@kernel\ndef value(): return N.value",
        "@numba.vectorize\ndef add(x): return x + {n}\n@kernel\ndef value(): return add(0)",
        ONE_AND_TWO + "a, b, c = one, [one, two][{n} - 1], two\n"
        "@kernel\ndef value(): return a() + b() + c() - 3",
        "KIND = [numba.int8, numba.int64][{n} - 1]\n"
        "@kernel\ndef value(): return 1 + (KIND(300) > 99)",
        "KIND = [np.int8, np.int64][{n} - 1]\n@kernel\ndef value(): return 1 + (KIND(300) > 99)",
        "import math\nsqrt = [math.sqrt, __import__('cmath').sqrt][{n} - 1]\n"
        "@kernel\ndef value(): return 1 + (abs(sqrt(-1.0)) == 1)",
        "TABLE = np.arange(9)\n@kernel\ndef value(): return TABLE[{n}:5][0]",
        "import collections\nPAIR = collections.namedtuple('P', ['a b', 'b a'][{n} - 1])(1, 2)\n"
        "@kernel\ndef value(): return PAIR.a",
        "@numba.njit(['int8(int64)', 'int64(int64)'][{n} - 1])\ndef same(x): return x\n"
        "@kernel\ndef value(): return 1 + (same(300) > 99)",
        "def value(): pass\n@numba.extending.overload(value)\ndef _(): return lambda: {n}",
    ],
    ids=[
        *("constant", "table", "closure", "njit", "jitable", "enum", "member", "ufunc", "alias"),
        *("numba type", "numpy type", "namesake", "slice", "fields", "signature", "overload"),
    ],
)
def test_no_kind_of_edit_is_stale(callee, cache, edited):
    source = callee + "\n@entry\ndef answer(): return value()"
    assert [edited(source.format(n=n)).answer() for n in (1, 2, 1)] == [1, 2, 1]
    assert len(list(cache.iterdir())) == 2


def test_a_value_that_the_digest_cannot_follow_is_never_cached(cache, edited, caplog):
    source = """
        @numba.experimental.jitclass([])
        class Box:
            def __init__(self): pass
            def get(self): return {n}
        @entry
        def answer(): return Box().get()
    """
    with caplog.at_level("INFO", "cornered.compile"):
        assert [edited(source.format(n=n)).answer() for n in (1, 2)] == [1, 2]
    assert "answer, which cannot be cached" in caplog.text
    assert not cache.exists()


@pytest.mark.parametrize(
    "use",
    [
        "def make(c): return entry(lambda: c.K)\nanswer = make(config)",
        "answer = entry(lambda: getattr(config, 'K'))",
        "read = numba.njit(lambda c: c.K)\nanswer = entry(lambda: read(config))",
        "config.__getattr__ = lambda name, k=vars(config).pop('K'): k if name == 'K' else k.no\n"
        "answer = entry(lambda: config.K)",
    ],
    ids=["closure", "getattr", "argument", "module's __getattr__"],
)
def test_no_way_to_a_modules_attribute_is_stale(use, cache, edited):
    source = "config = type(np)('config')\nconfig.K = {n}\n" + use
    assert [edited(source.format(n=n)).answer() for n in (1, 2)] == [1, 2]


@pytest.mark.parametrize("module", ["edited", "cornered.engine"])
def test_a_global_with_the_name_of_an_attribute_does_not_matter(module, cache, edited):
    source = f"__name__, sqrt = {module!r}, object()\n@entry\ndef answer(): return np.sqrt(4)"
    assert edited(source).answer() == 2
    assert len(list(cache.iterdir())) == 1


def test_the_last_of_very_many_globals_is_not_stale(cache, edited):
    names = [f"K{number}" for number in range(140)]
    source = f"{' = '.join(names)} = 0\nK139 = {{}}\n@entry\ndef answer(): return {'+'.join(names)}"
    assert [edited(source.format(n)).answer() for n in (1, 2)] == [1, 2]


def test_a_users_file_with_the_name_of_a_standard_module_is_followed(tmp_path, cache):
    for n in (1, 2):
        write_modules(
            tmp_path, caller=CALLER.replace("callee", "wave"), wave=f"value = kernel(lambda: {n})"
        )
        assert run(tmp_path) == f"{n} ['answer']"


def test_a_class_may_move_and_its_old_module_is_not_imported(tmp_path, cache):
    pair = "from typing import NamedTuple\nclass Pair(NamedTuple):\n    x: int\n    y: int"
    for home, other in ("first", "second"), ("second", "first"):
        caller = f"from {home} import Pair\n@entry\ndef swap(p): return Pair(p.y, p.x)"
        write_modules(
            tmp_path, caller=caller, **{home: pair, other: "raise SystemExit('imported')"}
        )
        assert run(tmp_path, "caller.swap(caller.Pair(1, 2))") == "Pair(x=2, y=1) ['swap']"


@pytest.mark.parametrize("payload", [b"cthis\ns\n.", b"cos\nno_such_name\n.", b"I1\n.", b"("])
def test_a_file_that_cannot_be_loaded_is_compiled_again(cache, payload):
    def seven():
        return 7

    entry(seven)()
    (file,) = cache.iterdir()
    file.write_bytes(hashlib.sha256(payload).digest() + payload)
    assert entry(seven)() == 7
    assert "this" not in sys.modules


@pytest.mark.skipif(os.name != "posix", reason="has POSIX permissions")
def test_cache_files_follow_the_umask(cache):
    before = os.umask(0o027)
    try:
        entry(lambda: 7)()
    finally:
        os.umask(before)
    assert [file.stat().st_mode & 0o777 for file in cache.iterdir()] == [0o640]


@pytest.mark.slow
def test_a_new_entry_reuses_our_kernels_from_other_processes(tmp_path, cache):
    ours = "from cornered.engine.games.brainy.game import Brainy\n"
    ours += "from cornered.engine.kernels import seats\n"
    uses = {"one": "seats.return_of(r, 1.0)", "two": "seats.seat_after(r, 1, 1)"}
    uses["both"] = " + ".join(uses.values())
    source = ours + "f = entry(lambda r: {})\ndef answer(): return f(Brainy(players=3).rules)"
    write_modules(tmp_path, **{name: source.format(use) for name, use in uses.items()})
    assert run(tmp_path, "one.answer()", "one") == "1.0 ['<lambda>']"
    assert run(tmp_path, "two.answer()", "two") == "2 ['<lambda>']"
    files = {path: path.read_bytes() for path in cache.iterdir()}
    assert len(files) == 4
    assert run(tmp_path, "both.answer()", "both") == "3.0 ['<lambda>']"
    assert len([path for path in cache.iterdir() if files.get(path) != path.read_bytes()]) == 1


def test_a_failed_write_leaves_nothing(cache, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", fail)
    assert entry(lambda: 7)() == 7
    assert list(cache.iterdir()) == []


def test_reordering_a_named_tuple_is_never_stale(cache):
    for fields in ("first second", "second first"):
        pair = collections.namedtuple("Pair", fields)(first=1, second=2)
        assert entry(lambda pair: pair.first)(pair) == 1


NOTEBOOK_CLASS = "class Rules(Record): side: Int8\n"
NOTEBOOK_KERNEL = "@hook.register(Rules)\ndef version(rules): return {n}\n"


def test_running_a_notebook_cell_again_is_never_stale(cache, edited):
    hook = kernel(lambda rules: 0)
    search = entry(lambda rules: hook(rules))
    notebook = vars(edited(""))
    notebook |= {"hook": hook, "Record": Record, "Int8": Int8}
    for n in (1, 2):
        exec(NOTEBOOK_CLASS + NOTEBOOK_KERNEL.format(n=n), notebook)
        assert search(notebook["Rules"].new()) == n
    with pytest.raises(CorneredError, match="define Rules again"):
        exec(NOTEBOOK_KERNEL.format(n=3), notebook)


def test_a_read_only_install_is_never_written_to(tmp_path, cache):
    install = tmp_path / "cornered" / "engine"
    source = Path(cornered.engine.__file__).parent
    shutil.copytree(source, install, ignore=shutil.ignore_patterns("__pycache__"))
    write_modules(tmp_path, caller=CALLER, callee="from cornered.engine.jit.rng import mix\n"
                  "@kernel\ndef value(): return mix(3, 5)")  # fmt: skip
    files = sorted(install.rglob("*"))
    for path in [install, *files]:
        path.chmod(0o555)
    try:
        assert run(tmp_path, "caller.answer(), cornered.engine.__file__", "caller, cornered") == (
            f"15 {install / '__init__.py'} ['answer']"
        )
        assert run(tmp_path) == "15 []"
        assert sorted(install.rglob("*")) == files  # permissions alone would not stop root
    finally:
        for path in [install, *files]:
            path.chmod(0o755)


def test_a_cache_that_cannot_be_written_only_costs_time(cache):
    cache.write_text("a file where the folder should be")
    assert entry(lambda: 7)() == 7


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9] + b"?" * 9])
def test_a_damaged_cache_file_is_replaced(cache, damage):
    def seven():
        return 7

    entry(seven)()
    (file,) = cache.iterdir()
    file.write_bytes(damaged := damage(file.read_bytes()))
    assert entry(seven)() == 7
    assert file.read_bytes() != damaged


def test_the_cache_drops_only_its_own_unused_files(cache):
    cache.mkdir()
    long_ago = time.time() - 31 * 24 * 3600
    for name in ("old.compiled", "notes.txt"):
        (cache / name).touch()
        os.utime(cache / name, (long_ago, long_ago))
    entry(lambda: 7)()
    assert [(cache / name).exists() for name in ("old.compiled", "notes.txt")] == [False, True]


@pytest.mark.slow
def test_processes_that_start_at_once_share_the_cache(tmp_path, cache):
    write_modules(tmp_path, caller=CALLER, callee="@kernel\ndef value(): return 1")
    processes = [start(tmp_path) for _ in range(4)]
    assert sorted(map(output_of, processes)) == ["1 ['answer']", "1 []", "1 []", "1 []"]
    assert len(list(cache.iterdir())) == 1
    assert run(tmp_path) == "1 []"


def test_a_lock_that_is_never_released_only_costs_time(cache, monkeypatch, caplog):
    def seven():
        return 7

    entry(seven)()
    (file,) = cache.iterdir()
    file.unlink()
    monkeypatch.setattr("cornered.engine.jit.cache._LONGEST_WAIT_SECONDS", 0.05)
    with FileLock(file.with_suffix(".lock")), caplog.at_level("INFO", "cornered.compile"):
        assert entry(seven)() == 7
    assert "Waiting for another process" in caplog.text
    assert file.exists()


@pytest.mark.slow
def test_outside_games_leave_the_cache_of_others_alone(tmp_path, cache):
    game = """
        from cornered.engine.jit.record import Int8, Record
        import generic
        class Rules(Record): side: Int8
        generic.hook.register(Rules)(lambda rules: {n})
        def play(): return generic.search(Rules.new())
    """
    generic = "@kernel\ndef hook(rules): return 0\n@entry\ndef search(rules): return hook(rules)"
    write_modules(tmp_path, generic=generic, ours=game.format(n=1), theirs=game.format(n=2))
    assert run(tmp_path, "ours.play()", "ours") == "1 ['search']"
    assert run(tmp_path, "theirs.play()", "theirs") == "2 ['search']"
    assert run(tmp_path, "theirs.play(), ours.play()", "theirs, ours") == "2 1 []"
    (tmp_path / "theirs.py").unlink()
    assert run(tmp_path, "ours.play()", "ours") == "1 []"


@pytest.mark.slow
def test_a_second_run_of_the_engine_comes_from_the_cache_and_agrees():
    work = """
        from cornered.engine import load_game, perft, playouts
        for name in ("brainy", "bright", "trapmove"):
            print(perft(load_game(name).new_state(1), 2), playouts(name, 50, seed=1))
    """
    code = f"{COUNT_COMPILING}{dedent(work)}print(compiled)"
    first, second = (run_python(code, PYTHONHASHSEED=seed).splitlines() for seed in (1, 2))
    assert second == [*first[:3], "[]"]


@entry
def bit_facts(bits, n):
    return nth_bit(bits, n), popcount(bits), trailing_zeros(bits), bit_length(bits), bits - ONE


def test_words_keep_all_64_bits():
    """A uint64 that meets an int64 can become a float, which has only 53."""
    words = np.random.default_rng(1).integers(1, 2**64, 200, np.uint64).tolist()
    for word in [*words, 1, 2**63, 2**63 + 1, 2**64 - 1]:
        ones = [place for place in range(64) if word >> place & 1]
        for n, place in enumerate(ones):
            expected = (1 << place, len(ones), ones[0], ones[-1] + 1, word - 1)
            assert bit_facts(np.uint64(word), n) == expected


def test_the_top_bit_and_the_bottom_bit_of_a_board_meet():
    game = load_game("brainy:size=8")
    position = {"player": 0, "pawns": ["h8", "a1"], "walls": ["a1e", "g8e"]}
    for action, returns in (("wall a1n", [1, -1]), ("wall h7n", [-1, 1])):
        state = game.from_position(position)
        state.apply(game.parse_action(action))
        assert state.returns() == returns


def test_the_engine_neither_uses_nor_moves_numbas_generator():
    reseed, roll = numba.njit(lambda n: np.random.seed(n)), numba.njit(lambda: np.random.random())
    results = []
    for seed in (1, 2):
        reseed(seed)
        expected = roll()
        reseed(seed)
        results.append((playouts("bright", 20, seed=1), load_game("bright").new_state(1).draws))
        assert roll() == expected
    assert results[0] == results[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    "variables",
    [{"NUMBA_CPU_NAME": "generic"}, {"CORNERED_PORTABLE": "1"}],
    ids=["generic CPU", "no pdep"],
)
def test_the_portable_path_plays_the_same_games(variables):
    specs = ["brainy:size=8,players=3", "bright", "trapmove"]
    code = f"""
        from cornered.engine import load_game, perft, playouts
        from cornered.engine.jit.bits import USES_PDEP
        print(USES_PDEP, perft(load_game("brainy:size=8").new_state(), 3))
        for spec in {specs}:
            print(playouts(spec, 300, seed=1))
    """
    assert run_python(code, **variables).splitlines() == [
        f"False {perft(load_game('brainy:size=8').new_state(), 3)}",
        *(str(playouts(spec, 300, seed=1)) for spec in specs),
    ]


def test_switching_the_compiler_off_gets_a_clear_error(monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    with pytest.raises(CorneredError, match="NUMBA_DISABLE_JIT"):
        entry(lambda: 7)()


def test_names_and_specs_need_no_numba():
    code = """
        import sys
        from cornered.engine import CorneredError, load_game, read_records
        try:
            load_game("brainee:size=3")
        except CorneredError:
            print("numba" in sys.modules)
    """
    assert run_python(code) == "False"


@pytest.mark.slow
def test_cached_code_finds_the_parts_of_numba_that_it_needs(tmp_path, cache):
    (tmp_path / "needy.py").write_text(
        "import numpy as np\n"
        "from cornered.engine.kernels import entry\n"
        "@entry\n"
        "def work(n):\n"
        "    return hash('ab') != 0, len({n, n + 1}), np.ones(n).sum(), np.random.rand() < 1\n"
    )
    outputs = [run_python("import needy; print(needy.work(3))", cwd=tmp_path) for _ in range(2)]
    assert outputs == ["(True, 2, 3.0, True)"] * 2
