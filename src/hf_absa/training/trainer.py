"""The `Trainer` subclass that all methods share."""

from collections import defaultdict
from contextlib import nullcontext
from typing import Any

import torch
from accelerate.utils import gather_object
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.data import DataLoader
from transformers import Trainer, TrainingArguments

from hf_absa.base.processing import BaseProcessor
from hf_absa.errors import TrainingFailed
from hf_absa.evaluation.scoring import THRESHOLDS, EvaluationDataset, Predictions, select_threshold
from hf_absa.training.sampler import LengthBatchSampler
from hf_absa.training.settings import Settings


class AbsaTrainer(Trainer):
    """Train on a list of the processor's features, and evaluate a list of `EvaluationDataset` as the pipeline would."""

    optimizer: torch.optim.Optimizer | None
    control: Any

    def __init__(
        self, model: nn.Module, args: TrainingArguments, processor: BaseProcessor, settings: Settings, **kwargs: Any
    ) -> None:
        super().__init__(model, args, data_collator=processor.collate, processing_class=processor.tokenizer, **kwargs)
        self.processor, self.settings = processor, settings
        self.thresholds = THRESHOLDS if settings.tune_threshold else (processor.config.threshold,)
        # The losses are means over the batch, which `Trainer` cannot infer from PEFT's `**kwargs` signature.
        self.model_accepts_loss_kwargs = False

    def create_optimizer(self, model: nn.Module | None = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            encoder_weights = set(self.model.encoder.parameters())
            groups = defaultdict(list)
            for weight in self.model.parameters():
                if weight.requires_grad:
                    rate = self.args.learning_rate if weight in encoder_weights else self.settings.head_learning_rate
                    groups[rate, self.args.weight_decay * (weight.ndim > 1)].append(weight)
            optimizer_class, options = self.get_optimizer_cls_and_kwargs(self.args)
            parameters = [
                {"params": group, "lr": rate, "weight_decay": decay} for (rate, decay), group in groups.items()
            ]
            self.optimizer = optimizer_class(parameters, **options)
        return self.optimizer

    def get_train_dataloader(self) -> DataLoader:
        features, batch_size = self.train_dataset, self.args.train_batch_size
        if "length" not in features[0]:
            return super().get_train_dataloader()
        sampler = LengthBatchSampler(features, batch_size * self.args.world_size, self.args.seed)
        options = {"sampler": sampler, "collate_fn": self.data_collator, "pin_memory": self.args.dataloader_pin_memory}
        return self.accelerator.prepare(DataLoader(features, batch_size, **options))

    def training_step(self, model: nn.Module, *args: Any, **kwargs: Any) -> Tensor:
        # On a CPU, the fused bf16 attention kernel is slower than the reference one for inputs as short as sentences.
        with sdpa_kernel(SDPBackend.MATH) if self.args.use_cpu and self.args.bf16 else nullcontext():
            loss = super().training_step(model, *args, **kwargs)
        if not loss.isfinite():
            step = self.state.global_step + 1
            raise TrainingFailed(f"Training diverged: the loss is {loss.item()} at step {step}. Lower `learning_rate`.")
        return loss

    def _predict_dataset(self, dataset: EvaluationDataset) -> Predictions:
        """Predict this process's shard of `dataset`, and return the predictions of all processes in input order."""
        model, shard_count = self.accelerator.unwrap_model(self.model).eval(), self.args.world_size
        shard = dataset._replace(examples=dataset.examples[self.args.process_index :: shard_count])
        shards = gather_object([shard.predict(model, self.processor, min(self.thresholds))])
        return [shards[index % shard_count][index // shard_count] for index in range(len(dataset.examples))]

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        """Return the best threshold on `eval_dataset` as `eval_threshold`, and its selection score as `eval_f1`."""
        datasets, best_f1 = self.eval_dataset, self.state.best_metric or 0
        predictions = list(map(self._predict_dataset, datasets))
        threshold, f1 = select_threshold(datasets, predictions, self.thresholds, self.settings.max_false_alarm_rate)
        metrics = {"eval_f1": f1, "eval_threshold": threshold}
        self.log(metrics)
        if best_f1 > 0.2 and f1 < best_f1 / 10:
            raise TrainingFailed(
                f"Training collapsed: validation F1 fell from {best_f1:.3f} to {f1:.3f} by step "
                f"{self.state.global_step}. Lower `learning_rate`."
            )
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics
