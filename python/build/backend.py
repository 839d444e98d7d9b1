"""maturin's build backend, with the CLI executable added to the wheel's scripts."""

import json
import os
import platform
import shutil
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import maturin
from maturin import (  # noqa: F401
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
)

SCRIPTS_DIRECTORY = Path(__file__).parent / "data" / "scripts"
Settings = Mapping[str, Any] | None


def _build_with_cli(build: Callable[..., str], directory: str, settings: Settings) -> str:
    cargo_command = (
        "cargo build --release --locked --package basketry-cli --message-format json-render-diagnostics"
    )
    if glibc_version := os.environ.get("BASKETRY_GLIBC"):
        # Both the CLI and the extension module must target `glibc_version`.
        target = f"{platform.machine()}-unknown-linux-gnu.{glibc_version}"
        cargo_command = cargo_command.replace("cargo build", f"cargo-zigbuild build --target {target}")
        settings = {"build-args": f"--zig --compatibility manylinux_{glibc_version.replace('.', '_')}"}
    messages = subprocess.run(cargo_command.split(), check=True, stdout=subprocess.PIPE, text=True).stdout
    *_, executable = filter(None, (json.loads(line).get("executable") for line in messages.splitlines()))
    SCRIPTS_DIRECTORY.mkdir(parents=True, exist_ok=True)
    shutil.copy(executable, SCRIPTS_DIRECTORY)
    try:
        return build(directory, settings)
    finally:
        shutil.rmtree(SCRIPTS_DIRECTORY.parent)


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    return _build_with_cli(maturin.build_wheel, wheel_directory, config_settings)


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    return _build_with_cli(maturin.build_editable, wheel_directory, config_settings)


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    # maturin requires its data directory to exist even for a source distribution.
    SCRIPTS_DIRECTORY.parent.mkdir(exist_ok=True)
    return str(maturin.build_sdist(sdist_directory, config_settings))
