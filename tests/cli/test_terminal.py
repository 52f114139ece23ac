"""Users' text stays text: no escape sequence in it, or in a file's name, reaches a terminal or a report."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from support.commands import call, report
from support.inboxes import drop

from bytefalcon.cli.main import main

ESCAPES = "\x1b[2J\x9b31m\u202e"


class Terminal(io.StringIO):
    def isatty(self):
        return True


def seen(*words):
    with redirect_stdout(Terminal()) as out, redirect_stderr(io.StringIO()) as err:
        main(words)
    return out.getvalue() + err.getvalue()


def test_escape_sequences_are_shown_and_never_sent():
    drop(f"a{ESCAPES}.jsonl", [{"text": f"u {n}{ESCAPES}", "output": f"you {n}{ESCAPES}"} for n in range(12)])
    drop(f"b{ESCAPES}.pdf", "?")
    Path("a.txt").write_text(f"u 1{ESCAPES}\n")
    shown = [
        seen("cycle", "--inbox", "new", "--kind", "lookup"),
        seen("sync-data", "--inbox", "new", "--json"),
        seen("generate", "--prompt", f"u 1{ESCAPES}"),
        seen("rewrite", "--input", "a.txt"),
        seen("rewrite", "--input", f"c{ESCAPES}.txt"),
        *(Path(report("report")[kind]).read_text() for kind in ("html", "markdown")),
    ]
    assert all("2J" in text and not set(text) & set("\x1b\x9b\u202e") for text in shown)
    assert json.JSONDecoder().raw_decode(shown[1])[0]["files"][0]["path"] == f"new/a{ESCAPES}.jsonl"
    assert call("rewrite", "--input", "a.txt").out == f"you 1{ESCAPES}\n"


def test_quiet_hides_notes_and_keeps_the_result_and_warnings(scripted):
    scripted.cycle(0.9)
    assert "The corpus holds" in call("cycle", "--inbox", "new", "--kind", "rules").err
    quiet = call("cycle", "--inbox", "new", "--kind", "rules", "--quiet")
    assert (quiet.status, quiet.err) == (0, "") and quiet.out
    Path("models/store.json").write_text("[")
    assert "damaged" in call("status", "--quiet").err
