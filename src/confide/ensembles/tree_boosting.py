"""`boost_on="ensemble"` over confide's trees, which is what `ConfidenceBoosting()` runs.

Most rows of a security table are easy, so each tree gets the rows in doubt and a few of the others. The
votes of trees on rows that they did not see tell whether the labels are noisy, and calibrate the result.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from confide.ensembles.boosting_rules import LearnerRule
from confide.ensembles.calibration import best_sharpness
from confide.ensembles.confidence import confidence_of
from confide.ensembles.sampling import Sampler
from confide.ensembles.tree_learners import TreeTrainer
from confide.support.threads import row_blocks, thread_map
from confide.trees.forest import Forest
from confide.trees.growing import Tree
from confide.trees.jit import kernel
from confide.trees.predicting import find_leaves

# A sample holds this many rows, this share of the table, and so many times the rows in doubt.
_LEAST_ROWS, _LEAST_SHARE, _ROWS_PER_DOUBT = 2_000, 0.03, 3
_FIRST_SHARE = 0.1
# Weights stay within so many steps of their start, or the easy rows would vanish from the samples.
_MOST_STEPS, _MOST_STEPS_IF_NOISY = 3, 1
_NOISY_FROM_ERROR = 0.08
_NOISY_LEAF_ROWS = 4
_SETTLED_AFTER_TREES = 16
_PROBE_ROWS = 5_000
_CLEARLY_WORSE = 1.05


class _Round(NamedTuple):
    trees: list[Tree]
    forest: Forest
    unseen: np.ndarray  # [tree, row]: 1 where the row was not in the tree's sample


class TreeRule(LearnerRule):
    """Rows on which the trees so far disagree gain weight. Each round grows several trees at once."""

    per_round = 8
    trainer: TreeTrainer

    def __init__(self, *settings: Any, adapts_size: bool, adapts_trees: bool) -> None:
        super().__init__(*settings)
        self.adapts_size, self.adapts_trees = adapts_size, adapts_trees
        self.most_rows, self.most_steps = self.draws.size, _MOST_STEPS
        self.votes = np.zeros((len(self.boost), self.draws.n_classes), np.float32)
        self.unseen_votes = np.zeros_like(self.votes)
        self.n_trees = 0
        self.watched, self.watched_X = np.arange(len(self.boost)), self.trainer.X
        self._resize(_FIRST_SHARE * len(self.boost))

    def train_round(self, unfitted: list[Any], seeds: list[int], threads: int) -> list[Any]:
        sampler = self.draws.sampler(self.boost)
        grown = self._grow(sampler, seeds, threads)
        self._count_votes(grown, threads)
        if self.adapts_trees and self.n_trees == 0 and len(seeds) == self.per_round and self._errs_often():
            self._try_smoother_trees(grown, sampler, seeds, threads)
        self.n_trees += len(seeds)
        return grown.trees

    def reweigh(self, newest: list[Any]) -> None:
        confidence = confidence_of(
            self.votes.take(self.watched, axis=0) / np.float32(self.n_trees), self.measure
        )
        in_doubt = self.watched[self._unsure(confidence)]
        self.boost -= self.step
        self.boost[in_doubt] += 2 * self.step
        self.boost.clip(-self.most_steps * self.step, self.most_steps * self.step, out=self.boost)
        self._resize(_LEAST_SHARE * len(self.boost) + _ROWS_PER_DOUBT * len(in_doubt))
        if self.n_trees == _SETTLED_AFTER_TREES and 4 * np.count_nonzero(confidence < 1) < 3 * len(
            confidence
        ):
            # A row on which so many trees all agree stays sure, and later trees need not score it.
            self.watched = np.flatnonzero(confidence < 1)
            self.watched_X = self.trainer.X[self.watched]

    def sharpness(self) -> float:
        """The power that calibrates the finished ensemble."""
        return best_sharpness(self.unseen_votes, self.draws.labels, self.draws.weights())

    def _resize(self, rows: float) -> None:
        if self.adapts_size:
            self.draws = self.draws._replace(size=min(self.most_rows, _LEAST_ROWS + int(rows)))

    def _grow(self, sampler: Sampler, seeds: list[int], threads: int) -> _Round:
        unseen = np.ones((len(seeds), len(self.boost)), np.uint8)

        def grow(index: int) -> Tree:
            rows = sampler.draw(seeds[index])
            unseen[index].put(rows, 0)
            return self.trainer.train(seeds[index], rows, None)

        trees = thread_map(grow, range(len(seeds)), threads)
        return _Round(trees, self.trainer.join(trees), unseen)

    def _count_votes(self, grown: _Round, threads: int) -> None:
        def count(block: slice) -> None:
            slots, forest = find_leaves(grown.forest, self.watched_X[block]), grown.forest
            rows = self.watched[block]
            _add_votes(
                slots, forest.children, forest.values, rows, grown.unseen, self.votes, self.unseen_votes
            )

        thread_map(count, row_blocks(len(self.watched), threads, least=2_000), threads)

    def _errs_often(self) -> bool:
        right = self.unseen_votes[np.arange(len(self.votes)), self.draws.labels].sum()
        return bool(right < (1 - _NOISY_FROM_ERROR) * self.unseen_votes.sum())

    def _try_smoother_trees(self, grown: _Round, sampler: Sampler, seeds: list[int], threads: int) -> None:
        """Errors come from fine structure if larger leaves do clearly worse, and else from noise.

        Chasing noise does harm, so it gets the larger leaves, more features to a split, and gentler boosting.
        """
        sharp = self.trainer.base
        tried = round(2 * math.sqrt(self.trainer.X.shape[1]))
        self.trainer.base = clone(sharp).set_params(min_samples_leaf=_NOISY_LEAF_ROWS, max_features=tried)
        smooth_loss = self._limit_loss(self._grow(sampler, seeds, threads), threads)
        if smooth_loss < _CLEARLY_WORSE * self._limit_loss(grown, threads):
            self.most_steps = _MOST_STEPS_IF_NOISY
        else:
            self.trainer.base = sharp

    def _limit_loss(self, grown: _Round, threads: int) -> float:
        """On some rows, the Brier score that endless trees like these would reach.

        The product of two different trees' errors estimates it, free of the variance that averaging removes.
        """
        probe = np.arange(0, len(self.votes), 1 + len(self.votes) // _PROBE_ROWS)
        forest, truth = grown.forest, (np.arange(len(probe)), self.draws.labels[probe])
        total, squares = np.zeros((len(probe), forest.n_classes)), np.zeros(len(probe))
        unseen = grown.unseen[:, probe]
        for slots, is_unseen in zip(find_leaves(forest, self.trainer.X[probe], threads), unseen, strict=True):
            errors = forest.values.take(~forest.children[slots], axis=0)
            errors[truth] -= 1
            errors *= is_unseen[:, None]
            total += errors
            squares += np.einsum("rc,rc->r", errors, errors)
        products, count = np.einsum("rc,rc->r", total, total) - squares, unseen.sum(axis=0, dtype=np.int64)
        return float(products / np.maximum(count * (count - 1), 1) @ self.draws.weights()[probe])


@kernel
def _add_votes(
    slots: np.ndarray,
    children: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    unseen: np.ndarray,
    votes: np.ndarray,
    unseen_votes: np.ndarray,
) -> None:
    n_classes = values.shape[1]
    for tree in range(slots.shape[0]):
        for i in range(len(rows)):
            leaf, row = np.uint32(~children[slots[tree, i]]), np.uint64(rows[i])
            is_unseen = np.float32(unseen[tree, row])
            if leaf < n_classes:
                votes[row, leaf] += np.float32(1)
                unseen_votes[row, leaf] += is_unseen
            else:
                for c in range(n_classes):
                    votes[row, c] += np.float32(values[leaf, c])
                    unseen_votes[row, c] += np.float32(values[leaf, c]) * is_unseen
