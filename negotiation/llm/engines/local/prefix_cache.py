"""Keys and values of token prefixes seen before: a radix tree for each adapter, under one LRU bound."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field

from torch import Tensor


@dataclass(eq=False)
class _Node:
    tokens: Sequence[int]
    states: Tensor
    siblings: dict[int, "_Node"]
    children: dict[int, "_Node"] = field(default_factory=dict)


class PrefixCache:
    """The cached states of up to `capacity` tokens. In a tensor of states, the last dimension but one is tokens."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.size = 0
        self._roots: dict[str | None, dict[int, _Node]] = {}
        # A node always comes after its children, so the first is a leaf.
        self._by_last_use: OrderedDict[_Node, None] = OrderedDict()

    def lookup(self, adapter: str | None, tokens: Sequence[int]) -> list[Tensor]:
        """The states of the longest known prefix, in consecutive pieces."""
        path = self._match(adapter, tokens)
        self._touch([node for node, _ in path])
        return [node.states[..., :shared, :] for node, shared in path]

    def store(self, adapter: str | None, tokens: Sequence[int], states: Tensor) -> None:
        """Copy in the states of the tokens that are not here yet."""
        tokens = tokens[: self.capacity]
        path = self._match(adapter, tokens)
        known = sum(shared for _, shared in path)
        nodes = [node for node, _ in path]
        if known < len(tokens):
            if path and path[-1][1] < len(nodes[-1].tokens):
                nodes[-1] = _split(*path[-1])
            siblings = nodes[-1].children if nodes else self._roots[adapter]
            leaf = _Node(tokens[known:], states[..., known : len(tokens), :].clone(), siblings)
            siblings[leaf.tokens[0]] = leaf
            nodes.append(leaf)
            self.size += len(leaf.tokens)
        self._touch(nodes)
        while self.size > self.capacity:
            oldest, _ = self._by_last_use.popitem(last=False)
            del oldest.siblings[oldest.tokens[0]]
            self.size -= len(oldest.tokens)

    def _match(self, adapter: str | None, tokens: Sequence[int]) -> list[tuple[_Node, int]]:
        """The nodes along `tokens`, each with how many of its own tokens match: all, except perhaps in the last."""
        path = []
        position = 0
        candidates = self._roots.setdefault(adapter, {})
        while position < len(tokens) and (node := candidates.get(tokens[position])):
            shared = _shared_length(node.tokens, tokens[position:])
            path.append((node, shared))
            position += shared
            candidates = node.children if shared == len(node.tokens) else {}
        return path

    def _touch(self, path: list[_Node]) -> None:
        for node in reversed(path):
            self._by_last_use[node] = None
            self._by_last_use.move_to_end(node)


def _shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    differences = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def _split(node: _Node, length: int) -> _Node:
    """Move the first tokens of a node to a new parent, and return that."""
    # Copies, because a view would keep the memory of an evicted tail alive.
    head_states, tail_states = node.states[..., :length, :].clone(), node.states[..., length:, :].clone()
    head = _Node(node.tokens[:length], head_states, node.siblings, {node.tokens[length]: node})
    head.siblings[head.tokens[0]] = head
    node.tokens, node.states, node.siblings = node.tokens[length:], tail_states, head.children
    return head
