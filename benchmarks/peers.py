"""What people would otherwise use."""

from transformers import LlamaConfig, LlamaForCausalLM

from bytefalcon.data.ids import EOS, PAD
from bytefalcon.model.config import ModelConfig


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
