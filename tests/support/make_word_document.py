"""Store a folder that has rewritten a Word document, for every later release to open: make_word_document NAME"""

import sys

from support.archives import new_fixture, store_folder
from support.commands import report, write_jsonl
from support.toys import WORDS
from support.word import paragraph, run, save_word


def main(name):
    with new_fixture(f"documents/{name}") as archive:
        write_jsonl(
            "first.jsonl", [{"text": f"can u get the {word}", "output": f"can you get the {word}"} for word in WORDS]
        )
        report("cycle", "--inbox", "first.jsonl", "--kind", "lookup")
        save_word("draft.docx", [paragraph(run(text)) for text in ("can u get the cup", "the u boat sank")])
        changes = report("rewrite", "--input", "draft.docx", "--output", "out.docx")["changes"]
        write_jsonl("changes.jsonl", changes)
        store_folder(archive)


if __name__ == "__main__":
    main(sys.argv[1])
