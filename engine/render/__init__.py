"""One drawing of a position serves environments, notebooks, the browser board and exports.

`scene.py` lays it out as `shapes.py`, which become SVG there, or pixels in `painting.py`.
`text.py` draws it for a terminal.
"""
