"""A pretrained model's examples: the views of records, or of a long record's sentences."""

from collections.abc import Callable, Sequence
from random import Random

import numpy as np

from bytefalcon.learners.pretrained.prompts import Prompter
from bytefalcon.learners.pretrained.spelling import Speller, stretches
from bytefalcon.runtime.records import Record
from bytefalcon.text.alignment import sentences
from bytefalcon.text.augmentation import by_instruction
from bytefalcon.text.edits import join, split
from bytefalcon.training.batches import IGNORED, Batch, stack

LONG_TEXT = 400  # Characters.
AUGMENTED_SHARE, SPARE_PIECES = 0.4, 3
MOST_AUGMENTED = 1000  # Examples. With more, a CPU has hardly the time to read each once.


def parts_of(record: Record) -> list[Record]:
    return sentences(record) if len(record.text) > LONG_TEXT else [record]


def lessons(record: Record, speller: Speller) -> list[Record | None]:
    """Each part as the model sees it, or None where writing that would not give the part's own output."""

    def lesson(instruction: str, text: str, output: str) -> Record | None:
        if not (seen := speller.view(text)) or not (wanted := speller.view(output)):
            return None
        if seen.hidden or wanted.hidden:
            made = [stretch.new for stretch in stretches(seen, wanted.shown)]
            if None in made or "".join(filter(None, made)) != output.strip():
                return None
        return Record(instruction, seen.shown, wanted.shown)

    return [lesson(*part) for part in parts_of(record)]


class PromptedExamples:
    """If `augmented`, some texts give way to ones with injected errors: a base learns a few dozen by heart at once."""

    def __init__(
        self,
        record: Callable[[int], Record],
        keys: np.ndarray,
        prompter: Prompter,
        context: int,
        augmented: bool = False,
    ) -> None:
        self._prompter, self._context, self._rows, owners, taught = prompter, context, [], [], list[Record]()
        for index in range(len(keys)):
            for lesson in filter(None, lessons(record(index), prompter.speller)):
                prompt, output = prompter.prompt(lesson.instruction, lesson.text), prompter.output(lesson.output)
                if len(prompt) + len(output) <= context:
                    self._rows.append((np.array(prompt, np.int32), np.array(output, np.int32)))
                    owners.append(index)
                    if len(taught) <= MOST_AUGMENTED:
                        taught.append(lesson)
        self.lengths = np.array([len(prompt) + len(output) for prompt, output in self._rows], np.int64)
        self.keys, self.left_out = keys[owners], len(keys) - len(set(owners))
        self._lessons = taught if augmented and len(taught) <= MOST_AUGMENTED else []
        self._injectors = by_instruction(self._lessons)

    def batch(self, indices: Sequence[int], noise_seed: Sequence[int] | None = None) -> Batch:
        prompts, outputs = map(list, zip(*(self._rows[index] for index in indices), strict=True))
        if noise_seed is not None and self._lessons:
            prompts = [self._varied(index, Random(f"{noise_seed} {index}")) for index in indices]
        if self._prompter.two_sided:
            arrays = {
                "input_ids": stack(prompts, self._prompter.end),
                "attention_mask": stack([np.ones(len(prompt)) for prompt in prompts]),
                "decoder_input_ids": stack([[self._prompter.start, *output[:-1]] for output in outputs]),
                "targets": stack(outputs, IGNORED),
            }
        else:  # Padding on the right needs no mask, as nothing real looks at it.
            rows = list(zip(prompts, outputs, strict=True))
            arrays = {
                "input_ids": stack([[*prompt, *output[:-1]] for prompt, output in rows]),
                "targets": stack([[IGNORED] * (len(prompt) - 1) + [*output] for prompt, output in rows], IGNORED),
            }
        return Batch(arrays, (sum(map(len, outputs)), 0), sum(map(len, prompts + outputs)))

    def _varied(self, index: int, rng: Random) -> np.ndarray:
        (instruction, text, output), (prompt, written) = self._lessons[index], self._rows[index]
        injector = self._injectors.get(instruction) if rng.random() < AUGMENTED_SHARE else None
        if not (injector and (pieces := injector.corrupt(split(output), len(split(text)) + SPARE_PIECES, rng))):
            return prompt
        varied = self._prompter.prompt(instruction, join(list(map("".join, pieces))))
        return np.array(varied) if len(varied) + len(written) <= self._context else prompt
