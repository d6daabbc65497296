"""Every token computed so far, each once. No tensors live here, only the slots that hold them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

NO_SLOT = -1


class Node:
    """One token in its context, and what the model expects after it."""

    __slots__ = (
        "belief",
        "children",
        "halts",
        "parent",
        "position",
        "slot",
        "token",
        "top",
        "tree",
        "watched",
        "width",
    )

    def __init__(self, tree: Tree, parent: Node | None, token: int, belief: tuple[int, ...]) -> None:
        self.tree = tree
        self.parent = parent
        self.token = token
        self.belief = belief  # the tokens since the prompt, this one included
        self.position: int = parent.position + 1 if parent else 0
        self.children: dict[int, Node] = {}
        self.slot = NO_SLOT  # where the engine keeps this token's keys and values
        self.width = 0  # how many of the likeliest next tokens a search has asked for
        self.top: tuple[list[int], list[float]] | None = None  # those tokens and their log-probabilities
        self.watched: list[float] | None = None  # raw log-probabilities of `tree.watch`
        self.halts = False  # the caller's stopping criteria end a belief here

    def child(self, token: int) -> Node:
        node = self.children.get(token)
        if node is None:
            node = self.children[token] = Node(self.tree, self, token, (*self.belief, token))
        return node

    def along(self, tokens: Iterable[int]) -> Node:
        node = self
        for token in tokens:
            node = node.child(token)
        return node

    def path(self) -> list[int]:
        return [*self.tree.prompt[: self.position + 1], *self.belief]


class Tree:
    """The continuations of one prompt. `watch` lists the tokens whose log-probability every node records.

    The prompt may begin with a `trunk`, which holds those tokens for several trees.
    """

    def __init__(self, prompt: Sequence[int], watch: Iterable[int], trunk: Tree | None = None) -> None:
        self.prompt = prompt
        self.watch = sorted(set(watch))
        self.column = {token: i for i, token in enumerate(self.watch)}
        first, *rest = prompt[len(trunk.prompt) if trunk else 0 :]
        self.first: Node = Node(self, trunk.root if trunk else None, first, ())
        self.root: Node = self.first
        for token in rest:
            node = self.root.children[token] = Node(self, self.root, token, ())
            self.root = node

    def prune(self, live: Iterable[Node]) -> list[int]:
        """Drop every branch that is neither above nor below a live node, and return the slots that it held."""
        live = set(live)
        spine = {self.root}
        for start in live:
            node: Node | None = start
            while node is not None and node not in spine:
                spine.add(node)
                node = node.parent
        dead, stack = [], [self.root]
        while stack:
            node = stack.pop()
            if node not in live:
                for child in list(node.children.values()):
                    if child in spine:
                        stack.append(child)
                    else:
                        dead.append(node.children.pop(child.token))
        return _release(dead, forget=True)

    def evict(self) -> list[int]:
        """Give back every slot. Scores stay, and keys and values are computed again where they are needed."""
        return _release([self.first], forget=False)

    def close(self) -> list[int]:
        return _release([self.first], forget=True)


def _release(stack: list[Node], forget: bool) -> list[int]:
    slots = []
    while stack:
        node = stack.pop()
        if node.slot != NO_SLOT:
            slots.append(node.slot)
            node.slot = NO_SLOT
        stack.extend(node.children.values())
        if forget:
            node.children = {}  # without the cycle, memory returns now rather than at the next collection
    return slots
