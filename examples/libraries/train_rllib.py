"""RLlib's PPO on `platoon`, with one network for all leaders: train_rllib.py [SLOTS [SEED]]"""

import os
import sys

# No Ray cluster: one asks the clouds' metadata addresses where it runs, even with usage statistics off. With these
# three, Ray reports nothing, takes loopback for its address, and fails where it would start a cluster by itself.
os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_ENABLE_AUTO_CONNECT="0")

import ray
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from safetensors.torch import save_file

import v2xlab  # noqa: F401 (registers the environments)

slots = int(sys.argv[1]) if len(sys.argv) > 1 else 32_000
seed = int(sys.argv[2]) if len(sys.argv) > 2 else 0
torch.set_num_threads(1)
ray.put = lambda value: value  # RLlib stores its settings in the cluster for remote runners, even when it has none

settings = {"per_agent": True, "radio": "numpy", "mobility": "kinematic"}  # without the last two: SUMO and ns-3
algorithm = (
    PPOConfig()
    .environment("v2xlab/Platoon-v0", env_config=settings)
    .env_runners(num_env_runners=0, num_envs_per_env_runner=8 * 7, gym_env_vectorize_mode="vector_entry_point")
    .training(gamma=0.7, lambda_=0.5, lr=3e-3, train_batch_size_per_learner=5600, minibatch_size=700, num_epochs=3)
    .rl_module(model_config={"fcnet_hiddens": [64, 64]})
    .debugging(seed=seed)
    .build_algo()
)
for _ in range(max(1, slots * 7 // 5600)):
    print("mean return:", algorithm.train()["env_runners"].get("episode_return_mean"))

module = algorithm.get_module()
actor = torch.nn.Sequential(*module.encoder.actor_encoder.net.mlp, *module.pi.net.mlp)
save_file(actor.state_dict(), "rllib.safetensors")  # for policy.py
algorithm.stop()
