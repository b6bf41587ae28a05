"""How pip builds Nyala: scikit-build-core, after installing what is missing, as `make` does."""

import subprocess

from scikit_build_core import build
from scikit_build_core.build import build_sdist, build_wheel, get_requires_for_build_sdist

__all__ = ["build_sdist", "build_wheel", "get_requires_for_build_sdist", "get_requires_for_build_wheel"]


def get_requires_for_build_wheel(config_settings: dict[str, str | list[str]] | None = None) -> list[str]:
    """The first hook to be called. Afterwards scikit-build-core finds the system's CMake and Ninja."""
    subprocess.run(["scripts/setup", "build"], check=True)
    return list(build.get_requires_for_build_wheel(config_settings))
