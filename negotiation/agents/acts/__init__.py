"""Playing by binding acts: a decider picks an act, code checks it, and only then is it put into words."""
