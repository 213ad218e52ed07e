"""The one definition of a canonical value, for keys, targets, ids and times on every engine.

Loaders turn one file's text into different types: `2.50` becomes 2.5, `Yes` true and `NA` NULL.
Such a value is a *reading* of the text. Text finds the level with the same bytes, and a reading
finds the one level that it is a reading of. Any other value of the wrong type is an error.

`spelling` records how a column's levels are written, and `inference` works that out in a fit.
`to_text` reads a column that was fitted as text, and `to_typed` any other. Both write SQL, for a
source whose types are known or not, so `transform`, `update` and every dialect share them.
"""
