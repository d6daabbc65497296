"""Interleaves many jobs, so that passes are full and the cache stays within its budget."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Protocol

from .job import Job
from .tree import NO_SLOT, Node, Tree

JOBS_PER_TREE = 8  # beyond this, one prompt's jobs take turns, so that no tree outgrows the budget
TRUNK_SAVING = 32  # tokens that a trunk must save


class Engine(Protocol):
    capacity: int  # slots for keys and values
    pass_size: int  # the most tokens in one pass
    cheap_size: int  # up to this many tokens, a pass costs little more than one token does
    shaping: Any  # true if the caller's processors see what is computed, so that nothing may be made up
    depth: int  # passes that may be in flight at once
    out_of_memory: type[BaseException]

    def launch(self, nodes: list[Node], read: list[Node], alone: bool) -> Future[Any]:
        """Start a pass. The result's `write_scores()` writes the scores of `read` into those nodes."""

    def shrink(self) -> bool: ...


@dataclass(eq=False)
class Group:
    """A tree and the jobs at work on it."""

    tree: Tree
    jobs: list[Job]
    lasting: bool = False  # the caller will come back to this tree
    wanted: list[Node] = field(default_factory=list)
    busy: bool = False


def trunk_of(jobs: Sequence[Job]) -> Tree | None:
    """Return the beginning that several prompts have in common, such as a system prompt, if it is worth a pass."""
    prompts = {job.prompt for job in jobs}
    columns = enumerate(zip(*(prompt[:-1] for prompt in prompts), strict=False), 1)
    length = max((number for number, _ in takewhile(lambda column: len(set(column[1])) == 1, columns)), default=0)
    return Tree(jobs[0].prompt[:length], ()) if length * (len(prompts) - 1) >= TRUNK_SAVING else None


def grouped(jobs: Sequence[Job], trunk: Tree | None = None) -> Iterator[Group]:
    """Return one tree for each distinct prompt, built only when the scheduler has room for it."""
    by_prompt: dict[tuple[int, ...], list[Job]] = {}
    for job in jobs:
        by_prompt.setdefault(job.prompt, []).append(job)
    for prompt, alike in by_prompt.items():
        for i in range(0, len(alike), JOBS_PER_TREE):
            some = alike[i : i + JOBS_PER_TREE]
            yield Group(Tree(prompt, (token for job in some for token in job.watch), trunk), some)


class Scheduler:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.active: list[Group] = []  # oldest first
        self.resting: list[Tree] = []  # lasting trees with no job at present
        self.trunk: Tree | None = None  # of all the trees. It keeps its slots while any of them has some.
        self.free: list[int] = []  # reused before fresh ones, so that little of the cache is ever touched
        self.fresh = 0
        self.waiting: Iterator[Group] = iter(())
        self.all_admitted = True
        self.crowded = False  # a tree was evicted, and none has ended since
        self.tokens = self.passes = 0

    @property
    def room(self) -> int:
        return self.engine.capacity - self.fresh + len(self.free)

    def run(self, groups: Iterable[Group]) -> Iterator[Job]:
        """Yield each job as it ends."""
        self.waiting, self.all_admitted = iter(groups), False
        running: dict[Future[Any], list[Group]] = {}
        while self.active or not self.all_admitted:
            ended: list[Job] = []
            try:
                if not self.launch_pass(running, ended) and running:
                    oldest = next(iter(running))  # in order, so that a repeated call makes the same passes
                    oldest.result().write_scores()
                    for group in running.pop(oldest):
                        self.advance(group, ended)
            except self.engine.out_of_memory:
                running.clear()
                if not self.engine.shrink():
                    raise
                self.start_over()
            yield from ended

    def launch_pass(self, running: dict[Future[Any], list[Group]], ended: list[Job]) -> bool:
        """Launch a pass if there is work and room for one. Work too small to share goes in one pass, alone."""
        if self.trunk and self.trunk.root.slot == NO_SLOT:
            self.compute_trunk(self.trunk)
        work = sum(len(group.wanted) for group in self.active)
        shared = not self.all_admitted or (len(self.active) > 1 and work > 2 * self.engine.cheap_size)
        depth = self.engine.depth if shared else 1
        if len(running) >= depth:
            return False
        share = work // depth if depth > 1 and self.all_admitted else self.engine.pass_size
        nodes, read, members = self.plan(ended, share, may_evict=not running)
        if nodes:
            alone = not running and (depth == 1 or (self.all_admitted and len(members) == len(self.active)))
            running[self.engine.launch(nodes, read, alone)] = members
            self.tokens, self.passes = self.tokens + len(nodes), self.passes + 1
        return bool(nodes)

    def compute_trunk(self, trunk: Tree) -> None:
        """Give the trunk passes of its own, so that no pass beside them reads slots that are not yet written."""
        while trunk.root.slot == NO_SLOT:
            nodes: dict[Node, bool] = {}
            self.take([trunk.root], nodes, self.engine.pass_size)
            self.engine.launch(list(nodes), [], alone=True).result()
            self.tokens, self.passes = self.tokens + len(nodes), self.passes + 1

    def advance(self, group: Group, ended: list[Job]) -> None:
        group.busy, group.wanted = False, []
        before = [job.live for job in group.jobs]
        for job in list(group.jobs):
            if wanted := job.advance():
                group.wanted += wanted
            else:
                group.jobs.remove(job)
                ended.append(job)
        if not group.jobs:
            self.active.remove(group)
            self.crowded = False
            if group.lasting:
                self.resting.append(group.tree)
            else:
                self.free += group.tree.close()
        elif before != [job.live for job in group.jobs] and not group.lasting:
            # What is wanted counts as live: an ending may hang its suffix from above the beam.
            self.free += group.tree.prune([*group.wanted, *(node for job in group.jobs for node in job.live)])

    def plan(self, ended: list[Job], share: int, may_evict: bool) -> tuple[list[Node], list[Node], list[Group]]:
        """Choose a pass: its nodes, those among them whose scores are wanted, and the groups that they serve."""
        nodes: dict[Node, bool] = {}
        members: list[Group] = []
        i = 0
        while len(nodes) < min(share, self.engine.pass_size) and (i < len(self.active) or self.admit(ended)):
            group, i = self.active[i], i + 1
            if group.busy:
                continue
            if may_evict:
                self.make_room(group, first=not nodes)
            size = len(nodes)
            self.take(group.wanted, nodes, self.engine.pass_size)
            if len(nodes) > size:
                group.busy = True
                members.append(group)
        if len(nodes) < self.engine.cheap_size and self.room > 4 * self.engine.cheap_size:
            guesses = [job.guess(draft=not self.engine.shaping) for group in members for job in group.jobs]
            by_rank = sorted(((rank, node) for guess in guesses for rank, node in enumerate(guess)), key=lambda g: g[0])
            self.take([node for _, node in by_rank], nodes, self.engine.cheap_size)
        return list(nodes), [node for node, read in nodes.items() if read], members

    def admit(self, ended: list[Job]) -> bool:
        """Start the next tree, while a third of the cache is left for those at work to grow into."""
        while not self.active or (not self.crowded and 3 * self.room > self.engine.capacity):
            group = next(self.waiting, None)
            if group is None:
                self.all_admitted = True
                break
            if group.tree in self.resting:
                self.resting.remove(group.tree)
            self.active.append(group)
            for job in group.jobs:
                job.start(group.tree.root)
            self.advance(group, ended)
            if group.jobs:
                return True
        return False

    def take(self, wanted: list[Node], nodes: dict[Node, bool], limit: int) -> None:
        """Add wanted nodes to a pass, each after those of its ancestors that have no keys and values."""
        for node in wanted:
            if node in nodes:
                nodes[node] = True
                continue
            chain = _missing_chain(node)
            for link in chain:
                if len(nodes) >= limit or (link.slot == NO_SLOT and not self.room):
                    return
                if link.slot == NO_SLOT:
                    link.slot = self.free.pop() if self.free else self.fresh
                    self.fresh = max(self.fresh, link.slot + 1)
                nodes[link] = link is node

    def make_room(self, group: Group, first: bool) -> None:
        """The oldest tree always moves: younger ones give up their slots for it, and at the last it does itself."""
        if not first or self.room >= min(len(_missing_chain(group.wanted[0])), self.engine.pass_size):
            return
        self.crowded = True
        for tree in [*self.resting, *(other.tree for other in reversed(self.active))]:
            self.free += tree.evict()
            if self.room >= len(_missing_chain(group.wanted[0])):
                return

    def start_over(self) -> None:
        for group in self.active:
            group.busy = False
        for tree in filter(None, [self.trunk, *self.resting, *(group.tree for group in self.active)]):
            tree.evict()
        self.free, self.fresh, self.crowded = [], 0, True


def _missing_chain(node: Node) -> list[Node]:
    chain = [node]
    while (parent := chain[-1].parent) is not None and parent.slot == NO_SLOT:
        chain.append(parent)
    return chain[::-1]
