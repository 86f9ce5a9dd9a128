"""What a `SimpleTask` gives its subclass, in a batch."""

import numpy as np
import pytest

import v2xlab


@pytest.fixture
def task(fallback):
    env = v2xlab.make("my_task.py:Upload", worlds=3, **fallback)
    env.reset(seed=0)
    return env.task


def test_senders_that_all_worlds_share_get_each_worlds_own_gains(task):
    senders = task.members[..., 0]
    whole = task.gains(senders, task.stations)
    for shared in (senders[:1], senders[0]):
        np.testing.assert_equal(task.gains(shared, task.stations), whole)
    assert (whole.mean[0] != whole.mean[1]).all()


def test_rows_without_the_worlds_are_refused(task):
    with pytest.raises(v2xlab.ConfigError, match="lead with the 3 worlds"):
        task.gains(task.members[0, :, 0], task.stations[0])
