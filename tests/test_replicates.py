"""Replicates give one result wherever they run, resume, and are never dropped."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass

import pandas as pd
import pytest

import urnbox
from urnbox.inference.simulation.checkpoints import Checkpoints
from urnbox.inference.simulation.replicates import run_replicates

SETUP = """
import pandas as pd
import urnbox

@urnbox.rule(slope=urnbox.Parameter("log"))
def scaled(slope, log_odds):
    return slope * log_odds

design = pd.DataFrame({"prior": 0.3, "p_h1": 0.7, "p_h2": 0.3, "n_balls": 4, "n_blue": range(5), "count": 5})

def run(replicates=3, **options):
    models = [urnbox.Spec(scaled, "pooled"), "grether:pooled"]
    options |= {"replicates": replicates, "n_participants": 3, "min_ess": 50, "criterion": "waic"}
    return urnbox.recover(design, models, **options)
"""
SPAWNED = SETUP + "run(executor='processes').estimates.to_parquet('estimates.parquet')"


@pytest.fixture(scope="module")
def run():
    exec(SETUP, names := {"__name__": "session"})
    return names["run"]


@pytest.fixture(scope="module")
def expected(run):
    return run(executor="threads").estimates


@pytest.mark.slow
def test_an_unguarded_script_with_its_own_rule_runs_on_processes(expected, tmp_path):
    (tmp_path / "script.py").write_text(SPAWNED)
    environment = os.environ | {"URNBOX_CORES": "2"}
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, env=environment, check=True, timeout=300)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "estimates.parquet"), expected, check_exact=True)


@pytest.mark.slow
def test_a_notebook_with_its_own_rule_runs_on_processes(expected, tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(SPAWNED)])
    nbclient.NotebookClient(notebook, timeout=300, resources={"metadata": {"path": str(tmp_path)}}).execute()
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "estimates.parquet"), expected, check_exact=True)


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_result(run, expected):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        for executor in (client, cluster.scheduler_address):
            pd.testing.assert_frame_equal(run(executor=executor).estimates, expected, check_exact=True)


@pytest.mark.slow
@pytest.mark.ci
def test_a_killed_run_resumes(run, expected, tmp_path):
    script = SETUP + "run(replicates=500, executor='threads', out='.')"
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as child:
        while child.poll() is None and len(list(tmp_path.rglob("*.parquet"))) < 2:
            time.sleep(0.05)
        child.kill()
    assert not (tmp_path / "recovery.csv").exists()
    result = run(executor="threads", out=tmp_path)
    assert 2 <= result.resumed <= 3
    pd.testing.assert_frame_equal(result.estimates, expected, check_exact=True)
    assert run(replicates=1, executor="threads", out=tmp_path, seed=1).resumed == 0
    assert run(replicates=1, executor="threads", out=tmp_path, prior="intercept=Normal(0, 2)").resumed == 0


ENDLESS = """
import signal, time
from dataclasses import dataclass
import pandas as pd
from urnbox.inference.simulation.replicates import run_replicates
from urnbox.inference.parallel import stream, thread_map

@dataclass(frozen=True)
class Endless:
    labels = {}
    def __call__(self, rng):
        if rng.bit_generator.state != FIRST:
            print("working", flush=True)
            thread_map(time.sleep, [0.05] * 2000)
        return pd.DataFrame({"converged": [True]})

FIRST = stream(0, 0).bit_generator.state
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    run_replicates([Endless()], 50, 0, %r)
except KeyboardInterrupt:
    raise SystemExit(130)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no process groups to signal")
@pytest.mark.parametrize(
    ("executor", "killed"), [("threads", False), ("processes", False), ("processes", True)]
)
@pytest.mark.slow
@pytest.mark.ci
def test_workers_end_with_ctrl_c_or_with_their_parent(executor, killed):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command, environment = [sys.executable, "-c", ENDLESS % executor], os.environ | {"URNBOX_CORES": "2"}
    with subprocess.Popen(command, env=environment, start_new_session=True, **pipes) as child:
        assert child.stdout.readline().startswith("working")
        if killed:
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGINT)
        # The pipes close only when every worker has ended, and a job takes 100 seconds.
        _, message = child.communicate(timeout=25)
    assert (child.returncode, message) == (130, "") or (killed and "Traceback" not in message)


def test_checkpoints_follow_a_functions_code_and_the_values_that_it_reads(tmp_path):
    def folder(source):
        exec(source, names := {"__name__": "session"})
        return Checkpoints(tmp_path, names["f"]).folder

    sources = [
        "k = 1\ndef f(x): return k * x",
        "k = 2\ndef f(x): return k * x",
        "k = 1\ndef f(x): return k + x",
    ]
    assert len({folder(source) for source in sources * 2}) == 3


@dataclass(frozen=True)
class Flaky:
    fails: float

    @property
    def labels(self):
        return {"case": "flaky"}

    def __call__(self, rng):
        if (u := rng.random()) < self.fails:
            raise ValueError("no luck")
        return pd.DataFrame({"u": [u], "converged": u < 0.7})


def test_failures_are_counted_and_damaged_checkpoints_run_again(tmp_path):
    first = run_replicates([Flaky(0.3)], 30, 0, "threads", tmp_path)
    counts = first.counts(["case"]).iloc[0]
    assert counts["replicates"] == 30 == len(first.results) + counts["failed"] and counts["failed"] > 0
    assert counts["not_converged"] == (first.results["u"] >= 0.7).sum() > 0
    assert set(first.status["error"]) == {"", "ValueError: no luck"}
    next(tmp_path.rglob("*.parquet")).write_bytes(b"cut off")
    second = run_replicates([Flaky(0.3)], 30, 0, "threads", tmp_path)
    assert second.resumed == len(first.results) - 1 and second.results.equals(first.results)
    with pytest.raises(urnbox.UrnboxError, match=r"All 3 replicates failed.*no luck"):
        run_replicates([Flaky(1)], 3, 0, "threads")


@pytest.mark.slow
@pytest.mark.ci
def test_fits_that_do_not_converge_are_kept_and_reported(run):
    result = run(replicates=1, executor="threads", max_iterations=20)
    assert "2 did not converge" in result.headline
    assert len(result.table) and (result.table["not_converged"] == 1).all()
