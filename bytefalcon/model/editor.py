"""The model that reads pieces both ways and chooses an edit for each."""

from collections.abc import Mapping

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bytefalcon.data.edits.features import FEATURES
from bytefalcon.data.edits.states import STATES, WITH_CHANGE, WITH_PHRASE, can_follow
from bytefalcon.data.edits.vocabulary import UNKNOWN, Vocabulary
from bytefalcon.model.blocks import Block
from bytefalcon.model.config import ModelConfig
from bytefalcon.model.crf import IMPOSSIBLE, hold_still, path_loss
from bytefalcon.model.layers import Context, Dropout, Linear, beside, norm
from bytefalcon.model.loss_config import PLAIN, LossConfig

_BARRED = np.array([[not can_follow(i, j) for j in range(STATES)] for i in range(STATES)])
_WITH_PHRASE, _WITH_CHANGE = (np.isin(range(STATES), some) for some in (WITH_PHRASE, WITH_CHANGE))


class Editor(nn.Module):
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
        for head, entries in ((self.phrase_head, self.vocabulary.phrases), (self.change_head, self.vocabulary.changes)):
            head.weight = nn.Parameter(F.pad(head.weight.detach(), (0, 0, 0, 1 + len(entries) - head.out_features)))
            head.out_features = 1 + len(entries)

    def losses(self, batch: Mapping[str, Tensor], loss_config: LossConfig = PLAIN) -> Tensor:
        """[3]: the summed loss of the edits, and zeros, as an editor has no second task and no penalty."""
        h = self._hidden(batch["features"], batch["real"], batch.get("perturbation"))
        loss = path_loss(self._scores(h, batch["editable"]), batch["states"]).sum()
        # Few pieces have a phrase or a change, so the wide heads run on those alone.
        for head, labelled in (self.phrase_head, batch["phrases"]), (self.change_head, batch["changes"]):
            row, position, label = labelled.unbind(1)
            loss = loss + F.cross_entropy(head(h[row, position]).float(), label, reduction="sum")
        return F.pad(loss[None], (0, 2))

    def forward(self, features: Tensor, real: Tensor, editable: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The CRF's scores; [B, T, S] log-probabilities of each state's labels; those labels, [B, T]."""
        h = self._hidden(features, real)
        phrase_log_probs, phrases = _best_known(self.phrase_head(h))
        change_log_probs, changes = _best_known(self.change_head(h))
        phrased, changed = beside(h, _WITH_PHRASE), beside(h, _WITH_CHANGE)
        label_log_probs = phrase_log_probs[..., None] * phrased + change_log_probs[..., None] * changed
        return self._scores(h, editable), label_log_probs * editable[..., None], phrases, changes

    @torch.inference_mode()
    def run(self, arrays: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        tensors = {name: torch.from_numpy(array).to(self.state_head.weight.device) for name, array in arrays.items()}
        return [result.cpu().numpy() for result in self(**tensors)]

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
        """[B, T, D] -> [B, T, S, S]: a score for each state plus one for each way of reaching it."""
        state, move = self.state_head(h).float().unflatten(-1, (-1, STATES)).split([1, STATES], dim=2)
        return hold_still(state + move + beside(h, _BARRED) * IMPOSSIBLE, editable)


def _best_known(logits: Tensor) -> tuple[Tensor, Tensor]:
    log_probs = logits.float().log_softmax(-1)
    log_probs[..., UNKNOWN] = IMPOSSIBLE
    best = log_probs.max(-1)
    return best.values, best.indices
