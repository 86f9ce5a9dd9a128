"""The platoon paper's four learners, and the downlink paper's two baselines."""

from typing import ClassVar

from v2xlab.agents.learners.ddpg.learner import Ddpg


class Cmaddpg(Ddpg):
    """Cascaded MADDPG: three global critics with a blended target, and a local critic for each reward part."""

    global_count, local_reward = 3, "each part"


class MaddpgGlobal(Ddpg):
    """Twin global critics with the plain minimum, and one local critic."""

    global_count, local_reward = 2, "sum of parts"


class MaddpgDecentralized(Ddpg):
    """Independent DDPG, also named `ddpg`: no global critic."""

    global_count, local_reward = 0, "reward"


class Maddpg(Ddpg):
    """An actor for each agent, and a critic of the mean reward that sees all observations and actions."""

    defaults: ClassVar = {"shared": False}
    global_count, global_reward, local_reward = 1, "mean", None


class DdpgCentralized(Ddpg):
    """One actor that sees every observation, and one critic of the mean reward."""

    joint_actor, global_count, global_reward, local_reward = True, 1, "mean", None
