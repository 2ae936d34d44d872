"""The manual as a site: uv run sphinx-build docs dist/manual"""

project = "mixable"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx_click"]
html_theme = "furo"
html_show_copyright = False
default_role = "literal"
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
# Pygments has no lexer for some of the formats in the examples.
suppress_warnings = ["misc.highlighting_failure"]
