"""The code that an export runs. It is this package's own, byte for byte, so there is no second one to keep in step.

Every module that is carried imports ours by relative names, and so runs under any name for the package.
"""

import ast
import shutil
from collections.abc import Callable, Iterable, Iterator
from inspect import getfile
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
CARRIED = "model_code"  # The package's name in an export.


def copy_code(functions: Iterable[Callable[..., object]], export: Path) -> list[str]:
    """All of `runtime/`, and the modules of a kind's own `functions` with what they import. Returns the files."""
    wanted = {*(PACKAGE / "runtime").glob("*.py"), *(Path(getfile(function)) for function in functions)}
    copied: dict[Path, str] = {}
    while waiting := wanted - copied.keys():
        for module in waiting:
            copied[module] = (CARRIED / module.relative_to(PACKAGE)).as_posix()
            (export / copied[module]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(module, export / copied[module])
            wanted.update(_imported_by(module))
    return sorted(copied.values())


def _imported_by(module: Path) -> Iterator[Path]:
    for statement in ast.parse(module.read_bytes()).body:
        if isinstance(statement, ast.ImportFrom) and statement.level and statement.module:
            yield module.parents[statement.level - 1].joinpath(*statement.module.split(".")).with_suffix(".py")
