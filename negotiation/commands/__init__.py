"""What the commands do: resolve the settings, order the stages and run them. The RL environments are here too."""
