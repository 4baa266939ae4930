"""The game of a deal: its rules, what it is worth to each side, and the players that need no model.

Each rule is written once, on columns, and so holds for one table and for a batch alike. `columns` says how.
"""
