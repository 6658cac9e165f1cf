"""`cornered play` and `cornered replay`.

`session.py` is a game in progress, and `saves.py` its file. `replays.py` is a recorded game.
`commentary.py` puts either into words, and `guide.py` their rules. `console.py` plays a session in
a terminal. `server.py` and `routes.py` serve the pages in `static/`, which draw the JSON of
`frames.py`.
"""
