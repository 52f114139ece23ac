import runpy

from conftest import ROOT


def test_the_example_inbox_is_what_its_script_writes():
    written = runpy.run_path(str(ROOT / "examples/make_inbox.py"))["make_inbox"]().encode()
    assert written == (ROOT / "examples/inbox/messages.jsonl").read_bytes()
    assert len(written) < 300_000
