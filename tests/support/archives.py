"""What the scripts that make fixtures share: a working folder that is kept as a zip file."""

import tempfile
import zipfile
from contextlib import chdir, contextmanager
from pathlib import Path

from support.commands import ROOT


@contextmanager
def new_fixture(name, compression=zipfile.ZIP_LZMA):
    """Its open archive, with an empty folder to work in. An old fixture is never written over."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        chdir(scratch),
        zipfile.ZipFile(ROOT / f"tests/fixtures/{name}.zip", "x", compression) as archive,
    ):
        yield archive


def store_folder(archive, without=None):
    """All but the locks, and any folder named `without`."""
    for path in sorted(Path().rglob("*")):
        if path.is_file() and path.suffix != ".lock" and without not in path.parts:
            archive.write(path)
