"""`generate` and `chat`, and the flags that all commands share which use a model."""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields, replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from bytefalcon.cli import flags
from bytefalcon.cli.command import Command, count, number, positive_float, positive_int, share, unicode_text
from bytefalcon.console import for_stdout, note, some, warn
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.formats.problems import shown
from bytefalcon.learners.decoding import Decoding, Sampling
from bytefalcon.runtime.records import Turn
from bytefalcon.workspace import find_model

if TYPE_CHECKING:
    from torch import Tensor

    from bytefalcon.learners.language import ContinuesText
    from bytefalcon.rewriting.rewriter import Rewriter


CLASSIC_SAMPLING = {"temperature": 0.7, "top_p": 0.95, "top_k": 50, "repetition_penalty": 1.1}

RESET = "/reset"
FEW_INSTRUCTIONS = 20


def rewriter_flags(parser: argparse.ArgumentParser, memory: bool = True) -> None:
    flags.model_flag(parser)
    add = parser.add_argument
    add(
        "--min-confidence", type=share, metavar="X", help="change text only above this, from 0 to 1 (default: as tuned)"
    )
    add("--max-new-tokens", type=positive_int, metavar="N", help="a writer's limit (default: by the text's length)")
    add(
        "--no-safeguards", action="store_true", help="allow changes that the examples never make, as to links or digits"
    )
    if memory:
        add("--no-memory", action="store_true", help="ask the model even for a text that was taught")
    flags.device_flag(parser)


def open_rewriter(args: argparse.Namespace, folder: Path | None = None) -> "Rewriter":
    from bytefalcon.learners.language import WritesTokens
    from bytefalcon.rewriting.rewriter import STILL_HOLDS, Rewriter

    rewriter = Rewriter.of_folder(folder or find_model(args.model, args.chosen), args.device or "auto")
    rewriter.safeguards = not args.no_safeguards
    with suppress(UserError):
        if rewriter.holds_withdrawn():
            warn(f"{rewriter.folder} {STILL_HOLDS}; a cycle unlearns them.")
    if instruction := vars(args).get("instruction"):
        _require_known(instruction, rewriter)
    rewriter.memory = None if vars(args).get("no_memory") else rewriter.memory
    rewriter.min_confidence = args.min_confidence
    if isinstance(rewriter.model, WritesTokens):
        rewriter.model.decoding = Decoding(max_new_tokens=args.max_new_tokens)
    return rewriter


def _require_known(instruction: str, rewriter: "Rewriter") -> None:
    """A model does its usual job for an instruction that it does not know, which must not pass unseen."""
    from bytefalcon.rewriting.memory import Memory

    usage = rewriter.usage
    if usage.converses or not isinstance(rewriter.memory, Memory) or (usage.instructions and usage.knows(instruction)):
        return
    if not (known := rewriter.memory.instructions(FEW_INSTRUCTIONS)) or instruction in known:
        return
    if len(known) == 1 and not get_close_matches(instruction, known):
        warn(f"No example has the instruction {shown(instruction)}, so the model does the one job that it knows.")
        return
    nearest = some(map(repr, get_close_matches(instruction, known, n=3, cutoff=0)))
    raise UserError(f"No example has the instruction {shown(instruction)}; give --instruction one of {nearest}.")


def _flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--prompt", type=unicode_text, metavar="TEXT", help="the text to rewrite (default: standard input)")
    add("--instruction", type=unicode_text, metavar="TEXT", help="(default: the corpus's commonest)")
    add("--diff", action="store_true", help="show the changes, as [-removed-] and {+added+}")
    add("--raw", action="store_true", help="continue the prompt as it stands, as classic and plain-text models do")
    rewriter_flags(parser)
    add = sampling_flags(parser).add_argument
    add("--show-top-tokens", type=count, default=0, metavar="N", help="print each step's N highest logits to stderr")


def sampling_flags(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("sampling", "A rewrite or an answer is greedy unless one of these is given.")
    add = group.add_argument
    add("--temperature", type=flags.not_negative, metavar="X", help="0 is greedy")
    add("--top-p", type=number(float, 0, 1, "(]"), metavar="X", help="draw from the likeliest tokens that sum to this")
    add("--top-k", type=count, metavar="N", help="draw from this many; 0 is no limit")
    add("--repetition-penalty", type=positive_float, metavar="X", help="above 1, tokens already there are less likely")
    add("--seed", type=flags.seed, metavar="N", help="for the draws")
    add("--allow-control-tokens", action="store_true", help="let the model write <pad> and the like")
    return group


def _run(args: argparse.Namespace) -> Report:
    from bytefalcon.learners.language import ContinuesText

    rewriter = open_rewriter(args)
    model, emit = rewriter.model, _printer(args)
    prompt = _piped_prompt() if args.prompt is None else args.prompt
    if isinstance(model, ContinuesText):
        raw = args.raw or model.continues_prompts
        watch = partial(_show_top, model, args.show_top_tokens) if args.show_top_tokens else None
        model.decoding = replace(model.decoding, sampling=_sampling(args, raw), watch=watch, emit=emit if raw else None)
        if raw:
            return {**model.continue_text(prompt), "model": str(rewriter.folder)}
    elif args.raw:
        raise UserError(f"This {model.kind} can only change a text, not continue one; leave out --raw.")
    if not model.is_repeatable and args.min_confidence is None:
        rewriter.min_confidence = 0.0  # The threshold was tuned for greedy rewrites.

    report = _rewrite(rewriter, args.instruction, prompt)
    emit(report["diff" if args.diff else "prediction"] + "\n")
    if (review := report["review"]) and not args.json:
        warn(f"This wants a look: {review}" if review.endswith("?") else f"This wants a look: {review}.")
    return {**report, "model": str(rewriter.folder)}


def _printer(args: argparse.Namespace) -> Callable[[str], None]:
    def emit(text: str) -> None:
        if not args.json:
            print(for_stdout(text), end="", flush=True)

    return emit


def _piped_prompt() -> str:
    if sys.stdin.isatty():
        raise UserError('There is nothing to rewrite; give --prompt "your text", or pipe the text in.')
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig").removesuffix("\n").removesuffix("\r")
    except UnicodeDecodeError:
        raise UserError("Standard input is not UTF-8; use `bytefalcon rewrite`, which reads other encodings.") from None


def _rewrite(rewriter: "Rewriter", instruction: str | None, prompt: str) -> Report:
    from bytefalcon.packing.framing import unquote_prompt
    from bytefalcon.text.alignment import word_diff

    text = prompt
    if instruction is None and (quoted := unquote_prompt(prompt)):
        instruction, text = quoted[0] or None, quoted[1]
    (result,) = rewriter.review_pairs([(instruction, text)])
    return {
        "instruction": rewriter.model.usage.instruction if instruction is None else instruction,
        "text": text,
        "prediction": result.text,
        "confidence": round(result.confidence, 4),
        "review": result.review,
        "diff": word_diff(text, result.text),
    }


def _sampling(args: argparse.Namespace, raw: bool) -> Sampling:
    given = {field.name: value for field in fields(Sampling) if (value := getattr(args, field.name)) is not None}
    drawing = {"temperature": CLASSIC_SAMPLING["temperature"]} if given.keys() & {"top_p", "top_k"} else {}
    return Sampling(**{**(CLASSIC_SAMPLING if raw else drawing), **given})


def _show_top(model: "ContinuesText", most: int, logits: "Tensor", token: int) -> None:
    values, tokens = logits.topk(min(most, len(logits)))
    names = (model.tokenizer.spell([token]).decode(errors="backslashreplace") for token in tokens.tolist())
    warn("  ".join(map("{}={!r} {:.3f}".format, tokens.tolist(), names, values.tolist())))


GENERATE = Command("generate", "Rewrite one text.", _flags, _run, lambda report: "", prints_text=True)


def _chat_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--instruction", type=unicode_text, metavar="TEXT", help="the system message (default: the corpus's commonest)"
    )
    rewriter_flags(parser)
    sampling_flags(parser)


def _chat(args: argparse.Namespace) -> Report:
    from bytefalcon.learners.language import ContinuesText
    from bytefalcon.rewriting.chat import Conversation

    rewriter = open_rewriter(args)
    rewriter.require_pairs()
    if isinstance(model := rewriter.model, ContinuesText):
        model.decoding = replace(model.decoding, sampling=_sampling(args, raw=False))
    if not model.usage.converses:
        warn("This model was not trained on conversations, so it takes each message alone.")

    conversation, emit = Conversation(rewriter, args.instruction), _printer(args)
    turns: list[Turn] = []
    forgotten = 0
    for message in _messages():
        if message.strip() == RESET:
            forgotten = len(turns)
        elif message.strip():
            turns.append(Turn("User", message))
            turns.append(Turn("Assistant", conversation.answer(turns[forgotten:], emit)))
            emit("\n")
    return {
        "messages": [{"role": role.lower(), "content": text} for role, text in turns],
        "model": str(rewriter.folder),
    }


def _messages() -> Iterator[str]:
    """One to a line."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        try:
            yield from (line.rstrip("\r\n") for line in sys.stdin)
        except UnicodeDecodeError:
            raise UserError(f"Standard input is not {sys.stdin.encoding}; convert it first.") from None
        return
    with suppress(ImportError):
        import readline  # noqa: F401  Importing it gives `input` line editing.
    note(f"{RESET} forgets what has been said, and Ctrl-D ends.")
    with suppress(EOFError):
        while True:
            yield input("> ")
    note("")


CHAT = Command("chat", "Talk with a model, a line at a time.", _chat_flags, _chat, lambda report: "", prints_text=True)
