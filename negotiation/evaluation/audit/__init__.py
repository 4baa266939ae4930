"""`negotiate audit`: the judge against true outcomes, known cases and people's ratings, and blind A/B tests."""
