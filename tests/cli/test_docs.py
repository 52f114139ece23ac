"""The manual against the program. Run as a script, this rewrites the command reference."""

import argparse
import re
from pathlib import Path

import pytest

from bytefalcon.cli.main import build_parsers

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
REFERENCE = ROOT / "docs/reference/commands.md"


def flag_rows(parser):
    for action in parser._actions:
        if action.help != argparse.SUPPRESS and action.dest not in ("help", "help_all", "json"):
            value = "" if action.nargs == 0 else action.metavar or ",".join(action.choices or [action.dest.upper()])
            told = (action.help % vars(action)).replace("|", r"\|").replace("<", r"\<")
            yield f"| `{' '.join(filter(None, [', '.join(action.option_strings), value]))}` | {told} |"


def reference():
    lines = ["# Commands", "", "Made from the program's own help. Every command also takes `--json`."]
    parsers = build_parsers()[1]
    for name, parser in parsers.items():
        rows, like = list(flag_rows(parser)), []
        if name == "train":
            rows = [row for row in rows if row not in flag_rows(parsers["cycle"])]
            like = ["It takes `cycle`'s flags for the budget, the model and its training, and these:", ""]
        lines += ["", f"## `{name}`", "", parser.description, "", *like, "| flag | meaning |", "| --- | --- |", *rows]
    return "\n".join(lines) + "\n"


def test_the_command_reference_is_current():
    assert REFERENCE.read_text(encoding="utf-8") == reference(), "Run `python -m cli.test_docs` in tests/."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


if __name__ == "__main__":
    REFERENCE.write_text(reference(), encoding="utf-8")
