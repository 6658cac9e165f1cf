"""Tournaments. A run passes through these modules, from top to bottom:

asking     run, sprt, experiment, sweeps
planning   plan, enrolment, entrants, files, sources, seating, schedule
resuming   sequel, differences, growth
conducting conduct, means, judge, ledger
sending    venues, crew, supervisor, process, worker, prints; cluster, shipment, station
playing    referee, terms, deals, surroundings, clock, faults
keeping    folder, settings, progress, outputs
summing up tally, summary, results, display
"""
