"""Walks over graphs of atoms, without recursion. A graph maps every node to those that it points to."""

import heapq
from collections.abc import Collection, Mapping

Graph = Mapping[int, Collection[int]]

_DENSE = 100  # eliminating a node with more neighbours than this costs more than a good order would save


def _finished(graph: Graph, root: int, seen: set[int]) -> list[int]:
    """The unseen nodes that `root` reaches, each after those that it leads to."""
    seen.add(root)
    order, stack = [], [(root, iter(graph[root]))]
    while stack:
        for node in stack[-1][1]:
            if node not in seen:
                seen.add(node)
                stack.append((node, iter(graph[node])))
                break
        else:
            order.append(stack.pop()[0])
    return order


def components(graph: Graph, roots: Collection[int] | None = None) -> list[list[int]]:
    """The nodes that each root newly reaches. In an undirected graph these are the connected components."""
    seen: set[int] = set()
    return [_finished(graph, root, seen) for root in (graph if roots is None else roots) if root not in seen]


def cycles(graph: Graph) -> list[list[int]]:
    """The strongly connected components, each after those that it points to (Kosaraju's method)."""
    backwards: dict[int, list[int]] = {node: [] for node in graph}
    for node, targets in graph.items():
        for target in targets:
            backwards[target].append(node)
    return components(graph, [node for tree in components(backwards) for node in tree][::-1])


def narrow_order(graph: Graph) -> list[int]:
    """An order of an undirected graph's nodes in which separators come first, and what they separate stays together.

    It is a depth-first walk of the tree that eliminating nodes by minimum degree gives.
    """
    neighbours = {node: set(others) - {node} for node, others in graph.items()}
    heap = [(len(others), node) for node, others in neighbours.items()]
    heapq.heapify(heap)
    turn: dict[int, int] = {}
    while heap:
        degree, node = heapq.heappop(heap)
        if node in turn or degree != len(neighbours[node]):
            continue
        turn[node] = len(turn)
        for other in neighbours[node]:
            if degree <= _DENSE:
                neighbours[other] |= neighbours[node]
            neighbours[other] -= {node, other}
            heapq.heappush(heap, (len(neighbours[other]), other))
    children: dict[int, list[int]] = {node: [] for node in graph}
    for node in turn:
        if neighbours[node]:
            children[min(neighbours[node], key=turn.__getitem__)].append(node)
    return [node for tree in components(children, list(turn)[::-1]) for node in reversed(tree)]
