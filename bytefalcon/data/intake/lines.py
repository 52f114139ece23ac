"""Text with one example a line: alone, or as a pair of files whose lines match."""

from collections.abc import Iterator
from itertools import zip_longest

from bytefalcon.data.intake.layouts import Layout
from bytefalcon.data.intake.problems import Problem
from bytefalcon.data.intake.source import Answers, Part, Rows
from bytefalcon.data.intake.text import TextFile


class Lines:
    def __init__(self, file: TextFile, outputs: TextFile | None = None) -> None:
        self.file, self.outputs = file, outputs

    def parts(self) -> Iterator[Part]:
        if self.outputs:
            how = f"lines paired with {self.outputs.path.name}, {self.file.how}"
            yield Part(how, self._pairs(self.outputs), Layout("text", "output"))
        else:
            texts = enumerate(_bare(self.file), 1)
            rows = ((number, {"text": text}) for number, text in texts if text.strip())
            yield Part(f"lines, {self.file.how}", rows, Layout("text"))

    def with_answers(self, answers: Answers) -> Iterator[str]:
        for line in self.file.lines():
            text = line.rstrip("\r\n")
            end = line[len(text) :] or "\n"
            if text.strip():
                answer = next(answers.values)
                # A break inside a prediction would put every later line beside the wrong text.
                text = str(answer.get("diff", answer["prediction"])).replace("\r", "").replace("\n", " ")
            yield text + end

    def _pairs(self, outputs: TextFile) -> Rows:
        texts, others = _length(self.file), _length(outputs)
        if texts != others:
            raise Problem(f"it has {texts:,} lines and {outputs.path.name} has {others:,}; make their lines match")
        for number, (text, output) in enumerate(zip_longest(_bare(self.file), _bare(outputs), fillvalue=""), 1):
            if text.strip() and output.strip():
                yield number, {"text": text, "output": output}
            elif text.strip() or output.strip():  # Often the sign of files that have slipped out of step.
                yield number, Problem("the line is empty in one file of the pair; fill it in or remove both")


def _bare(file: TextFile) -> Iterator[str]:
    return (line.rstrip("\r\n") for line in file.lines())


def _length(file: TextFile) -> int:
    """Lines, less the blank ones at the end."""
    return max((number for number, line in enumerate(file.lines(), 1) if line.strip()), default=0)
