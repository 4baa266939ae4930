"""Deals that rest on acts: issues, what each side makes of them, the table, and the menu of legal moves."""
