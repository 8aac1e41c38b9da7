from collections import Counter

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from confide import ConfideError
from confide.ensembles.stacking import Stack
from confide.ensembles.voting import RULES, Vote, decide, vote_proba

X, CODES = make_classification(150, 6, n_informative=4, n_classes=3, random_state=0)
Y = np.array(["dos", "normal", "scan"])[CODES]
MEMBERS = [GaussianNB(), LogisticRegression(), DecisionTreeClassifier(max_depth=3, random_state=0)]


def naive(row, rule, weights, undecided):
    if rule in ("sum", "mean"):
        return getattr(row, rule)(axis=0).argmax()
    votes = Counter()
    for member, weight in zip(row, weights, strict=True):
        votes[member.argmax()] += weight if rule == "weighted" else 1
    leader = max(votes, key=lambda label: (votes[label], row[:, label].mean()))
    carries = {"unanimous": votes[leader] == len(row), "majority": votes[leader] > len(row) / 2}
    return leader if carries.get(rule, True) else undecided


@pytest.mark.parametrize("members", [2, 4, 5])
@pytest.mark.parametrize("rule", RULES)
def test_each_rule_matches_its_definition_and_leads_the_probabilities(rule, members):
    rng = np.random.default_rng(members)
    proba, weights = rng.dirichlet(np.ones(3), (members, 200)), rng.integers(1, 4, members)
    decision, _ = decide(proba, rule, weights, undecided=2)
    assert decision.tolist() == [naive(proba[:, row], rule, weights, 2) for row in range(200)]
    combined = vote_proba(proba, decision)
    assert np.array_equal(combined.argmax(axis=1), decision) and np.allclose(combined.sum(axis=1), 1)


def test_half_the_votes_are_no_majority():
    proba = np.eye(3)[[0, 0, 1, 2]][:, None]
    assert [part.tolist() for part in decide(proba, "majority", undecided=1)] == [[1], [False]]
    assert [part.tolist() for part in decide(proba, "plurality", undecided=1)] == [[0], [True]]


def test_a_vote_that_does_not_carry_gives_the_stated_class():
    vote = Vote(MEMBERS, "unanimous", undecided="scan").fit(X, Y)
    split = np.array([len(set(row)) > 1 for row in zip(*(m.predict(X) for m in vote.members_), strict=True)])
    assert split.any() and set(vote.predict(X)[split]) == {"scan"}
    with pytest.raises(ConfideError, match="not one of the classes"):
        Vote(MEMBERS, undecided="other").fit(X, Y)


def test_mean_rule_and_stack_match_scikit_learn():
    named = [(str(number), member) for number, member in enumerate(MEMBERS)]
    forest = RandomForestClassifier(10, random_state=0)
    for ours, theirs in [
        (Vote(MEMBERS, "mean"), VotingClassifier(named, voting="soft")),
        (Stack(MEMBERS, forest), StackingClassifier(named, forest)),
    ]:
        assert np.allclose(ours.fit(X, Y).predict_proba(X), theirs.fit(X, Y).predict_proba(X))
        assert np.array_equal(ours.predict(X), theirs.predict(X))
