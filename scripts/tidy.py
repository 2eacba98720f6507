"""Runs clang-tidy in parallel, skipping each file that has already passed with the same inputs.

A pass is remembered under a hash of the linter's version and settings, the flags, and the contents
of the file and of everything that it includes. Run it from the root of the project, after a build.
"""

import argparse
import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

LINTER = "clang-tidy"
ROOT = Path.cwd()
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "headcount", "clang-tidy")

# For files that the default build leaves out, such as the examples and the fuzzers.
DEFAULT_FLAGS = ["-std=c++23", f"-I{ROOT}", "-isystem", f"{ROOT}/build/proto"]

# The linter reads the same headers as the compiler does.
ENVIRONMENT = ROOT / "build-env/conda"
TARGET = "x86_64-conda-linux-gnu"
COMPILER = ENVIRONMENT / f"bin/{TARGET}-g++"
LIBRARIES = ["-isystem", f"{ENVIRONMENT}/include"]
TOOLCHAIN = [
    f"--target={TARGET}",
    f"--gcc-toolchain={ENVIRONMENT}",
    f"--sysroot={ENVIRONMENT}/{TARGET}/sysroot",
]


def parser_flags(command: str) -> list[str]:
    """The flags that decide what is parsed. The rest may be known only to GCC."""
    flags = []
    words = iter(shlex.split(command))
    for word in words:
        if word == "-isystem":
            flags += [word, next(words)]
        elif word.startswith(("-I", "-D", "-std=", "-m")):
            flags.append(word)
    return flags


@functools.cache
def digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def fingerprint(file: Path, flags: list[str], settings: str) -> str:
    # -MG lists a missing header, and clang-tidy then reports it.
    rule = subprocess.check_output([COMPILER, "-M", "-MG", *flags, *LIBRARIES, file], text=True)
    inputs = shlex.split(rule.replace("\\\n", " "))[1:]
    contents = [digest(path) if Path(path).is_file() else path for path in inputs]
    described = "\n".join([settings, str(file), *flags, *contents])
    return hashlib.sha256(described.replace(str(ROOT), "").encode()).hexdigest()


def lint(file: Path, flags: list[str], settings: str) -> bool:
    passed = PASSES / fingerprint(file, flags, settings)
    if passed.exists():
        return True
    command = [LINTER, "--quiet", str(file), "--", *flags, *LIBRARIES, *TOOLCHAIN]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        print(f"{file.relative_to(ROOT)} fails:\n{done.stdout}{done.stderr}", flush=True)
        return False
    passed.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("files", nargs="+", type=lambda name: ROOT / name)
    arguments = parser.parse_args()

    commands = json.loads((ROOT / "build/compile_commands.json").read_text())
    flags = {Path(entry["file"]).resolve(): parser_flags(entry["command"]) for entry in commands}
    version = subprocess.check_output([LINTER, "--version"], text=True)
    settings = version + "".join(map(digest, [".clang-tidy", "tests/.clang-tidy"]))
    PASSES.mkdir(parents=True, exist_ok=True)

    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(
            pool.map(lambda f: lint(f, flags.get(f, DEFAULT_FLAGS), settings), arguments.files)
        )
    print(f"{sum(results)} of {len(results)} files are clean.")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
