"""phiq's own PlatformIO core directory, and an environment that keeps `pio` out of the user's."""

import logging
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

logger = logging.getLogger(__name__)

PIO = (sys.executable, "-P", "-m", "platformio")  # -P: a Python file in the project must not be taken for a module
# The user's PlatformIO variables that are passed on, because they affect only downloads.
HONOURED = ("PLATFORMIO_SETTING_ENABLE_PROXY_STRICT_SSL", "PLATFORMIO_SYSTEM_TYPE")


def cache_dir() -> Path:
    """Return phiq's own folder for downloads and tools, which can be deleted at any time."""
    return Path(os.environ.get("PHIQ_CACHE_DIR") or user_cache_path("phiq", appauthor=False)).absolute()


def ask_registry(*arguments: str) -> str:
    """Run a `pio` command that needs the network, and return its output, which is empty if it fails."""
    logger.info("Asking PlatformIO's registry")
    try:
        core = official_core()
        command, environment = [*PIO, *arguments], pio_environment(core, core, "")
        return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


def official_core() -> Path:
    """Return the core directory in which PlatformIO keeps the platforms that it downloads for phiq."""
    core = cache_dir() / f"platformio-{version('platformio')}"  # a newer Core would update it unasked
    core.mkdir(parents=True, exist_ok=True)
    return core


def pio_environment(core: Path, output: Path, flags: str) -> dict[str, str]:
    """Return the environment for `pio`. It overrides platformio.ini, so the user's core directory is never used."""
    ours = {
        "CORE_DIR": core,
        "PLATFORMS_DIR": core / "platforms",
        "PACKAGES_DIR": core / "packages",
        "CACHE_DIR": core / ".cache",
        "TEST_DIR": core / "no-tests",  # a test folder makes even a plain build download Unity
        "BUILD_DIR": output,
        "BUILD_FLAGS": flags,
        "SETTING_ENABLE_TELEMETRY": "no",
        "DISABLE_UPGRADE_CHECK": "true",
        "NO_ANSI": "true",
    }
    theirs = {
        name: value
        for name, value in os.environ.items()
        if name in HONOURED or not name.startswith(("PLATFORMIO_", "SCONS", "PYTHONEXEPATH"))
    }
    english = {"LANGUAGE": "C", "PYTHONUTF8": "1", "PYTHONIOENCODING": "utf-8"}  # we read what the tools say
    return theirs | english | {f"PLATFORMIO_{name}": str(value) for name, value in ours.items() if value}
