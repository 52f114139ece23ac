"""What people would otherwise train from scratch."""

import tempfile
import time

import torch
from transformers import (
    GPT2Config,
    GPT2LMHeadModel,
    LlamaConfig,
    LlamaForCausalLM,
    PreTrainedModel,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

from bytefalcon.nn.config import ModelConfig
from bytefalcon.packing.framing import BOS, EOS, PAD
from bytefalcon.training.batches import IGNORED, stack

UNTIMED_STEPS = 3  # Enough to compile for a first shape, and again for any shape.

Row = dict[str, list[int]]  # `input_ids` and `labels`.


def llama(ours: ModelConfig, parameters: int) -> LlamaForCausalLM:
    """As wide and as deep as our model, with the feed-forward width that gives it as many parameters."""
    width, layers = ours.hidden_size, ours.num_hidden_layers
    attention = 2 * width * (width + ours.num_key_value_heads * ours.head_size)
    left = (parameters - 2 * ours.padded_vocab_size * width) / layers - attention
    config = LlamaConfig(
        vocab_size=ours.padded_vocab_size,
        hidden_size=width,
        intermediate_size=round(left / (3 * width) / 16) * 16,
        num_hidden_layers=layers,
        num_attention_heads=ours.num_attention_heads,
        num_key_value_heads=ours.num_key_value_heads,
        max_position_embeddings=ours.max_position_embeddings,
        pad_token_id=PAD,
        eos_token_id=EOS,
    )
    return LlamaForCausalLM(config)


def gpt2(ours: ModelConfig, parameters: int, context: int) -> GPT2LMHeadModel:
    """Likewise, and with no dropout, which would only slow it on so few passes."""
    width, layers = ours.hidden_size, ours.num_hidden_layers
    left = (parameters - (ours.padded_vocab_size + context) * width) / layers - 4 * width**2
    config = GPT2Config(
        vocab_size=ours.padded_vocab_size,
        n_positions=context,
        n_embd=width,
        n_layer=layers,
        n_head=ours.num_attention_heads,
        n_inner=round(left / (2 * width) / 16) * 16,
        activation_function="gelu_pytorch_tanh",
        **dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), 0.0),
        bos_token_id=BOS,
        eos_token_id=EOS,
    )
    return GPT2LMHeadModel(config)


def under_trainer(
    model: PreTrainedModel, rows: list[Row], batch: int, rate: float, steps: int, compile: bool, bf16: bool
) -> float:
    """Under `Trainer`, with the loss on the outputs. Returns its real tokens a second, after the first steps."""
    marks, tokens = [], []

    def collate(some: list[Row]) -> dict[str, torch.Tensor]:
        """Padding on the right needs no mask under causal attention, and without one the fused kernel is faster."""
        tokens.append(sum(len(row["input_ids"]) for row in some))
        ids, labels = stack([row["input_ids"] for row in some], PAD), stack([row["labels"] for row in some], IGNORED)
        return {"input_ids": torch.from_numpy(ids), "labels": torch.from_numpy(labels)}

    class Clock(TrainerCallback):
        def on_step_end(self, *args: object, **named: object) -> None:
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            marks.append(time.perf_counter())

    with tempfile.TemporaryDirectory() as scratch:
        arguments = TrainingArguments(
            scratch,
            max_steps=steps,
            per_device_train_batch_size=batch,
            learning_rate=rate,
            adam_beta2=0.95,
            weight_decay=0.05,
            warmup_steps=steps // 20,
            optim="adamw_torch_fused",
            train_sampling_strategy="group_by_length",
            torch_compile=compile,
            bf16=bf16,
            use_cpu=not torch.cuda.is_available(),
            save_strategy="no",
            logging_strategy="no",
            disable_tqdm=True,
        )
        trainer = Trainer(model, arguments, data_collator=collate, train_dataset=rows, callbacks=[Clock()])
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    return sum(tokens[UNTIMED_STEPS:steps]) / (marks[-1] - marks[UNTIMED_STEPS - 1])
