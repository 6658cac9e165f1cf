"""Tournaments. A run passes through these parts, from top to bottom:

config                                the options
run, sprt, rate, experiment, sweeps   what the user asks for
tune, tuned_options, spsa, book       the tuner, and the maker of openings
plan, entrants/, schedule/            who plays which games
resume, identity                      how that fits a run that is stored already
runner, run_state                     the main loop, and what is left to play
workers/, match/                      where a game is played, and how
store/, results/                      the run's folder, and its figures
"""
