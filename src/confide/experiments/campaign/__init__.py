"""The experiment of *Confidence Ensembles* (sections 4 to 6), on anyone's tables.

`api` leads through `sources` (reading), `design` (what to fit), `fitting` (one trial), `scoring` (tidy rows)
and `answers` (the paper's tables) to `result`.
"""
