"""Soft Q-learning, as a replacement for the loss of TRL's GRPO trainer."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from trl import GRPOTrainer


class SoftQTrainer(GRPOTrainer):
    """Treats the logits as Q-values. The target network is an exponential moving average of `mlp`."""

    def __init__(self, *, mlp: nn.Module, target_rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mlp, self.target_rate = mlp, target_rate
        self.target_mlp = copy.deepcopy(mlp).requires_grad_(False)

    def compute_loss(self, model: nn.Module, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Tensor:
        actions = inputs["completion_ids"]
        input_ids = torch.cat([inputs["prompt_ids"], actions[:, :-1]], 1)
        mlp_inputs: list[Tensor] = []
        with self.mlp.register_forward_pre_hook(lambda module, args: mlp_inputs.append(args[0])):
            q_values = model(input_ids=input_ids, attention_mask=torch.ones_like(input_ids), use_cache=False).logits
        with torch.no_grad():
            for target, online in zip(self.target_mlp.parameters(), self.mlp.parameters(), strict=True):
                target.lerp_(online, self.target_rate)
            target_q_values = self.model.lm_head(self.target_mlp(mlp_inputs[0]))
        # The rewards are normalised to mean 0 and TRL does not rescale them, so its advantages equal the rewards.
        steps = slice(-actions.shape[1], None)
        return compute_soft_q_loss(q_values[:, steps], target_q_values[:, steps], actions, inputs["advantages"])


def compute_soft_q_loss(q_values: Tensor, target_q_values: Tensor, actions: Tensor, rewards: Tensor) -> Tensor:
    """Return the one-step and multi-step consistency loss, summed over a prompt's tokens and averaged over prompts.

    With V = logsumexp Q, A_t = Q_t[action] - V_t, and the target network's values W, where W after the last token is r:
    1/2 sum_t [(A_t - (W_{t+1} - W_t))^2 + (sum_{l >= t} A_l - (r - W_t))^2].

    Args:
        q_values, target_q_values: `[prompts, tokens, vocabulary]`.
        actions: `[prompts, tokens]`, the sampled token ids.
        rewards: `[prompts]`.
    """
    advantages = q_values.gather(2, actions[..., None])[..., 0] - q_values.logsumexp(2)
    values = torch.cat([target_q_values.logsumexp(2), rewards[:, None]], 1)
    one_step = advantages - values.diff(dim=1)
    multi_step = advantages.flip(1).cumsum(1).flip(1) - (rewards[:, None] - values[:, :-1])
    return (one_step.square() + multi_step.square()).sum(1).mean() / 2
