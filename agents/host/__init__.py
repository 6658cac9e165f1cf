"""Runs agents for a referee, and turns whatever they do wrong into an `AgentError`.

instance    an agent in this process, or a program that this process drives
hosted      the same in a process of its own, and the referee's side of that
processes   how such processes are started and ended
opened      which files an agent reads and writes
"""
