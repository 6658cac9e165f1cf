"""`cornered play` and `cornered replay`.

`table.py` is a game in progress, `replays.py` a recorded one, and `story.py` tells either.
`console.py` shows a table in a terminal. `server.py` and the two `*_routes.py` serve the pages in
`static/`, which draw the JSON of `frames.py`.
"""
