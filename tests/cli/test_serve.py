import os
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from deciban.cli.main import main
from tests.inference.test_model import TUB
from tests.programs import Process, free_port


def test_a_flag_beats_a_variable_which_beats_the_config_file(broker, bus, tmp_path):
    (folder := tmp_path / "etc").mkdir()
    (folder / "mine.toml").write_text(TUB)
    (config := folder / "deciban.toml").write_text(
        f'model = "mine.toml"\nbroker = "{broker.url}"\nprefix = "file"\np1 = 0.001\np2 = 0.9'
    )
    variables = {"DECIBAN_CONFIG": str(config), "DECIBAN_PREFIX": "variable", "DECIBAN_P2": "0.5"}
    command = [sys.executable, "-m", "deciban", "serve", "--prefix=deciban"]
    worker = Process(command, tmp_path / "log", env=os.environ | variables)
    try:
        worker.spawn().wait_for('"online"')
        bus.throw("red", 6)
        report = bus.ask("get", die="red")
    finally:
        worker.kill()
    assert (report["model"], report["lower"], report["upper"]) == ("mine", -6.906755, 0)
    assert f"localhost_{broker.port}_deciban.db" in worker.output()


@pytest.mark.parametrize(
    ("arguments", "config", "named"),
    [
        ([], "", "--model"),
        (["--model=d0"], "", "neither a file nor a preset"),
        (["--model=tub", "--prefix=a/#"], "", "--prefix"),
        (["--model=tub", "--forget-after=soon"], "", "forget_after"),
        (["--model=tub", "--tolerance=0.1"], "", "tolerance"),
        (["--model=tub"], "modle = 1", "modle"),
        (["--model=tub"], '[[inputs]]\ntopic = "a/#/b"\ndie = "d"\nface = "f"', "topic filter"),
        (["--model=tub"], '[[inputs]]\ntopic = "a"\ndie = {level = 1}\nface = "f"', "no level 1"),
        (["--model=tub"], '[[inputs]]\ntopic = "a"\ndie = "d"\nface = "f"\nmodel = "x"', "'x'"),
    ],
)
def test_a_wrong_setting_is_named(deciban, tmp_path, arguments, config, named):
    (path := tmp_path / "config.toml").write_text(config)
    nowhere = f"--broker=mqtt://127.0.0.1:{free_port()}"
    done = deciban("serve", *arguments, "--config", path, nowhere)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert named in done.stderr


def test_asking_with_no_broker_says_how_to_start_one(deciban):
    done = deciban("get", "red", f"--broker=mqtt://127.0.0.1:{free_port()}")
    assert done.returncode == 1
    assert "Start one with: mosquitto" in done.stderr


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.integers(0, len(TUB)),
    st.integers(0, 8),
    st.binary(max_size=4) | st.text('[]{}=.,"-e019 \nnaif', max_size=6).map(str.encode),
)
def test_no_model_file_crashes_the_command_line(tmp_path, monkeypatch, at, cut, junk):
    (model := tmp_path / "model.toml").write_bytes(
        TUB[:at].encode() + junk + TUB[at + cut :].encode()
    )
    (throws := tmp_path / "throws.txt").write_text("1\n6\n6\n")
    monkeypatch.setattr(sys, "argv", ["deciban", "replay", str(throws), "--model", str(model)])
    with pytest.raises(SystemExit) as ended:
        main()
    assert ended.value.code in (0, 2)
