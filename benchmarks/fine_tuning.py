"""What people would otherwise do: fine-tune an encoder-decoder under transformers' `Trainer`, and `generate`."""

import tempfile
import time
from collections.abc import Sequence
from typing import Any

import torch
import transformers

from bytefalcon.hardware.device import cpu_has_fast_bf16
from bytefalcon.learners.pretrained.examples import LONG_TEXT
from bytefalcon.runtime.chunks import Chunker, by_passage
from bytefalcon.runtime.proposals import Pair, Part, Proposal
from bytefalcon.runtime.records import Record
from bytefalcon.text.alignment import sentences
from bytefalcon.training.batches import by_length

ROWS, BATCH_TOKENS = 8, 2048
LARGE, RATES = 1e8, (7e-4, 4e-4)  # Parameters, and the rates that did best below and above that.


def generate(network: Any, tokenizer: Any, pairs: Sequence[Pair]) -> list[str]:
    """Greedily, with the cache, in batches of like length."""
    prompts, written = [" ".join(pair) for pair in pairs], {}
    for group in by_length(list(map(len, tokenizer(prompts).input_ids)), BATCH_TOKENS):
        inputs = tokenizer([prompts[at] for at in group], padding=True, return_tensors="pt")
        ids = network.generate(**inputs, max_new_tokens=inputs["input_ids"].shape[1] + 8)
        texts = tokenizer.batch_decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        written |= zip(group, texts, strict=True)
    return [written[at] for at in range(len(pairs))]


def fine_tuned(name: str, train: list[Record], dev: list[Record], seconds: float) -> list[str]:
    """Its outputs for `dev`. All but the tables is trained, at a rate that falls with the clock.

    Like ours, it gets long texts a sentence at a time.
    """
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    for table in network.get_input_embeddings(), network.get_output_embeddings():
        table.requires_grad_(False)
    parts = [part for record in train for part in (sentences(record) if len(record.text) > LONG_TEXT else [record])]
    rows = [tokenizer(" ".join(part.prompt), text_target=part.output).data for part in parts]
    rate = RATES[network.num_parameters() > LARGE]
    optimizer = torch.optim.AdamW([weight for weight in network.parameters() if weight.requires_grad], rate, fused=True)
    end = time.perf_counter() + seconds
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: max(0, end - time.perf_counter()) / seconds)

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, arguments: Any, state: Any, control: Any, **more: Any) -> None:
            control.should_training_stop = time.perf_counter() >= end

    with tempfile.TemporaryDirectory() as scratch:
        arguments = transformers.TrainingArguments(
            scratch,
            max_steps=10**6,
            per_device_train_batch_size=ROWS,
            train_sampling_strategy="group_by_length",
            bf16=cpu_has_fast_bf16(),
            use_cpu=True,
            save_strategy="no",
            logging_strategy="no",
            disable_tqdm=True,
        )
        collator = transformers.DataCollatorForSeq2Seq(tokenizer, network)
        trainer = transformers.Trainer(
            network, arguments, collator, rows, callbacks=[Clock()], optimizers=(optimizer, schedule)
        )
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()

    def propose(pairs: list[Pair]) -> list[Proposal]:
        written = generate(network.eval(), tokenizer, pairs)
        return [Proposal([Part(text, output, 1.0)]) for (_, text), output in zip(pairs, written, strict=True)]

    def layout(text: str) -> list[str]:
        return Chunker(longest=1).layout(text, any_length=True) if len(text) > LONG_TEXT else [text]

    return [made.at(0).text for made in by_passage([record.prompt for record in dev], layout, propose)]
