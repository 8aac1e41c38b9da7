"""`boost_on="ensemble"` over confide's trees, which is what `ConfidenceBoosting()` runs.

Most rows of a security table are easy, so each tree gets the rows in doubt and a few of the others. The
votes of trees on rows that they did not see tell whether the labels are noisy, and calibrate the result.
"""

import math
from typing import Any

import numpy as np

from confide.ensembles.boosting_rules import LearnerRule
from confide.ensembles.calibration import best_sharpness
from confide.ensembles.confidence import confidence_of
from confide.ensembles.tree_learners import TreeTrainer
from confide.support.threads import thread_map
from confide.trees.growing import Tree
from confide.trees.jit import kernel

# A sample holds this many rows, this share of the table, and so many times the rows in doubt.
_LEAST_ROWS, _LEAST_SHARE, _ROWS_PER_DOUBT = 2_000, 0.03, 3
_FIRST_SHARE = 0.1
# Weights stay within so many steps of their start, or the easy rows would vanish from the samples.
_MOST_STEPS, _MOST_STEPS_IF_NOISY = 3, 1
_NOISY_FROM_ERROR = 0.08
_NOISY_LEAF_ROWS = 4
_PROBE_ROWS = 5_000
_CLEARLY_WORSE = 1.05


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
        self._resize(_FIRST_SHARE * len(self.boost))

    def train_round(self, unfitted: list[Any], seeds: list[int], threads: int) -> list[Any]:
        sampler = self.draws.sampler(self.boost)

        def grow(seed: int) -> tuple[Tree, np.ndarray, np.ndarray, np.ndarray]:
            rows = sampler.draw(seed)
            tree = self.trainer.train(seed, rows, None)
            return tree, rows, *self.trainer.training_leaves(tree)

        grown = thread_map(grow, seeds, threads)
        for _, rows, leaves, values in grown:
            _add_votes(leaves, values, rows, self.votes, self.unseen_votes)
        if self.adapts_trees and self.n_trees == 0 and len(seeds) == self.per_round and self._errs_often():
            self._try_smoother_trees(grow, seeds, grown, threads)
        self.n_trees += len(seeds)
        return [tree for tree, *_ in grown]

    def reweigh(self, newest: list[Any]) -> None:
        confidence = confidence_of(self.votes / np.float32(self.n_trees), self.measure)
        in_doubt = self._unsure(confidence)
        self.boost += (2 * self.step) * in_doubt - self.step
        self.boost.clip(-self.most_steps * self.step, self.most_steps * self.step, out=self.boost)
        self._resize(_LEAST_SHARE * len(in_doubt) + _ROWS_PER_DOUBT * np.count_nonzero(in_doubt))

    def sharpness(self) -> float:
        """The power that calibrates the finished ensemble."""
        return best_sharpness(self.unseen_votes, self.draws.labels, self.draws.weights())

    def _resize(self, rows: float) -> None:
        if self.adapts_size:
            self.draws = self.draws._replace(size=min(self.most_rows, _LEAST_ROWS + int(rows)))

    def _errs_often(self) -> bool:
        right = self.unseen_votes[np.arange(len(self.votes)), self.draws.labels].sum()
        return bool(right < (1 - _NOISY_FROM_ERROR) * self.unseen_votes.sum())

    def _try_smoother_trees(self, grow: Any, seeds: list[int], grown: list[Any], threads: int) -> None:
        """Errors come from fine structure if larger leaves do clearly worse, and else from noise.

        Chasing noise does harm, so it gets the larger leaves, more features to a split, and gentler boosting.
        """
        sharp = self.trainer.base
        tried = round(2 * math.sqrt(self.trainer.X.shape[1]))
        self.trainer.base = type(sharp)(
            **{**sharp.get_params(), "min_samples_leaf": _NOISY_LEAF_ROWS, "max_features": tried}
        )
        if self._limit_loss(thread_map(grow, seeds, threads)) < _CLEARLY_WORSE * self._limit_loss(grown):
            self.most_steps = _MOST_STEPS_IF_NOISY
        else:
            self.trainer.base = sharp

    def _limit_loss(self, grown: list[Any]) -> float:
        """On some rows, the Brier score that endless trees like these would reach.

        The product of two different trees' errors estimates it, free of the variance that averaging removes.
        """
        n_rows = len(self.votes)
        probe = np.arange(0, n_rows, 1 + n_rows // _PROBE_ROWS)
        total: Any = 0.0
        squares = count = np.zeros(len(probe))
        for _, rows, leaves, values in grown:
            unseen = np.ones(n_rows, bool)
            unseen[rows] = False
            errors = values.take(leaves[probe], axis=0)
            errors[np.arange(len(probe)), self.draws.labels[probe]] -= 1
            errors *= unseen[probe, None]
            total, count = total + errors, count + unseen[probe]
            squares = squares + np.einsum("ij,ij->i", errors, errors)
        loss = (np.einsum("ij,ij->i", total, total) - squares) / np.maximum(count * (count - 1), 1)
        return float(loss @ self.draws.weights()[probe])


@kernel
def _add_votes(
    leaves: np.ndarray,
    values: np.ndarray,
    sample: np.ndarray,
    votes: np.ndarray,
    unseen_votes: np.ndarray,
) -> None:
    n_classes = values.shape[1]
    unseen = np.ones(len(leaves), np.uint8)
    for row in sample:
        unseen[row] = 0
    for row in range(len(leaves)):
        leaf = leaves[row]
        if leaf < n_classes:
            votes[row, leaf] += np.float32(1)
            unseen_votes[row, leaf] += np.float32(unseen[row])
        else:
            for c in range(n_classes):
                votes[row, c] += values[leaf, c]
                unseen_votes[row, c] += values[leaf, c] * unseen[row]
