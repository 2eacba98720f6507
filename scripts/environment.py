"""Installs groups of dependencies.txt into a folder, with no conda program.

Usage: environment.py FOLDER GROUP...
"""

from __future__ import annotations

import asyncio
import configparser
import json
import shutil
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve

LIST = Path(__file__).resolve().parent.parent / "dependencies.txt"


async def create(folder: Path, groups: list[str]) -> None:
    listed = configparser.ConfigParser(allow_no_value=True, delimiters=("\0",))
    listed.read(LIST)
    specs = [spec for group in groups for spec in listed[group]]
    packages = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(packages, target_prefix=folder, show_progress=sys.stderr.isatty())


def gather_licenses(folder: Path) -> None:
    """Packages pass on the licences of the libraries, which conda leaves in its cache."""
    shutil.rmtree(folder / "licenses", ignore_errors=True)
    for file in folder.glob("conda-meta/*.json"):
        package = json.loads(file.read_text())
        texts = Path(package["extracted_package_dir"], "info", "licenses")
        is_library = any(name.startswith(("lib/lib", "include/")) for name in package["files"])
        if texts.is_dir() and (is_library or package["name"].startswith("cuda-cudart")):
            shutil.copytree(texts, folder / "licenses" / package["name"])


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), sys.argv[2:]))
    gather_licenses(Path(sys.argv[1]))
