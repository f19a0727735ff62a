"""PPO and REINFORCE on TF-Agents, with compiled rollouts."""
