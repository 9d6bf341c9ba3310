"""What lies behind a bias.

The modules here are `toolbias explain`, which experiments on one tool. The packages are stage 5 of the study.
"""
