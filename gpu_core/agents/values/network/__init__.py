"""DQN: all of it but the network's arithmetic, which each core writes by hand."""
