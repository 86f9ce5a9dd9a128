"""BenchMARL's MAPPO on `platoon`, over the batched TorchRL environment: train_benchmarl.py [SLOTS [SEED]]"""

import sys

import torch
from benchmarl.algorithms import MappoConfig
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models import MlpConfig
from safetensors.torch import save_file

import v2xlab

slots = int(sys.argv[1]) if len(sys.argv) > 1 else 160_000
seed = int(sys.argv[2]) if len(sys.argv) > 2 else 0
torch.set_num_threads(1)

config = ExperimentConfig.get_from_yaml()
config.max_n_frames, config.gamma, config.lr, config.prefer_continuous_actions = slots, 0.7, 3e-3, False
config.on_policy_n_envs_per_worker, config.on_policy_collected_frames_per_batch = 32, 3200
config.on_policy_minibatch_size, config.on_policy_n_minibatch_iters = 200, 2
config.loggers, config.evaluation = ["csv"], False  # its own evaluation would replay the training's layouts
algorithm = MappoConfig.get_from_yaml()
algorithm.lmbda = 0.5
model = MlpConfig(num_cells=[64, 64], layer_class=torch.nn.Linear, activation_class=torch.nn.Tanh)

task = v2xlab.benchmarl_task("platoon", radio="numpy", mobility="kinematic")  # without these two: SUMO and ns-3
experiment = Experiment(task, algorithm, model, seed, config)
experiment.run()

actor = next(module for module in experiment.policy.modules() if hasattr(module, "get_stateful_net"))
save_file(actor.get_stateful_net().state_dict(), "benchmarl.safetensors")  # for policy.py
