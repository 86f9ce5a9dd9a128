"""Stable-Baselines3's masked PPO on `platoon`, with one network for all leaders: train_sb3.py [SLOTS [SEED]]"""

import sys

import torch
from safetensors.torch import save_file
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize

import v2xlab

slots = int(sys.argv[1]) if len(sys.argv) > 1 else 160_000
seed = int(sys.argv[2]) if len(sys.argv) > 2 else 0
torch.set_num_threads(1)

# 32 worlds of 7 leaders are 224 sub-environments. Leave out radio and mobility to train on SUMO and ns-3.
env = v2xlab.sb3_env("platoon", worlds=32, per_agent=True, radio="numpy", mobility="kinematic")
model = MaskablePPO(
    "MlpPolicy",
    VecNormalize(env, norm_obs=False, gamma=0.7),
    gamma=0.7,
    gae_lambda=0.5,
    n_steps=50,
    batch_size=1400,
    n_epochs=2,
    learning_rate=lambda left: 5e-3 * left,
    seed=seed,
    verbose=1,
)
model.learn(slots * env.core.spec.agents, log_interval=10)
env.close()

actor = torch.nn.Sequential(*model.policy.mlp_extractor.policy_net, model.policy.action_net)
save_file(actor.state_dict(), "sb3.safetensors")  # for policy.py
