"""What people would otherwise do: fine-tune flan-t5-small. It is downloaded."""

import itertools
import time

import torch
from harness import Report
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from bytefalcon.corpus.records import Record
from bytefalcon.evaluation.metrics import Scores, count, intervals
from bytefalcon.hardware.device import choose_device
from bytefalcon.learners.proposals import Part, Proposal
from bytefalcon.learners.writer.examples import sentences
from bytefalcon.rewriting.chunks import Chunker, by_passage
from bytefalcon.training.batches import IGNORED, Order, by_length

NAME = "google/flan-t5-small"
RATE, ROWS = 1e-3, 16
LONG_TEXT = 600  # Characters. It gets longer texts a sentence at a time, as our writer does.


def fine_tuned(train: list[Report], dev: list[Report], seconds: float) -> Report:
    """AdamW at a rate that falls linearly with the clock, on rows of like length; then greedy decoding of `dev`."""
    torch.manual_seed(0)
    device = choose_device("cpu")  # For the precision that we would train in.
    tokenizer, model = AutoTokenizer.from_pretrained(NAME), AutoModelForSeq2SeqLM.from_pretrained(NAME).train()
    whole = [Record(**row) for row in train]
    records = [part for record in whole for part in (sentences(record) if len(record.text) > LONG_TEXT else [record])]

    def prompts(pairs: list[tuple[str, str]]) -> Report:
        return tokenizer([" ".join(pair) for pair in pairs], padding=True, return_tensors="pt")

    order = Order(torch.tensor([len(record.text) for record in records]).numpy(), 0, 0, ROWS)
    optimizer, start = torch.optim.AdamW(model.parameters(), fused=True), time.perf_counter()
    for steps in itertools.count():
        if (left := 1 - (time.perf_counter() - start) / seconds) <= 0:
            break
        batch = [records[index] for index in order[steps]]
        labels = tokenizer([record.output for record in batch], padding=True, return_tensors="pt").input_ids
        labels[labels == tokenizer.pad_token_id] = IGNORED
        with device.autocast():
            loss = model(**prompts([record[:2] for record in batch]), labels=labels).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.param_groups[0]["lr"] = RATE * left
        optimizer.step()
        optimizer.zero_grad()

    def propose(pairs: list[tuple[str, str]]) -> list[Proposal]:
        written = {}
        for group in by_length([len(text) + 30 for _, text in pairs], 8000):
            inputs = prompts([pairs[at] for at in group])
            ids = model.eval().generate(**inputs, max_new_tokens=inputs["input_ids"].shape[1] + 8)
            written |= zip(group, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True)
        return [Proposal([Part(text, written[at], 1.0)]) for at, (_, text) in enumerate(pairs)]

    def layout(text: str) -> list[str]:
        return Chunker(longest=1).layout(text, any_length=True) if len(text) > LONG_TEXT else [text]

    held = [Record(**row) for row in dev]
    counts = count(held, [made.at(0).text for made in by_passage([r[:2] for r in held], layout, propose)])
    return {
        **Scores.of(counts).report(),
        "intervals": intervals(counts),
        "steps": steps,
        "parameters": model.num_parameters(),
    }
