import json
import os
import signal
import subprocess
import sys
from http.client import HTTPConnection

import dask
import polars as pl
import psutil
import pytest
from distributed import Client, Security
from distributed.comm.core import FatalCommClosedError

import bridgeval as bv
from bridgeval.cli import main
from bridgeval.core.signals import on_stop

FLAGS = (
    "--episode episode --step step --action action --reward reward --state s0,s1 --reward-proxy w0 "
    "--action-proxy z0 --always 1 --method 2sls --json"
)


@pytest.fixture
def run(plain, tmp_path, monkeypatch, capsys):
    """Runs a command beside `log.csv`, the same log as the folder `log`, and an empty folder `scratch`."""
    monkeypatch.chdir(tmp_path)
    plain.write_csv("log.csv")
    plain.write_parquet("log", partition_by="step")
    os.mkdir("scratch")

    def run(line, status=0):
        assert main(line.split()) == status, capsys.readouterr().err
        return capsys.readouterr()[status != 0]

    return run


def test_streaming_and_a_scheduler_give_the_answer_of_a_plain_file(run, client):
    expected = json.loads(run(f"evaluate log.csv {FLAGS} --horizon 1"))
    security = client.security
    credentials = {"client.cert": security.tls_client_cert, "client.key": security.tls_client_key}
    credentials["ca-file"] = security.tls_ca_file
    for where in ("", "--part-rows 500 --scratch scratch", f"--scheduler {client.scheduler.address}"):
        with dask.config.set({f"distributed.comm.tls.{key}": value for key, value in credentials.items()}):
            found = json.loads(run(f"evaluate log {FLAGS} --horizon 1 {where}"))
        assert [found["value"], *found["interval"]] == pytest.approx(
            [expected["value"], *expected["interval"]]
        )
    assert not os.listdir("scratch")
    assert len(client.nthreads()) == 2  # a cluster that was joined is left running


def test_inspect_says_the_same_in_parts(run, awkward):
    awkward.drop("reward", "s0", "s1", "w0", "z0", "p0", "p1", "lab").filter(
        pl.col("episode").is_between(300, 1100)
    ).with_columns(action=pl.when(pl.col("episode") < 1000).then("action")).write_parquet("small.parquet")
    assert run("inspect small.parquet --part-rows 500") == run("inspect small.parquet")
    assert "over 1,000" in run("inspect log --part-rows 500")


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_simulate_writes_in_batches_that_differ(run, monkeypatch, suffix):
    monkeypatch.setattr(sys.modules["bridgeval.cli.simulate"], "_BATCH_CELLS", 1000)
    run(f"simulate scratch/big.{suffix} --episodes 120 --horizon 2")
    table = bv.read_table(f"scratch/big.{suffix}")
    assert table["episode"].to_list() == [row // 2 for row in range(240)]
    assert table["reward"].n_unique() == 240
    assert os.listdir("scratch") == [f"big.{suffix}"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--workers 0", "Cannot start 0 workers"),
        ("--workers 2 --scheduler x", "Give one of them"),
        ("--part-rows 0", "--part-rows must be"),
        ("--part-rows 500 --scratch absent", "Set --scratch"),
        ("--part-rows 500 --scratch scratch --horizon 9", "longest episode has 3"),
    ],
)
def test_bad_flags_are_refused_and_leave_nothing(run, flags, message):
    assert message in run(f"evaluate log {FLAGS} {flags}", status=2)
    assert not os.listdir("scratch")


def test_a_study_file_cannot_send_the_log_anywhere(run, client, tmp_path):
    (tmp_path / "study.toml").write_text(f"[file]\nscheduler = '{client.scheduler.address}'")
    assert "unknown key 'scheduler'" in run("evaluate log --config study.toml", status=2)


def test_streaming_does_not_import_dask(run):
    code = "import sys, bridgeval.cli as c; sys.modules['dask'] = None; sys.exit(c.main())"
    subprocess.run(
        [sys.executable, "-c", code, "evaluate", "log", *FLAGS.split(), "--part-rows=1500", "--horizon=1"],
        check=True,
    )


@pytest.mark.parametrize(
    ("where", "name"),
    [("--part-rows=9000", "SIGINT"), ("--workers=1", "SIGINT"), ("--workers=1", "SIGHUP")],
)
def test_a_stop_leaves_no_output_files_or_processes(run, where, name):
    bv.simulate.WORLDS["linear"].table(300, 300).write_parquet("long.parquet")
    words = ["evaluate", "long.parquet", *FLAGS.split(), where]
    process = psutil.Popen(
        [sys.executable, "-c", "import sys, bridgeval.cli as c; sys.exit(c.main())", *words,
         "--scratch=scratch", "--save=fit.npz"],
        stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True,
    )  # fmt: skip
    assert process.stderr.readline().startswith("Rows by action")  # the fit starts now
    assert os.listdir("scratch")
    children = process.children(recursive=True)
    os.killpg(process.pid, signal.Signals[name])  # as a terminal does, to the workers too
    assert process.communicate(timeout=60) == ("", "Interrupted.\n")
    assert process.returncode == 130
    assert not os.listdir("scratch")
    assert not os.path.exists("fit.npz")
    assert all(child.status() == "zombie" for child in psutil.wait_procs(children, timeout=0.5)[1])


def test_a_signal_that_is_ignored_stays_so_as_under_nohup():
    received, before = [], signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with on_stop(lambda number, _: received.append(number)):
        signal.raise_signal(signal.SIGHUP)
        signal.raise_signal(signal.SIGTERM)
    signal.signal(signal.SIGHUP, before)
    assert received == [signal.SIGTERM]


def test_the_answer_comes_before_a_cluster_that_never_closes(run):
    code = """if True:
        import asyncio, sys, distributed, bridgeval.cli, bridgeval.engines.connecting as connecting
        async def hang(*_, **__):
            print("closing", flush=True)
            await asyncio.Event().wait()
        distributed.Nanny.close, connecting._CLOSING_SECONDS = hang, 0.5
        sys.exit(bridgeval.cli.main())
    """
    words = ["evaluate", "log", *FLAGS.split(), "--horizon=1", "--workers=1", "--scratch=scratch"]
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True, timeout=120)
    answer, closing = done.stdout.splitlines()
    assert (done.returncode, json.loads(answer)["identified"], closing) == (0, True, "closing")
    assert "Traceback" not in done.stderr
    assert not os.listdir("scratch")


def test_a_local_cluster_answers_only_to_its_own_credentials(client):
    for address in (client.scheduler.address, *client.nthreads()):
        assert address.startswith("tls://127.0.0.1:")
    stranger = Security.temporary()
    stranger.tls_ca_file = client.security.tls_ca_file  # it trusts the scheduler, but is not trusted
    with pytest.raises((OSError, FatalCommClosedError)):
        Client(client.scheduler.address, security=stranger, timeout=0.3, set_as_default=False)
    pages = HTTPConnection("127.0.0.1", client.cluster.scheduler.http_server.port)
    pages.request("GET", "/json/identity.json")
    assert pages.getresponse().status == 404


def test_ctrl_c_during_a_finalizer_is_not_lost():
    code = """if True:
        import signal, time, weakref
        from bridgeval.cli.interrupts import repeat_lost_interrupts
        repeat_lost_interrupts()
        weakref.finalize(set(), signal.raise_signal, signal.SIGINT)
        for _ in range(500):
            time.sleep(0.01)
        print("finished")
    """
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert process.stdout == ""
    assert process.stderr.endswith("KeyboardInterrupt\n")
