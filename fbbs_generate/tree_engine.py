"""Computes the new nodes of many trees in one row, with explicit positions and attention along each tree."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

import torch
from torch import Tensor

from .attention import Plan
from .engine import BaseEngine, done
from .readout import Readout, Shaping, reading_order, to_device
from .tree import Node
from .upstream import has_attention_backends

# In these, tokens meet only in attention, and logits are the head's output, capped at most.
# Each is tested against separate forward passes.
TREE_MODELS = {
    "falcon", "gemma", "gemma2", "gemma3_text", "gpt2", "gpt_neox", "llama", "mistral", "mixtral", "olmo", "olmo2",
    "olmo3", "phi3", "qwen2", "qwen3", "qwen3_moe", "smollm3",
}  # fmt: skip
TREE_WRAPPERS = {"gemma3", "mistral3"}  # multimodal models that, given only text, hand it to such a model unchanged


def attends_along_tree(model: Any, longest: int) -> bool:
    """Say whether branches packed into one row, with explicit positions, get what separate rows would get.

    Args:
        model: A transformers model, without a PEFT wrapper.
        longest: The number of tokens in the longest branch.
    """
    config = model.config.get_text_config() if model.config.model_type in TREE_WRAPPERS else model.config
    if config.model_type not in TREE_MODELS or not type(model).__module__.startswith("transformers.models."):
        return False
    if getattr(config, "alibi", False) or getattr(config, "use_bidirectional_attention", False):
        return False
    # LongRoPE changes all its frequencies once any position in the call passes the original length.
    rope = getattr(config, "rope_parameters", None) or {}
    static = rope.get("rope_type") != "longrope" or longest <= rope["original_max_position_embeddings"]
    return static and has_attention_backends(model)


class TreeEngine(BaseEngine):
    def __init__(self, model: Any, shaping: Shaping, longest: int, most_nodes: int, budget: int | None) -> None:
        super().__init__(model, shaping, longest, most_nodes, budget)
        self.pools: dict[tuple[int, int], Tensor] = {}  # keys and values, allocated once and written by slot
        self.cheap_size = 64 if self.device.type == "cpu" else 512
        # Two passes at once. A GPU runs one while the host plans the other. A CPU gives each half its cores, since
        # much of a pass is Python and small operations, which use one core however many there are.
        split_cores = self.device.type == "cpu" and torch.get_num_threads() > 1
        if self.device.type == "cuda" or (split_cores and not shaping and not torch.is_autocast_enabled("cpu")):
            self.depth = 2
        self.workers: ThreadPoolExecutor | None = None

    def shrink(self) -> bool:
        self.pools = {}
        return super().shrink()

    def launch(self, nodes: list[Node], read: list[Node], alone: bool) -> Future[Readout]:
        plan = Plan(nodes, self.pools, self.capacity, on_cpu=self.device.type == "cpu")
        if alone or self.device.type != "cpu":
            return done(self._run(plan, nodes, read))
        self.workers = self.workers or _half_the_cores_each()
        return self.workers.submit(self._run, plan, nodes, read)

    def _run(self, plan: Plan, nodes: list[Node], read: list[Node]) -> Readout:
        read = reading_order(read)
        place = {node: i for i, node in enumerate(nodes)}
        with self.inference(plan) as model:
            hidden = model.base_model(
                input_ids=to_device([[node.token for node in nodes]], self.device),
                position_ids=to_device(plan.positions[None], self.device),
                attention_mask=torch.zeros(1, 1, 1, 1, device=self.device),  # 4-D, so that the model builds none
                use_cache=False,
            ).last_hidden_state[0]  # [nodes, hidden]
            hidden = hidden[to_device([place[node] for node in read] or [0], hidden.device)]
            head, cap = model.get_output_embeddings(), getattr(model.config, "final_logit_softcapping", None)

            def logits(rows: slice) -> Tensor:
                raw: Tensor = head(hidden[rows])
                return torch.tanh(raw / cap) * cap if cap else raw

            return Readout(read, logits, self.shaping, self.rows_at_once)


def _half_the_cores_each() -> ThreadPoolExecutor:
    threads, both = torch.get_num_threads(), threading.Barrier(2)

    def configure() -> None:
        torch.get_num_threads()  # a thread's first call copies the global count, so get that over with
        torch.set_num_threads(threads // 2)
        both.wait()

    workers = ThreadPoolExecutor(2)
    wait([workers.submit(configure) for _ in range(2)])
    torch.set_num_threads(threads)  # the workers keep theirs, and threads started later get the usual count
    return workers
