"""The editor's network. A linear-chain CRF (Lafferty et al. 2001) picks all edits jointly, so a phrase goes whole.

`scores[b, t, i, j]`, shaped [B, T, S, S], is the score for going from state i to state j at position t.
Every path starts from state 0.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...nn.blocks import Block, Network
from ...nn.config import ModelConfig
from ...nn.layers import Constant, Context, Dropout, Linear, LossConfig, norm
from .config import EditorConfig
from .features import FEATURES
from .vocabulary import STATES, UNKNOWN, WITH_CHANGE, WITH_PHRASE, Vocabulary, can_follow

IMPOSSIBLE = -1e4  # Finite, so that no gradient is NaN.

_STAYS = Constant(np.where(np.eye(STATES), 0, IMPOSSIBLE).astype(np.float32))
_MOVES = Constant(
    np.array([[0 if can_follow(i, j) else IMPOSSIBLE for j in range(STATES)] for i in range(STATES)], np.float32)
)
_WITH_PHRASE, _WITH_CHANGE = (Constant(np.isin(range(STATES), some)) for some in (WITH_PHRASE, WITH_CHANGE))


def path_loss(scores: Tensor, states: Tensor) -> Tensor:
    """[B] negative log-probabilities of the paths `states` [B, T]."""
    previous = torch.nn.functional.pad(states[:, :-1], (1, 0))
    moves = previous * scores.shape[-1] + states
    return log_partition(scores) - scores.flatten(2).take_along_dim(moves[..., None], dim=2).sum((1, 2))


def log_partition(scores: Tensor) -> Tensor:
    """[B]: the log of a product of T matrices. Neighbours are multiplied in pairs, which takes log T steps.

    Each matrix is kept scaled to a largest entry of one, and float64 holds the rest down to 700 nats below that.
    """
    rows, length, size, _ = scores.shape
    peaks = scores.detach().amax((2, 3), keepdim=True)
    spare = (1 << (length - 1).bit_length()) - length
    still = torch.eye(size, dtype=torch.float64, device=scores.device).expand(rows, spare, -1, -1)
    factors, scales = torch.cat([(scores - peaks).double().exp(), still], 1).flatten(0, 1), []
    while len(factors) > rows:
        factors = torch.bmm(*factors.unflatten(0, (-1, 2)).unbind(1))
        scales.append(factors.detach().amax((1, 2), keepdim=True))
        factors = factors / scales[-1]
    taken_out = torch.cat([factors[:, 0].sum(1, keepdim=True), *(scale.view(rows, -1) for scale in scales)], 1)
    return taken_out.log().sum(1).float() + peaks.sum((1, 2, 3))


class Editor(Network):
    """A CRF chooses each piece's state; two plain heads then say which phrase and which change."""

    def __init__(self, config: ModelConfig, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.config, self.vocabulary = config, vocabulary
        self.feature_embedding = nn.EmbeddingBag(config.feature_rows, config.hidden_size, mode="sum")
        self.blocks = nn.ModuleList(Block(config, layer) for layer in range(config.num_hidden_layers))
        self.dropout = Dropout(config.dropout)
        self.final_norm = norm(config)
        self.state_head = Linear(config.hidden_size, (1 + STATES) * STATES)
        self.phrase_head = Linear(config.hidden_size, 1 + len(vocabulary.phrases))
        self.change_head = Linear(config.hidden_size, 1 + len(vocabulary.changes))
        nn.init.normal_(self.feature_embedding.weight, std=FEATURES**-0.5)
        for head in self.state_head, self.phrase_head, self.change_head:
            nn.init.zeros_(head.weight)

    def learn_edits(self, mined: Vocabulary) -> None:
        """Add rows for new phrases and changes. The old ones keep their labels and weights."""
        self.vocabulary = self.vocabulary.extended(mined)
        self.phrase_head.grow(1 + len(self.vocabulary.phrases))
        self.change_head.grow(1 + len(self.vocabulary.changes))

    def losses(self, batch: Mapping[str, Tensor], config: LossConfig | None = None) -> Tensor:
        """The summed loss of the edits, then zeros."""
        h = self._hidden(batch["features"], batch["real"], batch.get("perturbation"))
        loss = path_loss(self._scores(h, batch["editable"]), batch["states"]).sum()
        # Few pieces have a phrase or a change, so the wide heads run on those alone.
        for head, labelled in (self.phrase_head, batch["phrases"]), (self.change_head, batch["changes"]):
            row, position, label = labelled.unbind(1)
            loss = loss + F.cross_entropy(head(h[row, position]).float(), label, reduction="sum")
        return F.pad(loss[None], (0, 3))

    def share_of_tokens(self, name: str) -> float:
        return float(not name.startswith(("phrase_head", "change_head")))

    def forward(self, features: Tensor, real: Tensor, editable: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The CRF's scores; [B, T, S] log-probabilities of each state's labels; those labels, [B, T]."""
        h = self._hidden(features, real)
        phrase_log_probs, phrases = _best_known(self.phrase_head(h))
        change_log_probs, changes = _best_known(self.change_head(h))
        phrased, changed = _WITH_PHRASE.beside(h), _WITH_CHANGE.beside(h)
        label_log_probs = phrase_log_probs[..., None] * phrased + change_log_probs[..., None] * changed
        return self._scores(h, editable), label_log_probs * editable[..., None], phrases, changes

    def _hidden(self, features: Tensor, real: Tensor, perturbation: Tensor | None = None) -> Tensor:
        """[B, T, FEATURES] and [B, T] -> [B, T, D]. `perturbation` [B, T, D] is in shares of the embeddings' norm."""
        rows, length, _ = features.shape
        h = self.feature_embedding(features.flatten(0, 1) % self.config.feature_rows).view(rows, length, -1)
        if perturbation is not None:
            h = h + perturbation * (h.detach() * real[..., None]).norm(dim=(1, 2), keepdim=True)
        h = self.dropout(h)
        context = Context.of(self.config, torch.arange(length, device=h.device)[None], real=real)
        for block in self.blocks:
            h = block(h, context)
        return self.final_norm(h)

    def _scores(self, h: Tensor, editable: Tensor) -> Tensor:
        """[B, T, D] -> [B, T, S, S]: a score for each state plus one for each way of reaching it.

        Where `editable` is False, a path can only stay in its state, at no cost.
        """
        state, move = self.state_head(h).float().unflatten(-1, (-1, STATES)).split([1, STATES], dim=2)
        return torch.where(editable[..., None, None], state + move + _MOVES.beside(h), _STAYS.beside(h))


def _best_known(logits: Tensor) -> tuple[Tensor, Tensor]:
    log_probs = logits.float().log_softmax(-1)
    log_probs[..., UNKNOWN] = IMPOSSIBLE
    best = log_probs.max(-1)
    return best.values, best.indices


def build_exported(facts: dict[str, Any]) -> Editor:
    return Editor(EditorConfig(**facts["shape"]), Vocabulary.from_json(facts["edits"]))
