"""The agents, and the parts that they are made of."""
