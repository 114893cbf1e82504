"""A claim is proved in the same way whatever was proved before it."""

import os

import ahat
from ahat.check.workers import run_jobs
from ahat_models.palindrome import palindrome

PARTS = ["(exists i. Q_a(i) and Q_b(i + 2))", "(count(i: Q_b(i)) < 5)", "(forall i. Q_b(i) -> not Q_b(i + 3))"]
MIRRORED = "forall i. Q_a(i) <-> Q_a(n + 1 - i)"
# The earlier claim makes the same terms in the opposite order.
EARLIER = [ahat.Claim(palindrome, MIRRORED, assume=PARTS[::-1], n=7, name="first")]
LAST = ahat.Claim(palindrome, MIRRORED, assume=PARTS, n=7, name="last")


def obligations(folder, claims):
    ahat.verify(claims, jobs=1, smtlib=folder)
    return [file.read_text() for file in sorted(folder.glob("*-last-*.smt2"))]


def test_the_solver_gets_the_same_questions_after_other_claims(tmp_path):
    alone = obligations(tmp_path / "alone", [LAST])
    assert alone and alone == obligations(tmp_path / "after", [*EARLIER, LAST])


def process_of(_):
    return os.getpid()


def test_a_job_that_runs_alone_is_the_last_of_its_worker():
    jobs = [(k, 60) for k in range(4)]
    served = dict(filter(None, run_jobs(process_of, jobs, 1, 1 << 34, alone=lambda job: job == 1)))
    assert served[0] == served[1] != served[2] == served[3]
