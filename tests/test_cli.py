import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from pydantic import PositiveInt, model_validator

from synth import cli
from synth.settings import Settings


class Net(Settings):
    base_width: PositiveInt = 8
    depth: PositiveInt = 2

    @model_validator(mode="after")
    def _fits(self):
        if self.depth > self.base_width:
            raise ValueError("the net is deeper than wide")
        return self


@dataclass(frozen=True)
class Options:
    out: Path = Path()
    net: Net = field(default_factory=Net)


@pytest.fixture
def stop(monkeypatch, tmp_path):
    def run(*flags):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["/somewhere/synth/train.py", *flags])
        with pytest.raises(SystemExit) as stopped:
            cli.run(Options, lambda options: options.out.mkdir(parents=True, exist_ok=True))
        return stopped.value.code

    return run


@pytest.mark.parametrize(
    ("flags", "line"),
    [
        (["--net.base-width", "0"], "--net.base-width is 0, but should be greater than 0"),
        (["--net.base_width=-1"], "--net.base_width is -1, but should be greater than 0"),
        (["--net.depth", "9"], "the net is deeper than wide"),
        (["--out", "mine"], "mine: this is a file, and a folder is needed"),
        (["--out", "mine/run"], "mine/run: Not a directory"),
    ],
)
def test_a_bad_option_gets_one_plain_line(stop, tmp_path, capsys, flags, line):
    (tmp_path / "mine").write_text("")
    assert stop(*flags) == f"error: {line}"
    assert capsys.readouterr().err == ""


def test_the_parsers_own_words_name_the_command_as_it_is_typed(stop, capsys):
    assert stop("--help") == 0 and "python -m synth.train" in capsys.readouterr().out
    assert stop("--net.depht", "3") == 2 and "--net.depth" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["train", "evaluate", "reconstruct"])
def test_a_command_without_its_extra_says_what_to_install(command):
    script = f"import runpy, sys; sys.modules['torch'] = None; runpy.run_module('synth.{command}')"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.startswith("error: torch")
    assert ".[train]" in result.stderr and "Traceback" not in result.stderr
