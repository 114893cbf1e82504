"""One run of a model, sublayer by sublayer: in a browser, a notebook or a terminal."""
