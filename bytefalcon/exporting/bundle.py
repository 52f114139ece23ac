"""Copying modules of ours, with all of ours that they import, into one flat folder."""

import re
from importlib.util import find_spec
from pathlib import Path

_IMPORT = re.compile(r"^from bytefalcon\.([\w.]+) import (.*)$", re.MULTILINE)


def flat_name(module: str) -> str:
    return module.replace(".", "_")


def bundle(module: str, folder: Path) -> None:
    """An export runs this very code, so there is no second implementation to keep in step.

    Those modules import names, never whole modules: transformers follows only `from .module import name`.
    """
    target = folder / f"{flat_name(module)}.py"
    if target.exists():
        return
    target.touch()

    def flattened(line: re.Match[str]) -> str:
        source, names = line.groups()
        bundle(source, folder)
        return f"from .{flat_name(source)} import {names}"

    target.write_text(_IMPORT.sub(flattened, _path(module).read_text(encoding="utf-8")), encoding="utf-8")


def _path(module: str) -> Path:
    spec = find_spec(f"bytefalcon.{module}")
    assert spec and spec.origin
    return Path(spec.origin)
