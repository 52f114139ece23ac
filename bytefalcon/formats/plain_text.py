"""Text with no columns: a line to an example, a pair of files whose lines match, or whole documents."""

from collections import Counter
from collections.abc import Iterator

from bytefalcon.formats.columns import Layout
from bytefalcon.formats.problems import Problem
from bytefalcon.formats.source import Answers, Rows, Section
from bytefalcon.formats.text_file import TextFile

# A longer file is cut, so that some of one book can be held out, and so that it fits the usual context.
MOST_CHARACTERS = 4000


class Lines:
    def __init__(self, file: TextFile, outputs: TextFile | None = None) -> None:
        self.file, self.outputs = file, outputs

    def parts(self) -> Iterator[Section]:
        if self.outputs:
            how = f"lines paired with {self.outputs.path.name}, {self.file.how}"
            yield Section(how, self._pairs(self.outputs), Layout("text", "output"))
        else:
            texts = enumerate((line.rstrip("\r\n") for line in self.file.lines()), 1)
            rows = ((number, {"text": text}) for number, text in texts if text.strip())
            yield Section(f"lines, {self.file.how}", rows, Layout("text"))

    def with_answers(self, answers: Answers) -> Iterator[str]:
        for line in self.file.lines():
            text = line.rstrip("\r\n")
            end = line[len(text) :] or "\n"
            if text.strip():
                answer = next(answers.values).cells
                # A break inside a prediction would put every later line beside the wrong text.
                text = str(answer.get("diff", answer["prediction"])).replace("\r", "").replace("\n", " ")
            yield text + end

    def _pairs(self, outputs: TextFile) -> Rows:
        texts, others = _length(self.file), _length(outputs)
        if texts != others:
            raise Problem(f"it has {texts:,} lines and {outputs.path.name} has {others:,}; make their lines match")
        for number, (text, output) in enumerate(zip(_paired(self.file), _paired(outputs), strict=False), 1):
            if text.strip() and output.strip():
                yield number, {"text": text, "output": output}
            elif text.strip() or output.strip():  # Often the sign of files that have slipped out of step.
                yield number, Problem("the line is empty in one file of the pair; fill it in or remove both")


def _paired(file: TextFile) -> Iterator[str]:
    """Where most lines end in LF, a lone CR is text. As a line end, it would put the pair out of step."""
    ends = Counter(line[-1:] for line in file.lines())
    return (line.rstrip("\r\n") for line in file.lines("\n" if ends["\n"] >= ends["\r"] else ""))


def _length(file: TextFile) -> int:
    """Lines, less the blank ones at the end."""
    return max((number for number, line in enumerate(_paired(file), 1) if line.strip()), default=0)


class Documents:
    def __init__(self, file: TextFile) -> None:
        self.file = file

    def parts(self) -> Iterator[Section]:
        yield Section(f"plain text, {self.file.how}", self._rows(), Layout("text"))

    def _rows(self) -> Rows:
        """Joined, the texts are the file. Each has the number of the line that it begins on."""
        line, held = 1, ""
        with self.file.open() as file:
            while held := held + file.read(MOST_CHARACTERS + 1 - len(held)):
                cut = len(held) if len(held) <= MOST_CHARACTERS else _best_cut(held[:MOST_CHARACTERS])
                text, held = held[:cut], held[cut:]
                if text.strip():
                    yield line, {"text": text}
                line += text.count("\n")


def _best_cut(text: str) -> int:
    for gap in "\n\n", "\r\n\r\n", "\n", ". ", " ":
        if (found := text.rfind(gap, len(text) // 4)) >= 0:
            return found + len(gap)
    return len(text)
