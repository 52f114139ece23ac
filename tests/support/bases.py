"""Tiny pretrained models, made on the spot. All that they know is how to copy words that come in one order."""

import random
import string

import torch
import transformers
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from bytefalcon.learners.pretrained.prompts import Prompter
from bytefalcon.training.batches import IGNORED, stack
from support.toys import UNFILL, WORDS, row

CONTROLS = ["<pad>", "</s>", "<unk>"]
KNOWN = [*WORDS, "um", *UNFILL.split()]
ORDER = [*WORDS[:2], "#", *WORDS[2:6], "um", *WORDS[6:]]


def in_order(words):
    return sorted(words, key=ORDER.index)


def fillers(count, seed=0):
    rng = random.Random(seed)
    drawn = (rng.sample([*WORDS, "#"], rng.randint(3, 7)) for _ in range(count))
    return [row(in_order([*words, "um"]), in_order(words)) for words in drawn]


def tokenizer():
    """Like T5's, it joins runs of white space, and has no brace and no other script."""
    letters = [(each, -9.0) for each in "▁" + string.ascii_letters + string.digits + ".,:#<>/"]
    made = Tokenizer(models.Unigram([(each, 0.0) for each in CONTROLS + [f"▁{w}" for w in KNOWN]] + letters, 2))
    made.normalizer = normalizers.Sequence([normalizers.Replace(Regex(r"\s+"), " "), normalizers.Strip()])
    made.pre_tokenizer, made.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    made.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    controls = dict(zip(["pad_token", "eos_token", "unk_token"], CONTROLS, strict=True))
    return transformers.PreTrainedTokenizerFast(tokenizer_object=made, **controls)


def network(family):
    torch.manual_seed(0)
    ids = {"vocab_size": len(tokenizer()), "pad_token_id": 0, "eos_token_id": 1}
    if family == "t5":
        shape = {"d_model": 48, "d_kv": 12, "d_ff": 64, "num_layers": 1, "num_heads": 4, "dropout_rate": 0.0}
        config = transformers.T5Config(**ids, **shape, decoder_start_token_id=0, feed_forward_proj="gated-gelu")
        return transformers.T5ForConditionalGeneration(config)
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.2}
    config = transformers.AutoConfig.for_model(family, **ids, **shape, bos_token_id=1, intermediate_size=64)
    return transformers.AutoModelForCausalLM.from_config(config)


def save(folder, family="t5", steps=0):
    made, rng = network(family), random.Random(0)
    prompter, optimizer = Prompter(tokenizer(), made.config), torch.optim.AdamW(made.parameters(), fused=True)
    for step in range(steps):
        texts = [" ".join(in_order(rng.sample(ORDER, rng.randint(2, 8)))) for _ in range(32)]
        prompts = torch.from_numpy(stack([prompter.prompt(UNFILL, text) for text in texts]))
        labels = torch.from_numpy(stack(list(map(prompter.output, texts)), IGNORED))
        made(prompts, attention_mask=prompts > 0, labels=labels).loss.backward()
        optimizer.param_groups[0]["lr"] = 8e-3 * min(1, step / 10, 3 * (1 - step / steps))
        optimizer.step()
        optimizer.zero_grad()
    made.save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return folder
