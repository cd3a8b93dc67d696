"""The `mote` fixture. pytest loads this wherever phiq is installed, so it imports next to nothing until used."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

import phiq

if TYPE_CHECKING:
    from phiq.api.mote import Mote

OPTIONS = ("--phiq-project", "--phiq-port", "--phiq-board")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("phiq")
    group.addoption("--phiq-project", metavar="PATH", help="a folder made by phiq, or a design.json")
    group.addoption("--phiq-port", metavar="URL", action="append", help="run on the board at this port; repeatable")
    group.addoption("--phiq-board", metavar="NAME", action="append", help="run on this board's emulator; repeatable")
    parser.addini("phiq_project", "the default for --phiq-project, from the root directory")


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """Start again with `--phiq-port=PORT` in place of `--phiq-port PORT`, if PORT is a path.

    pytest chooses its root directory and its settings before it knows a plugin's options, so it took PORT for a test.
    """
    given, joined = config.invocation_params, list[str]()
    for word in given.args:
        if joined and joined[-1] in OPTIONS and os.path.exists(word):  # noqa: PTH110, which can raise for a URL
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return pytest.main(joined, list(given.plugins or ())) if len(joined) < len(given.args) else None


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "_phiq_mote" not in metafunc.fixturenames:
        return
    ports, boards = (metafunc.config.getoption(f"phiq_{key}") or [None] for key in ("port", "board"))
    places = [(port, board) for port in ports for board in (boards[:1] if port else boards)]
    if len(places) > 1:
        metafunc.parametrize("_phiq_mote", places, ids=[p or b for p, b in places], indirect=True, scope="session")


@pytest.fixture(scope="session")
def phiq_project(pytestconfig: pytest.Config) -> Path:
    """The project, or design file, that `mote` runs. Override this fixture to choose it in code."""
    root = pytestconfig.rootpath
    if given := pytestconfig.getoption("phiq_project"):
        return pytestconfig.invocation_params.dir / str(given)
    if given := pytestconfig.getini("phiq_project"):
        return root / str(given)
    found = [*root.glob(".phiq.json")] or [*root.glob("*/.phiq.json")]
    if len(found) != 1:
        pytest.fail(f"{root} holds {len(found)} phiq projects; choose with --phiq-project", pytrace=False)
    return found[0].parent


@pytest.fixture(scope="session")
def _phiq_mote(
    request: pytest.FixtureRequest, phiq_project: Path, tmp_path_factory: pytest.TempPathFactory
) -> "Iterator[Mote]":
    from phiq.firmware.project.folder import open_project

    first = ((request.config.getoption(f"phiq_{key}") or [None])[0] for key in ("port", "board"))
    port, board = getattr(request, "param", first)
    directory = source = Path(phiq_project)
    with ExitStack() as stack:
        try:
            project = None if source.is_file() else open_project(source)
            if project is None or board not in (None, project.board.name):
                directory = tmp_path_factory.mktemp("phiq")
                optimize = project.manifest.optimize if project else "speed"
                phiq.generate(
                    (project.design if project else phiq.load_design(source)).unwired(),
                    directory,
                    board=board or "host",
                    optimize=optimize,
                )
            mote = stack.enter_context(phiq.connect(directory, port=port))
        except phiq.PhiqError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        yield mote


@pytest.fixture
def mote(_phiq_mote: "Mote") -> "Mote":
    """The firmware, on an emulator or on the board at --phiq-port, with no memory of earlier tests."""
    _phiq_mote.reset()
    return _phiq_mote
