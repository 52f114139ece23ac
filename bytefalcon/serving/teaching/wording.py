"""A command's message, for someone who has no command line."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

TYPED = re.compile(r"(?<![\w-])--[a-z]|`bytefalcon ")  # A flag or a command.
REMEDY = re.compile(r"(.*)(?:; |\. )(.*?)\.?", re.DOTALL)


def for_the_page(message: str, folders: Iterable[Path]) -> str:
    """Files lose their `folders`, and the remedies that need a flag are left out."""
    for folder in folders:
        message = re.sub(rf"(?<![^\s'`]){re.escape(f'{folder}{os.sep}')}", "", message)
    if not (parts := REMEDY.fullmatch(message)) or not TYPED.search(parts[2]):
        return message
    remedies = [remedy for remedy in parts[2].split(", or ") if not TYPED.search(remedy)]
    return f"{parts[1]}; {', or '.join(remedies)}." if remedies else f"{parts[1]}."
