"""The cache only saves time: whatever state it is in, code is compiled and gives the right answer."""

import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from numba.core.codegen import CPUCodegen

import urnbox
from urnbox.inference.kernels import aside, jit
from urnbox.inference.kernels.arrays import signature_of
from urnbox.inference.kernels.aside import compile_aside, wait_for
from urnbox.inference.kernels.likelihood import by_trial
from urnbox.inference.kernels.references import passed_as
from urnbox.inference.mcmc.blocked.sweep import advance

SOURCE = "from urnbox.inference.kernels.jit import jit\n"
SOURCE += "@jit\ndef double(x):\n    return 2 * x\ndef idle(x: int):\n    pass\n"


@pytest.fixture
def session(tmp_path, monkeypatch):
    """Do what a new process would, and count the sources written and the functions compiled."""
    monkeypatch.setattr(jit, "CACHE", tmp_path / "cache")

    def run():
        written = jit.stored_source("urnbox.doubling") is None
        module = jit.generated_module("urnbox.doubling", SOURCE)
        del sys.modules[module.__name__]
        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, module.__name__, module)
            assert (module.double(2), module.double(0.25)) == (4, 0.5)
            assert jit.address(module.idle)
        return written, module.double.stats.cache_misses.total()

    return run


@pytest.mark.parametrize("size", [0, 80, -5])
def test_truncated_files_are_made_again(session, size):
    assert (session(), session()) == ((1, 2), (0, 0))
    for path in filter(lambda path: path.is_file(), jit.CACHE.rglob("*")):
        path.write_bytes(path.read_bytes()[:size])
    assert (session(), session()) == ((1, 2), (0, 0))


def test_a_cache_that_cannot_be_made_is_done_without(session):
    jit.CACHE.write_text("a file")
    assert session() == session() == (1, 2)


def test_a_read_only_cache_is_still_read(session, monkeypatch):
    def refuse(*_):
        raise PermissionError

    session()
    next(jit.CACHE.rglob("double-*")).write_bytes(b"")
    monkeypatch.setattr(jit.Path, "write_bytes", refuse)
    assert session() == session() == (0, 1)


def test_processors_keep_their_code_apart(session, monkeypatch):
    session()
    with monkeypatch.context() as patch:
        patch.setattr(CPUCodegen, "magic_tuple", lambda _: ("another", "processor", ""))
        assert session() == (0, 2)
    assert session() == (0, 0)


def test_the_samplers_loop_is_annotated_with_the_types_that_it_gets():
    """Otherwise a first run would compile it twice."""
    urnbox.fit(urnbox.example("urn").query("condition == 'PuLu'"), "weighting", max_iterations=40)
    assert advance.signatures == [tuple(map(passed_as, signature_of(advance.py_func)))]


def test_a_second_process_fills_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "CACHE", tmp_path)
    monkeypatch.setenv("URNBOX_CORES", "2")
    monkeypatch.setattr(aside, "_processes", {})  # An earlier fit has asked for it already.
    assert jit.awaits_caching(by_trial)
    compile_aside([by_trial])
    wait_for(by_trial)
    assert not jit.awaits_caching(by_trial)


@pytest.mark.slow
@pytest.mark.ci
def test_a_second_process_compiles_printed_equations(tmp_path):
    program = (
        "import urnbox; from urnbox.inference.kernels import aside, jit, likelihood;"
        "equations = likelihood.printed(urnbox.build(urnbox.example('beads'), 'random')).by_entry;"
        "assert jit.awaits_caching(equations); aside.compile_aside([equations]); aside.wait_for(equations);"
        "assert not jit.awaits_caching(equations)"
    )
    environment = os.environ | {"URNBOX_CACHE": str(tmp_path), "URNBOX_CORES": "2"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)


def is_running(pid):
    try:
        return "zombie" not in jit.Path(f"/proc/{pid}/status").read_text(encoding="utf-8")
    except OSError:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="It looks for the process in /proc.")
def test_the_second_process_ends_with_a_first_that_is_terminated(tmp_path):
    program = (
        "import time; from urnbox.inference.kernels import aside;"
        "from urnbox.inference.mcmc.blocked.sweep import advance;"
        "aside.compile_aside([advance]); print(aside._processes[advance].pid, flush=True); time.sleep(60)"
    )
    environment = os.environ | {"URNBOX_CACHE": str(tmp_path), "URNBOX_CORES": "2"}
    with subprocess.Popen([sys.executable, "-c", program], env=environment, stdout=subprocess.PIPE) as first:
        second = int(first.stdout.readline())
        assert is_running(second)
        first.send_signal(signal.SIGTERM)
    deadline = time.monotonic() + 30
    while is_running(second) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_running(second)
    assert not list(tmp_path.rglob("advance-*"))


STOCK = """
import sys
import numba
numba.__version__ = "0.99.0"
from numba.core.compiler import Compiler
import urnbox
from urnbox.inference.kernels import pipeline
assert pipeline.INLINED is pipeline.CALLED is pipeline.OPTIMISED_ONCE is Compiler
urnbox.fit(urnbox.example("urn").query("condition == 'PcLc'"), sys.argv[1]).fit.summary.to_csv(sys.argv[2])
"""


@pytest.mark.slow
@pytest.mark.parametrize("model", ["weighting", "grether"])
def test_an_untested_release_of_numba_compiles_in_its_own_way_to_the_same_posterior(model, tmp_path):
    environment = os.environ | {"URNBOX_CORES": "1"}  # A second compiler would not see the changed version.
    subprocess.run([sys.executable, "-c", STOCK, model, tmp_path / "stock.csv"], env=environment, check=True)
    stock = pd.read_csv(tmp_path / "stock.csv")
    ours = urnbox.fit(urnbox.example("urn").query("condition == 'PcLc'"), model).fit.summary
    assert (abs(stock["median"] - ours["median"]) < 0.1 * (ours["upper"] - ours["lower"])).all()
