"""What every command shares: parse the options, and report bad input without a traceback."""

import io
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any, TypeVar

import tyro
from pydantic import ValidationError

from synth.errors import InputError

Options = TypeVar("Options")


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """Round a command's imports: if one is missing, exit saying what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        sys.exit(f'error: {error.name} is missing: run pip install ".[{extra}]" in the evhdr-synth checkout')


def run(options: type[Options], main: Callable[[Options], int | None]) -> None:
    """Call `main` with the command line parsed into `options`, and exit with what it returns."""
    try:
        sys.exit(main(_parse(options)))
    except InputError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {_explain_os_error(error)}")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)


def _parse(options: type[Options]) -> Options:
    if any(not word or (word.startswith("--") and word.endswith("=")) for word in sys.argv[1:]):
        raise InputError('an argument is empty; is a shell variable unset? The current folder is "."')
    # tyro prints pydantic's whole report before it exits, so its words are held back.
    try:
        with redirect_stderr(io.StringIO()) as said:
            return tyro.cli(options, prog=f"python -m synth.{Path(sys.argv[0]).stem}")
    except SystemExit as stop:
        cause: BaseException | None = stop
        while cause and not isinstance(cause, ValidationError):
            cause = cause.__context__
        if isinstance(cause, ValidationError):
            raise InputError("; ".join(map(_explain_option, cause.errors()))) from None
        sys.stderr.write(said.getvalue())
        raise


def _explain_option(fault: Mapping[str, Any]) -> str:
    """One of pydantic's faults, under the flag as it was typed. A fault of several fields has no flag."""
    cause = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if not fault["loc"]:
        return cause
    name = str(fault["loc"][0]).replace("_", "-")
    typed = (word.partition("=")[0] for word in sys.argv[1:] if word.startswith("--"))
    flag = next((f for f in typed if f.replace("_", "-").endswith((f"--{name}", f".{name}"))), f"--{name}")
    return f"{flag} is {fault['input']}, but {cause}" if cause.startswith("should") else f"{flag}: {cause}"


def _explain_os_error(error: OSError) -> str:
    if isinstance(error, FileExistsError) and error.filename and Path(error.filename).is_file():
        return f"{error.filename}: this is a file, and a folder is needed"
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)
