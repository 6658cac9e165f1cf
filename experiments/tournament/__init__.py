"""Tournaments. A run passes through these parts, from top to bottom:

config                                 the options
sprt, rate, experiment                 what the user may ask for, beside a plain run
tune, book                             the tuner, and the maker of openings
entrants, identity                     who plays, and what tells one agent from another
plan, schedule, openings               which games they play
resume                                 how that fits a run that is stored already
runner                                 the main loop, and what is left to play
executor, cluster, referee, pool       where a game is played, and how
store, scoreboard, results, display    the run's folder, and its figures
"""
